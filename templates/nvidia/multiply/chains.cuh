// Sums of f32 over a long K.
#pragma once

#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

// Rounding error grows with the length of a chain of additions. SGEMM shortens its chains by splitting K finely, so
// ours end after this many stages, and their totals wait in local memory.
constexpr u32 CHAIN = TILE_K == 64 ? 48 : 96;
constexpr bool ONE_CHAIN = K != OPEN && K <= i64{CHAIN} * TILE_K * (SPLIT_K == OPEN ? 1 : SPLIT_K);

// multiply(count) adds so many more steps to the sums.
template <class Sum, class Multiply>
GEMMJIT_INLINE void add_in_chains(Sum* sums, u32 steps, Multiply multiply) {
  if constexpr (ONE_CHAIN) return multiply(steps);
  using Four = Packet<Sum, RUN>;
  Four totals[SLABS * PIECES * SUMS / RUN];
#pragma unroll 1
  for (u32 left = steps;; left -= CHAIN) {
    multiply(lesser(left, CHAIN));
    if (left != steps) {
#pragma unroll
      for (int i = 0; i < SLABS * PIECES * SUMS; i += RUN) {
        const Four total = load_local(&totals[i / RUN]);
#pragma unroll
        for (int j = 0; j < RUN; ++j) sums[i + j] += total.at[j];
      }
    }
    if (left <= CHAIN) return;
#pragma unroll
    for (int i = 0; i < SLABS * PIECES * SUMS; i += RUN) {
      Four total;
#pragma unroll
      for (int j = 0; j < RUN; ++j) {
        total.at[j] = sums[i + j];
        sums[i + j] = 0;
      }
      store_local(&totals[i / RUN], total);
    }
  }
}

}  // namespace gemmjit::kernel
