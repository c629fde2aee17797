// f32 GEMM on Hopper's tensor cores, with each number rounded to TF32, in persistent blocks.
// Loads: one warpgroup, into a pipeline of stages. The instruction cuts a number's low bits off, so TMA rounds it
// first. Multiplies: one to three warpgroups, each on its own rows of X. The instruction takes shared memory only
// K-major, so an X that is not, or that threads have copied and so not rounded, passes through registers. Such a Y is
// packed. Stores: the same warpgroups, while the loader runs ahead into the next tile.
#pragma once

#include "nvidia/multiply/chains.cuh"
#include "nvidia/multiply/tf32_fragment.cuh"
#include "nvidia/multiply/warpgroup_mma.cuh"
#include "nvidia/persistent.cuh"

namespace gemmjit::kernel {

constexpr int DEPTH = 8;  // of one instruction
constexpr int MMAS = SLABS * PIECES;

// Keeps one round of instructions in flight while it issues the next. Where X passes through registers a step has two,
// and each one's fragments are loaded while the other runs.
template <class S>
GEMMJIT_INLINE void multiply_chain(Sums& sums, Stage& stage, u32 first_x, u32 steps, bool is_last, TileStore& store) {
  constexpr bool IN_REGISTERS = !Staged<S>::K_MAJOR || !Staged<S>::BY_TMA;
  constexpr int ROUNDS = IN_REGISTERS ? 2 : 1;
  constexpr int SLICES = TILE_K / DEPTH / ROUNDS;
  constexpr int FRAGMENTS = SLABS * S::COUNT;  // the pieces of A share B's
  [[maybe_unused]] u32 x[ROUNDS][SLICES][FRAGMENTS][4];
  Stage previous = stage;
#pragma unroll
  for (int mma = 0; mma < MMAS; ++mma) pin(sums + mma * SUMS);
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step) {
    wait_barrier(stage.loaded(), stage.phase);
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
      const auto k = [&](int slice) { return (round * SLICES + slice) * DEPTH; };
      if constexpr (IN_REGISTERS) {
#pragma unroll
        for (int i = 0; i < SLICES * FRAGMENTS; ++i) {
          const int own = i % FRAGMENTS;
          load_tf32<S>(x[round][i / FRAGMENTS][own], stage.tile<S>(own), first_x + threadIdx.x / 32 % 4 * 16,
                       own / S::COUNT * 64, k(i / FRAGMENTS));
        }
#pragma unroll
        for (int i = 0; i < SLICES * FRAGMENTS; ++i) pin_fragment(x[round][i / FRAGMENTS][i % FRAGMENTS]);
      }
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < SLICES * MMAS; ++i) {
        const int mma = i % MMAS;
        const u64 y = Staged<Y>::descriptor(stage.tile<Y>(mma), 0, k(i / MMAS));
        if constexpr (IN_REGISTERS) {
          wgmma(sums + mma * SUMS, x[round][i / MMAS][mma * FRAGMENTS / MMAS], y, true);
        } else {
          const u32 row = first_x + mma / PIECES * 64;
          wgmma(sums + mma * SUMS, Staged<S>::descriptor(stage.tile<S>(mma), row, k(i / MMAS)), y, true);
        }
      }
      commit_wgmmas();
      wait_for_wgmmas<1>();
      if (round == 0 && step > 0) previous.release();
    }
    previous = stage;
    stage.advance();
    store.send_held();
  }
  if (is_last) store.pass_turn(stage);
  wait_for_wgmmas<0>();
  if (steps > 0) previous.release();
#pragma unroll
  for (int mma = 0; mma < MMAS; ++mma) pin(sums + mma * SUMS);
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    GEMMJIT_KERNEL(const __grid_constant__ Arguments args GEMMJIT_MAP_PARAMETERS) {
  const auto multiply = [](Sums& sums, Stage& stage, const Consumer& consumer, const Work& work, TileStore& store) {
    u32 left = work.steps.end - work.steps.begin;
    add_in_chains(sums, left, [&](u32 steps) {
      left -= steps;
      multiply_chain<X>(sums, stage, consumer.first_x(0), steps, left == 0, store);
    });
  };
  run_block(args, {GEMMJIT_MAPS}, multiply);
}

}  // namespace gemmjit::kernel
