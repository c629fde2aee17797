// 16-bit, 8-bit and 4-bit GEMM on Hopper's tensor cores, in persistent blocks.
// Loads: one warpgroup, by TMA, or by cp.async where rows are not 16-byte aligned, into a pipeline of stages.
// Multiplies: one to three warpgroups, each on its own rows of X or of Y. An X narrower than Y is widened in registers.
// Stores: the same warpgroups, while the loader runs ahead into the next tile.
#pragma once

#include "nvidia/multiply/few_tokens.cuh"
#include "nvidia/multiply/promote.cuh"
#include "nvidia/multiply/warpgroup_mma.cuh"
#include "nvidia/persistent.cuh"

namespace gemmjit::kernel {

constexpr int DEPTH = 32 / Y::BYTES;  // of one instruction
constexpr int SLICES = TILE_K / DEPTH;
constexpr bool WIDENS = X::FOUR_BIT || X::BYTES < Y::BYTES;
// The fp8 instruction keeps only about 14 bits of its running sum, so each stage's is added into ordinary registers,
// times its block scales.
constexpr bool PROMOTES = EIGHT_BIT && !same<TypeA, i8>;
constexpr bool IS_SCALED = IS_QUANTISED<operand::a> || IS_QUANTISED<operand::b>;

// The instructions for each slice. One takes both pieces of Y if they lie as one tile would.
constexpr int SEPARATE_PIECES = JOINS_PIECES ? 1 : PIECES;
constexpr int MMAS = SLABS * SEPARATE_PIECES;
constexpr int MMA_SUMS = SUMS * PIECES / SEPARATE_PIECES;

GEMMJIT_INLINE u32 x_row(u32 first_x, int mma) { return first_x + mma / SEPARATE_PIECES * 64; }

GEMMJIT_INLINE u64 x_slice(const Stage& stage, u32 first_x, int mma, int slice) {
  return Staged<X>::descriptor(stage.tile<X>(mma % SEPARATE_PIECES), x_row(first_x, mma), slice * DEPTH);
}

GEMMJIT_INLINE u64 y_slice(const Stage& stage, int mma, int slice, u32 first_y = 0) {
  return Staged<Y>::descriptor(stage.tile<Y>(mma % SEPARATE_PIECES), first_y, slice * DEPTH);
}

GEMMJIT_INLINE void await(const Stage& stage) {
  wait_barrier(stage.loaded(), stage.phase);
  if constexpr (!ALL_BY_TMA) fence_async();
}

// Returns at once, for a stage that has been awaited. But it is a loop, so ptxas leaves what comes before it there, and
// does not move that to where the tensor cores would be waiting.
GEMMJIT_INLINE void end_block(const Stage& stage) { wait_barrier(stage.loaded(), stage.phase); }

// Whether a tile's first instructions leave its sums unread, so that the tensor cores need not wait for those to be
// cleared. It would spill registers in ping-pong, in the largest tiles and in those that narrow themselves.
constexpr bool STARTS_AFRESH = !PROMOTES && !WIDENS && TEAMS == 1 && MMAS * MMA_SUMS <= 192 && GRAIN == TILE_N;

// Keeps one stage's instructions in flight while it issues the next one's.
template <int GRAINS, class Sum>
GEMMJIT_INLINE void multiply_plain(Sum* sums, Stage& stage, const Consumer& consumer, u32 steps, TileStore& store) {
  Stage previous = stage;
  const auto multiply_step = [&](u32 step, bool accumulates) {
    await(stage);
    begin_wgmmas();
#pragma unroll
    for (int i = 0; i < SLICES * MMAS; ++i) {
      const int mma = i % MMAS;
      wgmma<GRAINS>(sums + mma * MMA_SUMS, x_slice(stage, consumer.first_x(0), mma, i / MMAS),
                    y_slice(stage, mma, i / MMAS, consumer.first_y()), accumulates || i >= MMAS);
    }
    commit_wgmmas();
    wait_for_wgmmas<1>();
    if (step > 0) previous.release();
    previous = stage;
    stage.advance(WAVES_K);
    store.send_held();
  };
  if constexpr (STARTS_AFRESH) multiply_step(0, false);
#pragma unroll 1
  for (u32 step = STARTS_AFRESH ? 1 : 0; step < steps; ++step) multiply_step(step, true);
  store.pass_turn(stage);
  wait_for_wgmmas<0>();
  if (steps > 0) previous.release();
}

// The scales are read first, before the instructions take all of shared memory's time. Both halves of a stage are in
// flight together.
template <class S, int GRAINS>
GEMMJIT_INLINE void multiply_promoted(Sums& sums, Stage& stage, const Consumer& consumer, const Work& work,
                                      TileStore& store) {
  const u32 first_x = consumer.first_x(0);
  Acc parts[HALVES][MMA_SUMS];
#pragma unroll 1
  for (u32 step = work.steps.begin; step < work.steps.end; step += WAVES_K, stage.advance(WAVES_K)) {
    await(stage);
#pragma unroll
    for (int mma = 0; mma < MMAS; ++mma) {
#pragma unroll
      for (auto& part : parts) pin(part);
      const Promotion<S, MMA_SUMS, MMA_SUMS * GRAINS * GRAIN / TILE_N> promotion(consumer, stage, mma * MMA_SUMS);
      begin_wgmmas();
#pragma unroll
      for (int slice = 0; slice < SLICES; ++slice) {
        wgmma<GRAINS>(parts[slice / 4], x_slice(stage, first_x, mma, slice), y_slice(stage, mma, slice), slice % 4 > 0);
        if (slice % 4 == 3) commit_wgmmas();
      }
      if (mma == 0) store.send_held();
      if constexpr (HALVES == 2) {
        wait_for_wgmmas<1>();
        pin(parts[0]);
        promotion.add(sums, 0, parts[0]);
        pin(sums + mma * MMA_SUMS);
        end_block(stage);
      }
      wait_for_wgmmas<0>();
      pin(parts[HALVES - 1]);
      if (mma == MMAS - 1) IS_SCALED ? stage.release_after_reads() : stage.release();
      if (HALVES == 1 || !ragged<K, TILE_K> ||
          step * TILE_K + 128 < consumer.gemm.k)  // zeros could meet an infinite scale
        promotion.add(sums, HALVES - 1, parts[HALVES - 1]);
    }
  }
  store.pass_turn(stage);
}

// A step is taken in rounds, and one round's fragments are widened while the instructions of the one before run.
template <class S, int GRAINS>
GEMMJIT_INLINE void multiply_widened(Sums& sums, Stage& stage, const Consumer& consumer, const Work& work,
                                     TileStore& store) {
  constexpr int FRAGMENTS = SLABS * S::COUNT;  // the pieces of A share B's
  constexpr int IN_ROUND = TILE_K % 128 == 0 && FRAGMENTS == 1 && Y::TILE <= 64 ? 4 : 2;
  const Gemm& gemm = consumer.gemm;
  Widener<S> wideners[FRAGMENTS];
#pragma unroll
  for (int i = 0; i < FRAGMENTS; ++i) wideners[i].start(gemm, work, i % S::COUNT, consumer.first_x(i / S::COUNT));
  u32 x[2][FRAGMENTS][IN_ROUND][4];
#pragma unroll 1
  for (u32 step = work.steps.begin; step < work.steps.end; step += WAVES_K, stage.advance(WAVES_K)) {
    await(stage);
    // Not before that, whose fence would wait for the loads that this starts.
#pragma unroll
    for (auto& widener : wideners) widener.turn(gemm, work, step);
#pragma unroll
    for (int first = 0; first < SLICES; first += IN_ROUND) {
      auto& fragments = x[first / IN_ROUND % 2];
#pragma unroll
      for (int i = 0; i < FRAGMENTS * IN_ROUND / 2; ++i) {
        const int slice = i / FRAGMENTS * 2;
        wideners[i % FRAGMENTS].widen_32(fragments[i % FRAGMENTS] + slice, gemm, work, stage.tile<S>(i), step,
                                         (first + slice) * DEPTH);
      }
#pragma unroll
      for (int i = 0; i < IN_ROUND * FRAGMENTS; ++i) pin_fragment(fragments[i % FRAGMENTS][i / FRAGMENTS]);
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < IN_ROUND * MMAS; ++i) {
        const int mma = i % MMAS;
        wgmma<GRAINS>(sums + mma * MMA_SUMS, fragments[mma * FRAGMENTS / MMAS][i / MMAS],
                      y_slice(stage, mma, first + i / MMAS), true);
      }
      commit_wgmmas();
      if (first + IN_ROUND < SLICES) wait_for_wgmmas<1>();
    }
    store.send_held();
    wait_for_wgmmas<0>();  // if any were in flight as the loop turns, ptxas would run all of them one by one
    stage.release_after_reads();
  }
  store.pass_turn(stage);
}

