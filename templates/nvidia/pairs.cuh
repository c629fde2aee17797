// Conversions to the pairs of 16-bit numbers that the tensor cores take.
#pragma once

#include "common/constants.cuh"
#include "common/numbers.cuh"

namespace gemmjit::kernel {

template <class T>
GEMMJIT_INLINE u32 narrow_pair(f32 low, f32 high) {
  u32 pair;
  if constexpr (same<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

// Two fp8 numbers in the low bytes, as two f16, which hold every one of them exactly.
template <class T>
GEMMJIT_INLINE u32 widen_pair(u32 bytes) {
  if constexpr (same<T, e4m3>) {
    u32 pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(static_cast<u16>(bytes)));
    return pair;
  } else if constexpr (same<T, e5m2>) {
    return __byte_perm(bytes, 0, 0x1404);
  } else {
    return narrow_pair<f16>(widen(T{static_cast<u8>(bytes)}), widen(T{static_cast<u8>(bytes >> 8)}));
  }
}

// An f32 is the exact sum of three bf16 terms, largest first, once it is scaled so that the least subnormal f32 is a
// bf16 too. What overflows by that scaling ends as a sum that is not finite, which output.cuh computes again.
constexpr int TERMS = 3;
constexpr f32 TERM_SCALE = 0x1p16F;

GEMMJIT_INLINE void split_pair(f32 low, f32 high, u32& first, u32& second, u32& third) {
  const auto take_term = [&] {
    const u32 pair = narrow_pair<bf16>(low, high);
    low -= bit_cast<f32>(pair << 16);
    high -= bit_cast<f32>(pair & 0xffff0000U);
    return pair;
  };
  low *= TERM_SCALE;
  high *= TERM_SCALE;
  first = take_term();
  second = take_term();
  third = __byte_perm(bit_cast<u32>(low), bit_cast<u32>(high), 0x7632);
}

// The six largest of the nine products of terms. Tensor cores truncate their running sum, so the small ones go first.
// The order is one of A's and B's terms, so that swapping the sides changes no bit.
constexpr int PRODUCTS = 6;
GEMMJIT_INLINE constexpr int term_of(bool a, int product) { return (a ? 0x001102 : 0x010120) >> 4 * product & 3; }
GEMMJIT_INLINE constexpr int x_term(int product) { return term_of(SWAP == 0, product); }
GEMMJIT_INLINE constexpr int y_term(int product) { return term_of(SWAP != 0, product); }

}  // namespace gemmjit::kernel
