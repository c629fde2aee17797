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

// From a tile's first 128 bytes of k to its next.
template <class S>
constexpr u32 LINE_APART = S::K_MAJOR ? Staged<S>::Layout::PANEL_BYTES : 128 / S::BYTES* Staged<S>::Layout::SPAN;

GEMMJIT_INLINE f64& part_of(f64& sum, int /*part*/) { return sum; }
GEMMJIT_INLINE f64& part_of(c64& sum, int part) { return part == 0 ? sum.re : sum.im; }

// The pairs of k that a lane gives to one instruction. Taller tiles and a third consumer leave no registers for a
// second, and c64 gains nothing.
constexpr int K_PAIRS = same<Acc, f64> && TILE_K == 32 && SLABS == 2 && CONSUMERS < 3 ? 2 : 1;

// X's registers for one pair of k.
template <class T>
using Slabs = f64[SLABS * PARTS_OF<T>][4];

template <class T>
GEMMJIT_INLINE void mma_on_part(T* sums, int i, const Slabs<T>* x, const Packet<f64, 2>* y) {
  const int part = i % PARTS_OF<T>;
  f64 own[4] = {part_of(sums[0], part), part_of(sums[1], part), part_of(sums[2], part), part_of(sums[3], part)};
  K_PAIRS == 1 ? mma<f64>(own, x[0][i], y[0].at) : mma_deep(own, x[0][i], x[1][i], y[0].at, y[1].at);
#pragma unroll
  for (int j = 0; j < 4; ++j) part_of(sums[j], part) = own[j];
}

// A product of c64 is a real one with twice the k. An element of Y is then a lane's two k as it lies, and X is taken
// as (re, -im) for the real parts and (im, re) for the imaginary ones. Each is loaded for itself: ptxas would move a
// value that serves twice back and forth for every instruction.
template <class S>
GEMMJIT_INLINE void load_as_real(f64 (*x)[4], u32 tile, u32 consumer, u32 k, int of_pair) {
  constexpr bool CONJUGATED = S::IS_A ? CONJ_A : CONJ_B;
#pragma unroll
  for (int i = 0; i < 8 * SLABS; ++i) {
    const u32 at = element_at<S>(tile, x_origin(consumer) + lane_x(i % 2), i / 8 * 64, k, of_pair);
    const int which = i / 2 % 4;
    const u64 sign = which == (CONJUGATED ? 2 : 1) ? u64{1} << 63 : 0;
    x[i / 4][i % 4] = bit_cast<f64>(bit_cast<u64>(load_apart(at + (which % 3 == 0 ? 0 : 8))) ^ sign);
  }
}

// The two warps of a scheduler keep in step, so the tensor cores would idle while both wait for a stage's first loads.
// So a stage is taken in parts of eight rows of Y, and fetched some parts ahead, even from the next stage.
template <class T>
GEMMJIT_INLINE void multiply_ahead(Sums& sums, Stage& stage, u32 consumer, u32 steps) {
  constexpr int IN_ROUND = WIDE / 8;
  constexpr int ROUNDS = TILE_K * PARTS_OF<T> / (8 * K_PAIRS) * PIECES;
  constexpr int PARTS = ROUNDS * IN_ROUND;
  constexpr int AHEAD = lesser(IN_ROUND, SLABS > 2 || IS_COMPLEX ? 2 : 3 / K_PAIRS);
  Slabs<T> x[ROUNDS][K_PAIRS];  // of which only the parts in flight take registers
  Packet<f64, 2> y[PARTS][K_PAIRS];
  const auto fetch = [&](int part) {
    const int round = part / IN_ROUND;
    const u32 row = y_origin(consumer) + threadIdx.x % 32 / 4;
#pragma unroll
    for (int i = 0; i < K_PAIRS; ++i) {
      const int in_stage = round / PIECES * K_PAIRS + i;
      const int pair = in_stage % 2;
      const u32 of_x = stage.tile<X>(round) + in_stage / 2 * LINE_APART<X>;
      const u32 of_y = stage.tile<Y>(round) + in_stage / 2 * LINE_APART<Y>;
      const u32 k = k_of_pair(threadIdx.x % 4, pair);
      if constexpr (PARTS_OF<T> == 2) {
        if (part % IN_ROUND == 0) load_as_real<X>(x[round][i], of_x, consumer, k, pair);
        y[part][i] = bit_cast<Packet<f64, 2>>(
            conjugated<Y::Operand>(load_shared<T>(element_at<Y>(of_y, row, part % IN_ROUND * 8, k, pair))));
      } else {
        if (part % IN_ROUND == 0) load_slabs(x[round][i], of_x, consumer, k);
        y[part][i] = load_two<Y, T>(of_y, row, part % IN_ROUND * 8, k);
      }
    }
  };
  if (steps == 0) return;
  wait_barrier(stage.loaded(), stage.phase);
#pragma unroll
  for (int part = 0; part < AHEAD; ++part) fetch(part);
  Stage previous = stage;
#pragma unroll 1
  do {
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
      for (int i = 0; i < SLABS * PARTS_OF<T>; ++i) {
        const int round = part / IN_ROUND;
        T* const four = &sums[sums_of(i / PARTS_OF<T>, round % PIECES) + part % IN_ROUND * 4];
        mma_on_part<T>(four, i, x[round], y[part]);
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
    if constexpr (same<Real<Acc>, f64>) {
      multiply_ahead<Acc>(sums, stage, consumer.index, work.steps.end - work.steps.begin);
    } else {
      multiply_tile<Acc>(sums, stage, consumer.index, work.steps, static_cast<u32>(consumer.gemm.k));
    }
  });
}

}  // namespace gemmjit::kernel
