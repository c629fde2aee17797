// f32 and c32 GEMM on Hopper's tensor cores, from three bf16 terms for each number.
// Loads: one warpgroup brings f32 tiles into a pipeline of stages. Another splits Y there, in place, and leaves it
// K-major.
// Multiplies: one or two warpgroups, which split their rows of X in registers. Tensor cores truncate their running sum,
// so it starts afresh with each stage and is then added into ordinary registers.
// Stores: the same warpgroups.
#pragma once

#include "nvidia/multiply/chains.cuh"
#include "nvidia/multiply/slab_terms.cuh"
#include "nvidia/multiply/warpgroup_mma.cuh"
#include "nvidia/persistent.cuh"

namespace gemmjit::kernel {

constexpr int SLICES = 2;  // instructions along the K of a stage
using Term = Swizzled<2, 32, Y::TILE>;

// Splits eight numbers of a row, of which value(t, e) are the pair for lane t.
template <class Value>
GEMMJIT_INLINE void store_terms(u32 tile, Value value, u32 row, int further, u32 k) {
  Packet<u32, 4> terms[TERMS];
#pragma unroll
  for (int t = 0; t < 4; ++t)
    split_pair(value(t, 0), value(t, 1), terms[0].at[t], terms[1].at[t], terms[TERMS - 1].at[t]);
#pragma unroll
  for (int term = 0; term < TERMS; ++term)
    store_shared(Term::at(tile, k, row, 0, term * Y::TILE + further), terms[term]);
}

// Each warp takes eight k, and each lane every 32nd row.
GEMMJIT_INLINE void convert_y(u32 tile) {
  using Layout = Staged<Y>::Layout;
  constexpr int ROWS = ceil_div(Y::TILE, 32);
  const u32 lane = threadIdx.x % 32;
  const u32 k = threadIdx.x / 32 % 4 * 8;
  Packet<f32, 4> raw[ROWS][2];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (r * 32 + lane >= Y::TILE) break;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if constexpr (!Y::K_MAJOR) {
        raw[r][i / 4].at[i % 4] = load_shared<f32>(Layout::on_line(tile + k * Layout::SPAN, lane, i, r * 32));
      } else if (i % 4 == 0) {
        raw[r][i / 4] = load_shared<Packet<f32, 4>>(Layout::at(tile, k, lane, i, r * 32));
      }
    }
  }
  sync_threads(CONVERTER_BARRIER, WARPGROUP);
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (r * 32 + lane >= Y::TILE) break;
    const auto value = [&](int t, int e) { return raw[r][k_in_pair(t, e) / 4].at[k_in_pair(t, e) % 4]; };
    store_terms(tile, value, lane, r * 32, k);
  }
}

// Here the even and the odd warps each take eight k, and a lane every 64th row.
GEMMJIT_INLINE void convert_complex_y(u32 tile) {
  constexpr int ROWS = ceil_div(Y::TILE, 64);
  const u32 row = threadIdx.x / 64 % 2 * 32 + threadIdx.x % 32;
  const u32 half = threadIdx.x / 32 % 2;
  Packet<c32, 2> raw[ROWS][4];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (r * 64 + row >= Y::TILE) break;
#pragma unroll
    for (int t = 0; t < 4; ++t) raw[r][t] = load_two<Y, c32>(tile, row, r * 64, k_of_pair(t, half));
  }
  sync_threads(CONVERTER_BARRIER, WARPGROUP);
#pragma unroll
  for (int i = 0; i < 2 * ROWS; ++i) {
    if (i / 2 * 64 + row >= Y::TILE) break;
    const auto value = [&](int t, int e) { return part_of(raw[i / 2][t].at[e], i % 2); };
    store_terms(tile, value, row, i / 2 * 64, half * 8 + i % 2 * 16);
  }
}

GEMMJIT_INLINE void run_converter(const Arguments& args) {
  shrink_registers<CONVERTER_REGISTERS>();
  Stage stage;
  const Gemm gemm(args, WAIT);
  for_each_work<Walk::ahead, u32>(gemm, [&](const Work& work) {
#pragma unroll 1
    for (u32 step = work.steps.begin; step < work.steps.end; ++step, stage.advance()) {
      wait_barrier(stage.loaded(), stage.phase);
#pragma unroll 1
      for (int piece = 0; piece < Y::COUNT; ++piece)
        IS_COMPLEX ? convert_complex_y(stage.tile<Y>(piece)) : convert_y(stage.tile<Y>(piece));
      fence_async();
      arrive(stage.converted());
    }
    StagedInputs::pass_on(gemm, stage);
  });
}

// Complex sums take two rounds on the same fragments. The imaginary parts come first, and cross the slices. Then X's
// imaginary parts change their sign, for the real ones.
GEMMJIT_INLINE void multiply_chain(Sums& sums, Stage& stage, u32 first_x, u32 steps) {
  constexpr int ROUNDS = SLABS * PIECES * PARTS_OF<Acc>;
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step, stage.advance()) {
    wait_barrier(stage.loaded(), stage.phase);
    u32 x[TERMS][SLICES][4];
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
      const int mma = round / PARTS_OF<Acc>;
      const int crosses = IS_COMPLEX && round % 2 == 0 ? 1 : 0;
      if (X::IS_A || mma % PIECES == 0) {
        if (round % PARTS_OF<Acc> == 0) {
          load_terms<X>(x, stage.tile<X>(mma), first_x, mma / PIECES);
        } else {
#pragma unroll
          for (int i = 0; i < TERMS * 4; ++i) x[i / 4][1][i % 4] = negated(x[i / 4][1][i % 4]);
        }
#pragma unroll
        for (int i = 0; i < TERMS * SLICES; ++i) pin_fragment(x[i / SLICES][i % SLICES]);
      }
      if (round == 0) wait_barrier(stage.converted(), stage.phase);
      f32 part[SUMS];
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < PRODUCTS * SLICES; ++i) {
        const int slice = i % SLICES ^ crosses * SWAP;
        const u64 y = Term::descriptor(stage.tile<Y>(mma), (slice ^ crosses) * 16, y_term(i / SLICES) * Y::TILE);
        wgmma(part, x[x_term(i / SLICES)][slice], y, i > 0);
      }
      commit_wgmmas();
      wait_for_wgmmas<0>();
      pin(part);
      if (round == ROUNDS - 1) stage.release_after_reads();
#pragma unroll
      for (int i = 0; i < SUMS; ++i) part_of(sums[mma * SUMS + i], crosses) += part[i];
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    GEMMJIT_KERNEL(const __grid_constant__ Arguments args GEMMJIT_MAP_PARAMETERS) {
  const auto multiply = [](Sums& sums, Stage& stage, const Consumer& consumer, const Work& work, TileStore&) {
    add_in_chains(sums, work.steps.end - work.steps.begin,
                  [&](u32 steps) { multiply_chain(sums, stage, consumer.first_x(0), steps); });
    complete_terms<CONSUMER_REGISTERS>(sums, consumer, work);
  };
  run_block(args, {GEMMJIT_MAPS}, multiply, [&] { run_converter(args); });
}

}  // namespace gemmjit::kernel
