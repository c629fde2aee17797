// A and B seen alike, as rows of length k. X is the one on the matrix instruction's A side and Y the other.
#pragma once

#include "common/numbers.cuh"
#include "common/shape.cuh"

namespace gemmjit::kernel {

template <bool A>
struct Side {
  static constexpr bool IS_A = A;
  using Type = Choose<A, TypeA, TypeB>;
  static constexpr int BYTES = sizeof(Type);
  static constexpr bool K_MAJOR = A ? TRANS_A : !TRANS_B;  // as the caller stores it
  static constexpr int ALIGN = A ? ALIGN_A : ALIGN_B;
  static constexpr i64 ROWS = A ? M : N;
  static constexpr int TILE = A ? TILE_M : TILE_N;
  static constexpr int WAVES = A ? WAVES_M : WAVES_N;
  static constexpr bool PACKED = (PACK & (A ? 1 : 2)) != 0;

  const Type* data;
  i64 rows, k, ld, stride;

  GEMMJIT_INLINE Side(const Arguments& args, const Shape& shape)
      : data(static_cast<const Type*>(A ? args.a : args.b)),
        rows(A ? shape.m : shape.n),
        k(shape.k),
        ld(A ? shape.lda : shape.ldb),
        stride(A ? shape.stride_a : shape.stride_b) {}

  GEMMJIT_INLINE const Type* at(i64 row, i64 depth, i64 batch) const {
    return data + batch * stride + (K_MAJOR ? row * ld + depth : depth * ld + row);
  }
};

using SideA = Side<true>;
using SideB = Side<false>;
using X = Side<SWAP == 0>;
using Y = Side<SWAP != 0>;

// wgmma takes 8-bit operands only K-major, so packing transposes them.
constexpr bool EIGHT_BIT = sizeof(TypeA) == 1 && sizeof(TypeB) == 1;

}  // namespace gemmjit::kernel
