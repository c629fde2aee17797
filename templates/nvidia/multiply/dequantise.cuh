// Turns two fp8 or 4-bit values of X into a register of Y's type, with their scale and zero point.
#pragma once

#include "nvidia/load/runs.cuh"
#include "nvidia/load/sides.cuh"
#include "nvidia/multiply/pairs.cuh"

namespace gemmjit::kernel {

// Both halves of a register alike.
GEMMJIT_INLINE constexpr u32 twice(u32 half) { return half * 0x10001; }

// (bits & mask) | more, which the compiler would make two instructions of.
GEMMJIT_INLINE u32 masked_or(u32 bits, u32 mask, u32 more) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(more));
  return bits;
}

template <class T>
GEMMJIT_INLINE u32 multiply_add_pairs(u32 a, u32 b, u32 c = twice(0x8000)) {
  if constexpr (same<T, f16>) asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  if constexpr (same<T, bf16>) asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

template <class T>
GEMMJIT_INLINE constexpr u32 powers_of_two(int exponent) {
  return twice(same<T, f16> ? (exponent + 15) << 10 : (exponent + 127) << 7);
}

// NVFP4's values come out too small by 2 to this power, which saves a multiplication for each pair. They stay exact.
constexpr int NVFP4_SHORTFALL = 7;

template <class Sum, int COUNT>
GEMMJIT_INLINE void make_up_shortfall(Sum (&sums)[COUNT]) {
#pragma unroll
  for (int i = 0; i < (FORMAT == WeightFormat::nvfp4 ? COUNT : 0); ++i) sums[i] *= 1 << NVFP4_SHORTFALL;
}

template <class S>
struct Dequantise {
  using Half = Choose<same<typename Y::Type, bf16>, bf16, f16>;
  using ScaleType = typename BlockScales<typename S::Operand>::Type;

  static constexpr bool IS_SCALED = IS_QUANTISED<typename S::Operand>;
  // Whether the scales multiply in 16 bits, which they must then fit in, or else in f32.
  static constexpr bool NARROW = S::FOUR_BIT && (same<ScaleType, Half> || FORMAT == WeightFormat::nvfp4 ||
                                                 (same<Half, bf16> && !same<ScaleType, f32>));
  // An integer in the last bits of this number adds to it.
  static constexpr u32 BASE = powers_of_two<Half>(same<Half, f16> ? 10 : 7);
  // The fields of an e2m1, at the end of a half's exponent, give its value over 2 to this power.
  static constexpr int FP4_SHORTFALL = same<Half, f16> ? 14 : 126;

  struct Factors {
    u32 scale, second_scale, minus_zero;
    bool is_raised = false;  // whether the scale comes from `raised`
  };

  // A scale in both halves.
  static GEMMJIT_INLINE u32 narrowed(ScaleType scale) {
    if constexpr (same<ScaleType, e8m0> && same<Half, bf16>) {
      const u32 powers = greater(scale.bits * twice(0x80), twice(0x40));
      return multiply_add_pairs<bf16>(powers, 0, powers);  // which turns the last, an infinity so far, into NaN
    }
    f32 wide = static_cast<f32>(widen(scale));
    if constexpr (FORMAT == WeightFormat::nvfp4) {
      wide = widen_half<f16>(widen_pair<e4m3>(bit_cast<Unsigned<sizeof scale>>(scale)), 0) *
             bit_cast<f32>((127 + FP4_SHORTFALL - NVFP4_SHORTFALL) << 23);
    }
    if constexpr (same<ScaleType, Half>) return twice(scale.bits);
    return narrow_pair<Half>(wide, wide);
  }

  static GEMMJIT_INLINE u32 factor(ScaleType scale) {
    return NARROW ? narrowed(scale) : bit_cast<u32>(static_cast<f32>(widen(scale)));
  }

  // For an e8m0 of at most 1 beside bf16: one that makes up FP4_SHORTFALL too.
  static GEMMJIT_INLINE u32 raised(ScaleType scale) {
    return (bit_cast<Unsigned<sizeof scale>>(scale) + FP4_SHORTFALL) * twice(0x80);
  }

  // Of one zero point in each half.
  static GEMMJIT_INLINE constexpr u32 negated(u32 zeros) { return zeros + (BASE | twice(0x8000)); }

  // Of two fp8 in the low bytes, or of two codes, which a multiplication by SPREAD puts at the end of each half.
  template <u32 SPREAD>
  static GEMMJIT_INLINE u32 values(u32 codes, const Factors& factors) {
    if constexpr (!S::FOUR_BIT) {
      return scaled(widen_pair<typename S::Type>(codes), factors);
    } else if constexpr (!IS_FP4) {
      return scaled(masked_or(codes * SPREAD, twice(15), BASE), factors);
    } else {
      return scaled(masked_or(codes * (SPREAD << PLACE), twice(7 << PLACE), codes * (SPREAD << 12) & twice(0x8000)),
                    factors);
    }
  }

  // Of the two codes in a word's byte. That takes fewer instructions, if all four are wanted.
  static GEMMJIT_INLINE u32 values_in(u32 word, int byte, const Factors& factors) {
    const u32 both = byte * 0x101 + 0x400;
    if constexpr (IS_FP4) {
      // Each half gets a byte that starts with its code, and above that copies of the code's sign.
      u32 codes = word << 4;
      asm("prmt.b32 %0, %0, %1, %2;" : "+r"(codes) : "r"(word), "r"(both * 0x11 | 0x8080));
      return scaled(whole(codes << (PLACE - 4)) & twice(0x8000 | 7 << PLACE), factors);
    } else {
      const u32 odd = word >> 4 & 0x0f0f0f0f;
      const int spare = byte < 3 ? 3 : 0;  // the byte that gives way to BASE's upper one
      const u32 even = masked_or(word, 0x0f0f0f0f & ~(255U << 8 * spare), BASE >> 24 << 8 * spare);
      return scaled(__byte_perm(even, odd, both | spare * 0x1010), factors);
    }
  }

 private:
  static constexpr int PLACE = same<Half, f16> ? 9 : 6;  // of an e2m1's last bit

  static GEMMJIT_INLINE u32 scaled(u32 pair, const Factors& factors) {
    using Exact = Choose<S::FOUR_BIT, Half, f16>;
    if constexpr (S::FOUR_BIT && !IS_FP4)
      pair = multiply_add_pairs<Half>(pair, powers_of_two<Half>(0), factors.minus_zero);
    if (FORMAT == WeightFormat::mxfp4 && !factors.is_raised)
      pair = multiply_add_pairs<Half>(pair, powers_of_two<Half>(FP4_SHORTFALL));
    if constexpr (NARROW) return multiply_add_pairs<Half>(pair, factors.scale);
    if constexpr (!IS_SCALED && same<Exact, Half>) return pair;
    return narrow_pair<Half>(widen_half<Exact>(pair, 0) * (IS_SCALED ? bit_cast<f32>(factors.scale) : 1),
                             widen_half<Exact>(pair, 1) * (IS_SCALED ? bit_cast<f32>(factors.second_scale) : 1));
  }
};

}  // namespace gemmjit::kernel
