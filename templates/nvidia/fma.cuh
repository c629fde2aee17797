// f32 and c32 by plain FMA, and f64 and c64 on the tensor cores, which round as FMA does, in persistent blocks.
// Loads: one warpgroup, into a pipeline of stages.
// Multiplies: one or two warpgroups, from registers. Their sums lie as wgmma's would, so they are stored alike.
#pragma once

#include "nvidia/multiply/plain.cuh"
#include "nvidia/persistent.cuh"

namespace gemmjit::kernel {

// A signal can overtake loads that are still queued, and TMA would then overwrite what they are to read. So a stage is
// released only after the wait for the next, when all that was loaded from it has been used, or else after a fence.
template <class T>
GEMMJIT_INLINE void multiply_tile(Sums& sums, Stage& stage, u32 consumer, Range<u32> steps, u32 k) {
  Stage previous = stage;
#pragma unroll 1
  for (u32 step = steps.begin; step < steps.end; ++step, stage.advance()) {
    wait_barrier(stage.loaded(), stage.phase);
    if (step != steps.begin) previous.release_after_reads();
    previous = stage;
    multiply_plainly<T>(sums, stage, consumer, k - step * TILE_K);
  }
  fence_async();
  if (steps.begin != steps.end) previous.release_after_reads();
}

// The two warps of a scheduler keep in step, so the tensor cores would idle while both wait for a stage's first loads.
// So f64 is taken in parts of eight k by eight rows of Y, and fetched some parts ahead, even from the next stage.
// A stage of c64 is one round, so the next one's X waits in a second set of registers.
template <class T>
GEMMJIT_INLINE void multiply_ahead(Sums& sums, Stage& stage, u32 consumer, u32 steps) {
  constexpr int IN_ROUND = WIDE / 8;
  constexpr int PARTS = TILE_K / 8 * PIECES * IN_ROUND;
  constexpr int AHEAD = IS_COMPLEX ? 1 : lesser(IN_ROUND, SLABS > 2 ? 2 : 3);
  T x[2 * PIECES][SLABS][4];  // of which only the parts in flight take registers
  Packet<T, 2> y[PARTS];
  const auto fetch = [&](int part) {
    const int round = part / IN_ROUND;
    const u32 k = k_of_pair(threadIdx.x % 4, round / PIECES);
    if (part % IN_ROUND == 0) load_slabs(x[IS_COMPLEX ? 1 : round], stage.tile<X>(round), consumer, k);
    y[part] = load_two<Y, T>(stage.tile<Y>(round), y_origin(consumer) + threadIdx.x % 32 / 4, part % IN_ROUND * 8, k);
  };
  if (steps == 0) return;
  wait_barrier(stage.loaded(), stage.phase);
#pragma unroll
  for (int part = 0; part < AHEAD; ++part) fetch(part);
  Stage previous = stage;
#pragma unroll 1
  do {
#pragma unroll
    for (int i = 0; i < (IS_COMPLEX ? SLABS * 4 : 0); ++i) x[0][i / 4][i % 4] = x[1][i / 4][i % 4];
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      // The last step fetches from its own stage again, and does not use that.
      if (part + AHEAD == PARTS) {
        previous = stage;
        if (--steps > 0) stage.advance();
        wait_barrier(stage.loaded(), stage.phase);
      }
      fetch((part + AHEAD) % PARTS);
      if (part == 0) {
        __syncwarp();  // apart from the condition, which then takes no branch
        if (previous.index != stage.index) previous.release();
      }
#pragma unroll
      for (int slab = 0; slab < SLABS; ++slab) {
        const int round = part / IN_ROUND;
        mma<T>(&sums[sums_of(slab, round % PIECES) + part % IN_ROUND * 4], x[round][slab], y[part].at);
      }
    }
  } while (steps > 0);
  fence_async();
  stage.release_after_reads();
  stage.advance();
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    GEMMJIT_KERNEL(const __grid_constant__ Arguments args GEMMJIT_MAP_PARAMETERS) {
  run_block(args, {GEMMJIT_MAPS}, [](Sums& sums, Stage& stage, const Consumer& consumer, const Work& work, TileStore&) {
    if constexpr (same<Acc, f64> || (same<Acc, c64> && SLABS == 1 && WIDE > 8)) {
      multiply_ahead<Acc>(sums, stage, consumer.index, work.steps.end - work.steps.begin);
    } else {
      multiply_tile<Acc>(sums, stage, consumer.index, work.steps, static_cast<u32>(consumer.gemm.k));
    }
  });
}

}  // namespace gemmjit::kernel
