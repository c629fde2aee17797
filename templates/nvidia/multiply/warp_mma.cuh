// mma.sync on a 16x8 tile. Lane 4g + t holds rows g and g + 8 of X in x[0], x[1] and, further along k, in x[2], x[3];
// row g of Y in y[0] and y[1]; and, at index 2h + e of the sums, row g + 8h of X by row 2t + e of Y.
#pragma once

#include "common/complex.cuh"
#include "nvidia/multiply/pairs.cuh"

namespace gemmjit::kernel {

#define GEMMJIT_MMA(INSTRUCTION, SUM, INPUT)                                                             \
  asm("mma.sync.aligned." INSTRUCTION " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : SUM(sums[0]), SUM(sums[1]), SUM(sums[2]), SUM(sums[3])                                           \
      : INPUT(x[0]), INPUT(x[1]), INPUT(x[2]), INPUT(x[3]), INPUT(y[0]), INPUT(y[1]))

template <class T>
constexpr bool IS_OCP_FP8 = same<T, e4m3> || same<T, e5m2>;
constexpr bool MULTIPLIES_FP8 = GEMMJIT_ARCH >= 0x89 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204;

// X has the type T, and Y the type U.
template <class T, class U = T, class Sum, class Register>
GEMMJIT_INLINE void mma(Sum* sums, const Register* x, const Register* y) {
  if constexpr (same<T, f16>) {
    GEMMJIT_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", "r");
  } else if constexpr (same<T, bf16>) {
    GEMMJIT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", "r");
  } else if constexpr (same<T, f32>) {
    GEMMJIT_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", "r");
  } else if constexpr (same<T, i8>) {
    GEMMJIT_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
  } else if constexpr (same<T, f64> && GEMMJIT_ARCH >= 0x90) {
    GEMMJIT_MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
  } else if constexpr (same<T, f64>) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
          : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
          : "d"(x[i]), "d"(y[i / 2]));
    }
  } else if constexpr (MULTIPLIES_FP8 && IS_OCP_FP8<T>) {
    if constexpr (same<T, e4m3> && same<U, e4m3>) GEMMJIT_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f", "r");
    if constexpr (same<T, e4m3> && same<U, e5m2>) GEMMJIT_MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f", "r");
    if constexpr (same<T, e5m2> && same<U, e4m3>) GEMMJIT_MMA("m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f", "r");
    if constexpr (same<T, e5m2> && same<U, e5m2>) GEMMJIT_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f", "r");
  } else {
    // As two instructions on f16. Any order of k does, if X and Y agree.
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const u32 wide_x[4] = {widen_pair<T>(x[2 * i]), widen_pair<T>(x[2 * i + 1]), widen_pair<T>(x[2 * i] >> 16),
                             widen_pair<T>(x[2 * i + 1] >> 16)};
      const u32 wide_y[2] = {widen_pair<U>(y[i]), widen_pair<U>(y[i] >> 16)};
      mma<f16>(sums, wide_x, wide_y);
    }
  }
}

// Two of Hopper's instructions on f64 as one. It gives the same bits, a little sooner at the power limit.
GEMMJIT_INLINE void mma_deep(f64* sums, const f64* x, const f64* further_x, const f64* y, const f64* further_y) {
  asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, "
      "{%12, %13, %14, %15}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(x[0]), "d"(x[1]), "d"(x[2]), "d"(x[3]), "d"(further_x[0]), "d"(further_x[1]), "d"(further_x[2]),
        "d"(further_x[3]), "d"(y[0]), "d"(y[1]), "d"(further_y[0]), "d"(further_y[1]));
}

GEMMJIT_INLINE f64 negated(f64 x) { return -x; }
GEMMJIT_INLINE u32 negated(u32 pair) { return pair ^ 0x80008000; }  // of bf16

// A complex product from four real ones, in the order that multiply_add has.
template <class T, class Sum, class Register>
GEMMJIT_INLINE void mma(Complex<Sum>* sums, const Complex<Register>* x, const Complex<Register>* y) {
  Sum re[4] = {sums[0].re, sums[1].re, sums[2].re, sums[3].re};
  Sum im[4] = {sums[0].im, sums[1].im, sums[2].im, sums[3].im};
  const Register of_x[2][4] = {{x[0].re, x[1].re, x[2].re, x[3].re}, {x[0].im, x[1].im, x[2].im, x[3].im}};
  const Register of_y[2][2] = {{y[0].re, y[1].re}, {y[0].im, y[1].im}};
  const Register opposite[4] = {negated(x[0].im), negated(x[1].im), negated(x[2].im), negated(x[3].im)};
  mma<Real<T>>(re, of_x[0], of_y[0]);
  mma<Real<T>>(im, of_x[SWAP], of_y[1 - SWAP]);
  mma<Real<T>>(re, opposite, of_y[1]);
  mma<Real<T>>(im, of_x[1 - SWAP], of_y[SWAP]);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] = {re[i], im[i]};
}

}  // namespace gemmjit::kernel
