// The sizes of the problem: constants where the form has them, else arguments.
#pragma once

#include "common/arguments.cuh"
#include "common/basics.cuh"
#include "common/constants.cuh"

namespace gemmjit::kernel {

template <i64 CONSTANT, class T>
GEMMJIT_INLINE T known_or(T argument) {
  return CONSTANT == OPEN ? argument : static_cast<T>(CONSTANT);
}

GEMMJIT_INLINE Shape shape_of(const Arguments& args) {
  const Shape& s = args.shape;
  return {known_or<M>(s.m),
          known_or<N>(s.n),
          known_or<K>(s.k),
          known_or<BATCH>(s.batch),
          known_or<LDA>(s.lda),
          known_or<LDB>(s.ldb),
          known_or<LDC>(s.ldc),
          known_or<LDD>(s.ldd),
          known_or<STRIDE_A>(s.stride_a),
          known_or<STRIDE_B>(s.stride_b),
          known_or<STRIDE_C>(s.stride_c),
          known_or<STRIDE_D>(s.stride_d),
          known_or<SPLIT_K>(s.split_k),
          known_or<GROUP>(s.group)};
}

// Whether a tile can hang over the end of an axis of this size.
template <i64 SIZE, int TILE>
constexpr bool ragged = SIZE == OPEN || SIZE % TILE != 0;

}  // namespace gemmjit::kernel
