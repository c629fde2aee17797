// The frame of the persistent kernels: gives each warpgroup of a block its role. The consumers come first, then the
// converter if there is one, and the loader last. Two teams of consumers play ping-pong: while one finishes and stores
// its tile, the other has the tensor cores. Layers of consumers along K share the steps of one small tile.
#pragma once

#include "nvidia/load/loader.cuh"
#include "nvidia/load/prefetch.cuh"
#include "nvidia/store/tile_store.cuh"

namespace gemmjit::kernel {

// multiply(sums, stage, consumer, work, store) adds each WAVES_K-th of the work's steps to the sums, and releases the
// stage of each.
template <class Multiply>
GEMMJIT_INLINE void run_consumer(const Arguments& args, const Maps& maps, u32 warpgroup, Multiply multiply) {
  if constexpr (TRADES_REGISTERS) grow_registers<CONSUMER_REGISTERS>();
  const u32 layer = WAVES_K == 1 ? 0 : warpgroup / CONSUMERS;
  Stage stage{layer};
  const Gemm gemm(args, WAIT);
  const Consumer consumer{gemm, TEAMS * WAVES_K == 1 ? warpgroup : warpgroup % CONSUMERS, warpgroup};
  TileStore store(consumer, maps);
  const u32 team = warpgroup / CONSUMERS;
  u32 tiles = 0;
  for_each_work<Walk::persistent, u32>(gemm, [&](const Work& work) {
    if (TEAMS > 1 && tiles++ % 2 != team)
      return stage.skip(work.steps.end - work.steps.begin + StagedInputs::count(gemm));
    store.prefetch(work);
    Sums sums = {};
    if (TEAMS > 1) wait_barrier(Stage{team, 0, stage.base}.converted(), tiles / 2 % 2 ^ 1);
    Work own = work;
    if (WAVES_K > 1) own.steps.begin = lesser(work.steps.begin + layer, work.steps.end);
    multiply(sums, stage, consumer, own, store);
    store.store(sums, work, stage);
  });
  store.drain();
}

template <class Multiply, class Convert = void (*)()>
GEMMJIT_INLINE void run_block(const Arguments& args, const Maps& maps, Multiply multiply, Convert convert = {}) {
  set_up_pipeline(maps);
  const u32 warpgroup = uniform(threadIdx.x / WARPGROUP);
  const bool loads = warpgroup == THREADS / WARPGROUP - 1;
  constexpr bool SIGNALS_OTHERS = CLUSTER > 1 || HAS_INBOX;
  if constexpr (SIGNALS_OTHERS) signal_cluster();
  constexpr int MOST_LINES = CLUSTER > 1 ? 800 : 400;  // a shared tile's lines are divided among its readers
  // Where K is split in a cluster, asking for more steps holds up a block that did not start early. 4-bit weights have
  // few lines in a step, and were not timed with fewer steps.
  constexpr int MOST_STEPS = IN_CLUSTER && !X::FOUR_BIT ? 2 : STAGES;
  if (!loads) prefetch_first_steps<MOST_STEPS, MOST_LINES, THREADS - WARPGROUP, !PRELOADED<X>, !PRELOADED<Y>>(args);
  SIGNALS_OTHERS ? wait_for_cluster() : __syncthreads();
  if (loads) {
    run_loader(args, maps);
  } else if (IN_TERMS && warpgroup == CONSUMERS) {
    convert();
  } else {
    run_consumer(args, maps, warpgroup, multiply);
  }
}

}  // namespace gemmjit::kernel