template <class S, int GRAINS>
GEMMJIT_INLINE void multiply_few(Sums& sums, Stage& stage, const Consumer& consumer, const Work& work,
                                 TileStore& store) {
  FewTokens<S> few(consumer, work);
  const u32 lane = kept_lane();
  Stage previous = stage;
#pragma unroll 1
  for (u32 step = work.steps.begin; step < work.steps.end; step += WAVES_K, stage.advance(WAVES_K)) {
    // A signal can overtake loads that are still queued. Once the loop has turned, all have been used.
    __syncwarp();
    previous.release(step != work.steps.begin ? lane : 32);
    previous = stage;
    few.turn(step);
    wait_barrier(stage.loaded(), stage.phase);
    few.template multiply<GRAINS * GRAIN / 8>(sums, stage, step);
  }
  if constexpr (!SUMS_MEET) fence_async();
  previous.release_after_reads();
  store.pass_turn(stage);
}

template <class Sum>
GEMMJIT_INLINE void pin_all(Sum* sums) {
#pragma unroll
  for (int mma = 0; mma < MMAS; ++mma) pin(sums + mma * MMA_SUMS);
}

template <int GRAINS>
GEMMJIT_INLINE void multiply_tile(Sums& sums, Stage& stage, const Consumer& consumer, const Work& work,
                                  TileStore& store) {
  const u32 steps = ceil_div(work.steps.end - work.steps.begin, WAVES_K);
  if ((IS_SCALED || STARTS_AFRESH) && steps == 0) {
    // Zeros that the compiler cannot see through. It would write plain ones before this branch, for every tile.
#pragma unroll
    for (Acc& sum : sums) sum = bit_cast<Acc>(STARTS_AFRESH ? here(0U) : 0);
    return store.pass_turn(stage);
  }
  if constexpr (PROMOTES) {
    multiply_promoted<X, GRAINS>(sums, stage, consumer, work, store);
  } else if constexpr (MMA_M != 0) {
    multiply_few<X, GRAINS>(sums, stage, consumer, work, store);
  } else if constexpr (same<TypeA, i8> && !same<Acc, i32>) {
    i32 exact[MMAS * MMA_SUMS] = {};
    pin_all(exact);
    multiply_plain<GRAINS>(exact, stage, consumer, steps, store);
    pin_all(exact);
#pragma unroll
    for (int i = 0; i < MMAS * MMA_SUMS; ++i) sums[i] = static_cast<Acc>(exact[i]);
  } else {
    pin_all(sums);
    if constexpr (WIDENS) multiply_widened<X, GRAINS>(sums, stage, consumer, work, store);
    if constexpr (!WIDENS) multiply_plain<GRAINS>(sums, stage, consumer, steps, store);
    pin_all(sums);
  }
  make_up_shortfall(sums);
}

struct Multiply {
  Sums& sums;
  Stage& stage;
  const Consumer& consumer;
  const Work& work;
  TileStore& store;

  // Picks the code for so many grains. All threads of the warpgroup have the same count.
  template <int LEAST = 1, int MOST = TILE_N / GRAIN>
  GEMMJIT_INLINE void with([[maybe_unused]] u32 grains) const {
    if constexpr (LEAST == MOST) {
      multiply_tile<LEAST>(sums, stage, consumer, work, store);
    } else if (grains <= (LEAST + MOST) / 2) {
      with<LEAST, (LEAST + MOST) / 2>(grains);
    } else {
      with<(LEAST + MOST) / 2 + 1, MOST>(grains);
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    GEMMJIT_KERNEL(const __grid_constant__ Arguments args GEMMJIT_MAP_PARAMETERS) {
  run_block(args, {GEMMJIT_MAPS},
            [](Sums& sums, Stage& stage, const Consumer& consumer, const Work& work, TileStore& store) {
              Multiply{sums, stage, consumer, work, store}.with(grains_of(consumer.gemm, work));
            });
}

}  // namespace gemmjit::kernel
