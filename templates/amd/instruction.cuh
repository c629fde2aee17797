// The matrix instruction that the plan names: what it takes, where it leaves its sums, and the call itself.
//
// A lane gives the instruction a few consecutive k of one line (a row of A or a column of B). Which k those really are
// does not matter, so long as A and B agree; the kernels use that to feed several instructions from one 16-byte load.
#pragma once

#include "amd/hardware.cuh"
#include "common/quantised.cuh"

namespace gemmjit::kernel {

// gfx942 takes an e4m3 checkpoint as e4m3fnuz of half the value, and its block scales make up for that.
template <class T>
constexpr bool IS_HALVED = same<T, e4m3>&& same<Fp8, e4m3fnuz> &&
                           (IS_QUANTISED<operand::a> || IS_QUANTISED<operand::b>);

// The type in which an operand enters the instruction. An fp8 is widened, exactly, unless both have an instruction.
template <class T, class Other>
using Input = Choose<IS_HALVED<T> && IS_HALVED<Other>, Fp8,
                     Choose<sizeof(T) != 1 || same<T, i8> || (is_native_fp8<T> && is_native_fp8<Other>), T,
                            Choose<sizeof(Other) == 2, Other, bf16>>>;
using InputA = Choose<IS_FOUR_BIT<operand::a>, TypeB, Input<TypeA, TypeB>>;
using InputB = Input<TypeB, TypeA>;
constexpr int INPUT_BYTES = sizeof(InputA);

// The instruction wants each part of complex sums in a vector of its own.
template <class T, int COUNT>
struct ComplexSums {
  Vector<T, COUNT> re, im;

  GEMMJIT_INLINE Complex<T> operator[](int i) const { return {re[i], im[i]}; }
};

struct Mma {
  static_assert(MMA_M == MMA_N && sizeof(InputA) == sizeof(InputB));
  static constexpr int SIZE = MMA_M;
  // The groups of lanes that give different k. On gfx11 both halves of a wave give all of them.
  static constexpr int K_GROUPS = GEMMJIT_GFX11 ? 1 : WAVE / (SIZE * MMA_PRODUCTS);
  static constexpr int OPERAND_WORDS = MMA_K / K_GROUPS * INPUT_BYTES / 4;
  static constexpr int SUMS = SIZE * SIZE * MMA_PRODUCTS / WAVE;
  // The consecutive rows that a lane's sums cover.
  static constexpr int RUN = GEMMJIT_GFX11 || same<Real<Acc>, f64> ? 1 : GEMMJIT_GFX12 ? 8 : 4;

  using Operand = Words<OPERAND_WORDS>;
  using Sum = Choose<same<InputA, i8>, i32, Acc>;
  using Sums = Choose<IS_COMPLEX, ComplexSums<Real<Sum>, SUMS>, Vector<Real<Sum>, SUMS>>;

  // What this lane gives. Its line is also the column of its sums.
  static GEMMJIT_INLINE u32 line() { return lane_id() % SIZE; }
  static GEMMJIT_INLINE u32 block() { return lane_id() / SIZE % MMA_PRODUCTS; }
  static GEMMJIT_INLINE u32 k_group() { return lane_id() / (SIZE * MMA_PRODUCTS) % K_GROUPS; }

