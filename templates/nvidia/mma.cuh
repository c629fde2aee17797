// GEMM of every type for the cards that have mma.sync and cp.async but no wgmma. A block takes one tile.
// Loads: every thread, by cp.async, some stages ahead.
// Multiplies: one or two warpgroups, from registers. Their sums lie as wgmma's would, so they are stored alike.
#pragma once

#include "nvidia/multiply/chains.cuh"
#include "nvidia/multiply/plain.cuh"
#include "nvidia/multiply/rounds.cuh"
#include "nvidia/store/thread_store.cuh"

namespace gemmjit::kernel {

template <class T>
GEMMJIT_INLINE void multiply_tile(Sums& sums, Steps& steps, const Consumer& consumer, const Work& work) {
  const u32 count = work.steps.end - work.steps.begin;
  if constexpr (sizeof(T) >= 4 && !IN_TERMS && !IN_TF32) {
#pragma unroll 1
    for (u32 i = 0; i < count; ++i) {
      steps.turn();
      steps.request();
      multiply_plainly<T>(sums, steps.stage(), consumer.index,
                          static_cast<u32>(consumer.gemm.k) - steps.step() * TILE_K);
    }
  } else {
    Rounds<X, Y> rounds(consumer, work, steps);
    const auto take = [&](u32 some) {
#pragma unroll 1
      do {
        rounds.multiply(sums);
      } while (--some > 0);
    };
    if constexpr (IN_TERMS) {
      add_in_chains(sums, count, take);
      complete_terms<lesser(248, 65536 / (THREADS * RESIDENT))>(sums, consumer, work);
    } else if constexpr (IN_TF32) {
      add_in_chains(sums, count, take);
    } else {
      take(count);
      rounds.complete(sums);
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) GEMMJIT_KERNEL(const __grid_constant__ Arguments args) {
  const u32 warpgroup = CONSUMERS == 1 ? 0 : uniform(threadIdx.x / WARPGROUP);
  const Gemm gemm(args);
  const Consumer consumer{gemm, warpgroup, warpgroup};
  const PackedOperands packed(gemm);
  for_each_work<Walk::once, u32>(gemm, [&](const Work& work) {
    Sums sums = {};
    if (work.steps.begin < work.steps.end) {
      Steps steps(gemm, work, packed);
      multiply_tile<TypeB>(sums, steps, consumer, work);
    }
    __syncthreads();  // the sums pass through the stages' memory
    ThreadStore(consumer).store(sums, work);
  });
}

}  // namespace gemmjit::kernel
