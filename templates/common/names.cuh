// The names that the block of constants uses.
#pragma once

#include "common/arguments.cuh"

#define GEMMJIT_INLINE __device__ __forceinline__

namespace gemmjit::kernel {

constexpr int OPEN = -1;  // a size that the kernel takes as an argument

template <i64 CONSTANT, class T>
GEMMJIT_INLINE T known_or(T argument) {
  return CONSTANT == OPEN ? argument : static_cast<T>(CONSTANT);
}

using f32 = float;
using f64 = double;
using i8 = signed char;
using i32 = int;
struct f16;
struct bf16;
struct e4m3;
struct e5m2;
struct e4m3fnuz;
struct e5m2fnuz;
struct e8m0;
template <class T>
struct Complex;
using c32 = Complex<f32>;
using c64 = Complex<f64>;

template <class... T>
struct List {};

// One entry of the operand list, as a problem has it. An INDIRECT one is an array of pointers to its matrices.
template <Role ROLE, Use USE_, class T, Span SPAN_, int ALIGN_, i64 LD, i64 STRIDE, bool INDIRECT = false>
struct Operand {
  using Type = T;
  static constexpr Use USE = USE_;
  static constexpr Span SPAN = SPAN_;
  static constexpr int ALIGN = ALIGN_;
  static constexpr i64 KNOWN_LD = LD;  // or OPEN
  static constexpr bool IS_INDIRECT = INDIRECT;
  static constexpr int INDEX = static_cast<int>(ROLE);

  static GEMMJIT_INLINE i64 ld(const Arguments& args) { return known_or<LD>(args.shape.layouts[INDEX].ld); }
  static GEMMJIT_INLINE i64 stride(const Arguments& args) { return known_or<STRIDE>(args.shape.layouts[INDEX].stride); }
  static GEMMJIT_INLINE T* data(const Arguments& args, i64 batch = 0) {
    T* const given = reinterpret_cast<T* const*>(&args)[INDEX];
#if defined(__AMDGCN__) && !defined(GEMMJIT_SIMULATOR)
    // The compiler loads through any other pointer element by element, in case it points into LDS.
    using Pointed = __attribute__((address_space(1))) T;
#else
    using Pointed = T;
#endif
    if constexpr (INDIRECT) return (T*)reinterpret_cast<Pointed* const*>(given)[batch];
    return given + batch * stride(args);
  }

  // Its value for an element of D.
  static GEMMJIT_INLINE T* at(const Arguments& args, i64 row, i64 column, i64 batch) {
    const i64 offset = SPAN == Span::matrix ? column * ld(args) + row
                       : SPAN == Span::row  ? row
                                            : (SPAN == Span::column ? column : 0);
    return data(args, batch) + offset;
  }
};

}  // namespace gemmjit::kernel