  // The row of one of this lane's sums, counted through the blocks one after another.
  static GEMMJIT_INLINE u32 row(int sum) { return (sum / RUN * (WAVE / SIZE) + lane_id() / SIZE) * RUN + sum % RUN; }
};

#define GEMMJIT_OPERANDS(...) bit_cast<__VA_ARGS__>(a), bit_cast<__VA_ARGS__>(b)
#define GEMMJIT_MFMA(name, ...) __builtin_amdgcn_mfma_##name(GEMMJIT_OPERANDS(__VA_ARGS__), c, 0, 0, 0)
#define GEMMJIT_WMMA(name, ...) __builtin_amdgcn_wmma_##name(GEMMJIT_OPERANDS(__VA_ARGS__), c)
#define GEMMJIT_SIGNED_WMMA(name, ...) \
  __builtin_amdgcn_wmma_##name(true, bit_cast<__VA_ARGS__>(a), true, bit_cast<__VA_ARGS__>(b), c, false)

// a b + c. A template, so that only the line for the plan's instruction is compiled. Only f8f6f4 takes the scales,
// which are those of this lane's lines and powers of two.
template <class Operand, class Sums, class A = InputA, class B = InputB, int SIZE = MMA_M, int DEPTH = MMA_K>
GEMMJIT_INLINE Sums mma(const Operand& a, const Operand& b, Sums c, [[maybe_unused]] f32 scale_a = 1,
                        [[maybe_unused]] f32 scale_b = 1) {
  // clang-format off
#if GEMMJIT_CDNA4
  if constexpr (same<A, f16> && SIZE == 32 && DEPTH == 16)  return GEMMJIT_MFMA(f32_32x32x16_f16, Vector<_Float16, 8>);
  if constexpr (same<A, f16> && DEPTH == 32)                return GEMMJIT_MFMA(f32_16x16x32_f16, Vector<_Float16, 8>);
  if constexpr (same<A, bf16> && SIZE == 32 && DEPTH == 16) return GEMMJIT_MFMA(f32_32x32x16_bf16, Vector<__bf16, 8>);
  if constexpr (same<A, bf16> && DEPTH == 32)               return GEMMJIT_MFMA(f32_16x16x32_bf16, Vector<__bf16, 8>);
  if constexpr (same<A, i8> && DEPTH == 64)                 return GEMMJIT_MFMA(i32_16x16x64_i8, Vector<int, 4>);
  if constexpr (DEPTH == 128) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(GEMMJIT_OPERANDS(Vector<int, 8>), c, int{same<A, Bf8>},
        int{same<B, Bf8>}, 0, bit_cast<int>(scale_a) >> 23, 0, bit_cast<int>(scale_b) >> 23);
  }
#endif
#if GEMMJIT_CDNA
  if constexpr (same<A, f32> && SIZE == 32 && DEPTH == 2)   return GEMMJIT_MFMA(f32_32x32x2f32, f32);
  if constexpr (same<A, f32> && SIZE == 16 && DEPTH == 4)   return GEMMJIT_MFMA(f32_16x16x4f32, f32);
  if constexpr (same<A, f32> && SIZE == 32 && DEPTH == 1)   return GEMMJIT_MFMA(f32_32x32x1f32, f32);
  if constexpr (same<A, f32> && SIZE == 16 && DEPTH == 1)   return GEMMJIT_MFMA(f32_16x16x1f32, f32);
  if constexpr (same<A, f32> && SIZE == 4)                  return GEMMJIT_MFMA(f32_4x4x1f32, f32);
  if constexpr (same<A, f16> && DEPTH == 8)                 return GEMMJIT_MFMA(f32_32x32x8f16, Vector<_Float16, 4>);
  if constexpr (same<A, f16> && SIZE == 16 && DEPTH == 16)  return GEMMJIT_MFMA(f32_16x16x16f16, Vector<_Float16, 4>);
  if constexpr (same<A, bf16> && DEPTH == 8)                return GEMMJIT_MFMA(f32_32x32x8bf16_1k, Vector<short, 4>);
  if constexpr (same<A, bf16> && SIZE == 16 && DEPTH == 16) return GEMMJIT_MFMA(f32_16x16x16bf16_1k, Vector<short, 4>);
  if constexpr (same<A, f64>)                               return GEMMJIT_MFMA(f64_16x16x4f64, f64);
  if constexpr (same<A, i8> && DEPTH == 16)                 return GEMMJIT_MFMA(i32_16x16x16i8, int);
  if constexpr (same<A, i8> && DEPTH == 32)                 return GEMMJIT_MFMA(i32_16x16x32_i8, long);
  if constexpr (same<A, Fp8> && same<B, Fp8> && DEPTH == 32) return GEMMJIT_MFMA(f32_16x16x32_fp8_fp8, long);
  if constexpr (same<A, Fp8> && same<B, Bf8> && DEPTH == 32) return GEMMJIT_MFMA(f32_16x16x32_fp8_bf8, long);
  if constexpr (same<A, Bf8> && same<B, Fp8> && DEPTH == 32) return GEMMJIT_MFMA(f32_16x16x32_bf8_fp8, long);
  if constexpr (same<A, Bf8> && same<B, Bf8> && DEPTH == 32) return GEMMJIT_MFMA(f32_16x16x32_bf8_bf8, long);
#elif GEMMJIT_GFX11
  if constexpr (same<A, f16>)                 return GEMMJIT_WMMA(f32_16x16x16_f16_w32, Vector<_Float16, 16>);
  if constexpr (same<A, bf16>)                return GEMMJIT_WMMA(f32_16x16x16_bf16_w32, Vector<short, 16>);
  if constexpr (same<A, i8>)                  return GEMMJIT_SIGNED_WMMA(i32_16x16x16_iu8_w32, Vector<int, 4>);
#else
  if constexpr (same<A, f16>)                 return GEMMJIT_WMMA(f32_16x16x16_f16_w32_gfx12, Vector<_Float16, 8>);
  if constexpr (same<A, bf16>)                return GEMMJIT_WMMA(f32_16x16x16_bf16_w32_gfx12, Vector<short, 8>);
  if constexpr (same<A, i8>)                  return GEMMJIT_SIGNED_WMMA(i32_16x16x16_iu8_w32_gfx12, Vector<int, 2>);
  if constexpr (same<A, Fp8> && same<B, Fp8>) return GEMMJIT_WMMA(f32_16x16x16_fp8_fp8_w32_gfx12, Vector<int, 2>);
  if constexpr (same<A, Fp8> && same<B, Bf8>) return GEMMJIT_WMMA(f32_16x16x16_fp8_bf8_w32_gfx12, Vector<int, 2>);
  if constexpr (same<A, Bf8> && same<B, Fp8>) return GEMMJIT_WMMA(f32_16x16x16_bf8_fp8_w32_gfx12, Vector<int, 2>);
  if constexpr (same<A, Bf8> && same<B, Bf8>) return GEMMJIT_WMMA(f32_16x16x16_bf8_bf8_w32_gfx12, Vector<int, 2>);
#endif
  // clang-format on
}

// A lane gives one complex number of each operand, and the product is four real ones.
template <class Operand, class T, int COUNT>
GEMMJIT_INLINE ComplexSums<T, COUNT> mma(const Operand& words_a, const Operand& words_b, ComplexSums<T, COUNT> c,
                                         f32 /*scale_a*/ = 1, f32 /*scale_b*/ = 1) {
  const auto of_a = bit_cast<Vector<T, 2>>(words_a);
  const auto of_b = bit_cast<Vector<T, 2>>(words_b);
  const Complex<T> a = conjugated<operand::a>(Complex<T>{of_a[0], of_a[1]});
  const Complex<T> b = conjugated<operand::b>(Complex<T>{of_b[0], of_b[1]});
  using Part = Vector<T, COUNT>;
  c = {mma<T, Part, T, T>(a.re, b.re, c.re), mma<T, Part, T, T>(a.re, b.im, c.im)};
  return {mma<T, Part, T, T>(-a.im, b.im, c.re), mma<T, Part, T, T>(a.im, b.re, c.im)};
}

}  // namespace gemmjit::kernel
