// A stage's f32 as the TF32 instructions take it from registers.
#pragma once

#include "nvidia/load/pipeline.cuh"

namespace gemmjit::kernel {

// To the nearest. A tie goes to the even one, as with TMA, but before sm_90 away from zero.
GEMMJIT_INLINE u32 round_to_tf32(u32 bits) {
  if constexpr (GEMMJIT_ARCH >= 0x90) asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(bit_cast<f32>(bits)));
  if constexpr (GEMMJIT_ARCH < 0x90) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(bit_cast<f32>(bits)));
  return bits;
}

// Eight k of sixteen rows, from `row` + `further`. Lane 4g + t gets rows g and g + 8, at k + t and then at k + t + 4.
template <class S>
GEMMJIT_INLINE void load_tf32(u32 (&x)[4], u32 tile, u32 row, int further, int k) {
  using Layout = typename Staged<S>::Layout;
  const u32 lane = threadIdx.x % 32;
  if constexpr (Staged<S>::K_MAJOR) {
    load_matrices<false>(x, Layout::at(tile, lane / 16 * 4, row + lane % 16, k, further));
  } else {
    // Odd lanes take their second k first, or neighbours would meet in the same banks.
    const u32 first_k = lane % 4 + lane % 2 * 4;
    u32 raw[4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      raw[i] = load_shared<u32>(Layout::at(tile, row + lane / 4, first_k ^ i / 2 * 4, further + i % 2 * 8, k));
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = lane % 2 == 0 ? raw[i] : raw[i ^ 2];
  }
#pragma unroll
  for (int i = 0; i < (Staged<S>::BY_TMA ? 0 : 4); ++i) x[i] = round_to_tf32(x[i]);
}

}  // namespace gemmjit::kernel
