// Small and skinny GEMM on the tensor cores, for any type and alignment, with the shortest path from launch to result.
// Loads and multiplies: every warp, from global memory straight into mma.sync fragments. Warps may divide K among them.
// Stores: every thread, after the sums have met in shared memory.
#pragma once

#include "nvidia/load/codes.cuh"
#include "nvidia/load/prefetch.cuh"
#include "nvidia/multiply/terms.cuh"
#include "nvidia/store/shared_sums.cuh"

namespace gemmjit::kernel {

constexpr int THREADS = 32 * WAVES_M * WAVES_N * WAVES_K;
constexpr int DEPTH = TILE_K / 4;  // of a lane

template <class S>
constexpr int LANE_ROWS = S::TILE / S::WAVES / 8;
template <class S>
constexpr int ROW_RUN = S::K_MAJOR ? 1 : lesser(LANE_ROWS<S>, 16 / S::BYTES * ROWS_IN_ELEMENT<typename S::Operand>);
constexpr int K_RUN = lesser<int>(DEPTH, !X::FOUR_BIT ? 16 / greater(sizeof(TypeA), sizeof(TypeB))
                                         : X::K_MAJOR ? 32
                                                      : 8);
template <class S>
using Part = Choose<S::FOUR_BIT, Codes<S, LANE_ROWS<S>, ROW_RUN<S>, DEPTH, K_RUN>,
                    Fragment<S, LANE_ROWS<S>, 8, ROW_RUN<S>, DEPTH, 4, K_RUN>>;

// What the instruction multiplies: f32 as bf16 terms, fp8 as f16, and 4-bit weights as the other operand.
using Input = Choose<IN_TERMS, bf16,
                     Choose<X::FOUR_BIT, TypeB, Choose<sizeof(TypeA) == 1 && !same<TypeA, i8>, f16, Real<TypeA>>>>;
using Register = InParts<Choose<same<Input, f64>, f64, u32>>;
constexpr int PER_REGISTER = sizeof(Register) / PARTS_OF<Acc> / sizeof(Input);
constexpr int SLICES = DEPTH / (2 * PER_REGISTER);
constexpr int COPIES = IN_TERMS ? TERMS : 1;
constexpr int MMAS_X = LANE_ROWS<X> / 2;
constexpr int MMAS_Y = LANE_ROWS<Y>;
using Sums = Acc[MMAS_X * MMAS_Y * 4];

// The registers of ROWS rows (two of X, or one of Y), from row r of the lane.
template <int ROWS, class P>
GEMMJIT_INLINE void arrange(Register (&out)[COPIES][SLICES][2 * ROWS], const P& part, int r) {
  using Type = typename P::Type;
#pragma unroll
  for (int at = 0; at < SLICES * 2 * ROWS; ++at) {
    const int slice = at / (2 * ROWS);
    const int index = at % (2 * ROWS);
    const int row = r + at % ROWS;
    const int i = at / ROWS * PER_REGISTER;
    if constexpr (same<Real<Type>, f32>) {
      split_pair(part.element(row, i), part.element(row, i + 1), out[0][slice][index], out[COPIES / 2][slice][index],
                 out[COPIES - 1][slice][index]);
    } else if constexpr (same<Real<Type>, f64>) {
      out[0][slice][index] = part.element(row, i);
    } else if constexpr (same<Type, i8>) {
      out[0][slice][index] = part.four(row, i);
    } else if constexpr (sizeof(Type) == 1) {
      out[0][slice][index] = widen_pair<Type>(part.two(row, i));
    } else {
      out[0][slice][index] = part.two(row, i);
    }
  }
}

GEMMJIT_INLINE void multiply_step(Sums& sums, const Part<X>& part_x, const Part<Y>& part_y) {
  Register y[MMAS_Y][COPIES][SLICES][2];
#pragma unroll
  for (int by = 0; by < MMAS_Y; ++by) arrange<1>(y[by], part_y, by);
#pragma unroll
  for (int bx = 0; bx < MMAS_X; ++bx) {
    Register x[COPIES][SLICES][4];
    arrange<2>(x, part_x, 2 * bx);
#pragma unroll
    for (int by = 0; by < MMAS_Y; ++by) {
      if constexpr (IN_TERMS) {
        Acc part[4] = {};  // tensor cores truncate their running sum, so it starts afresh with each step
#pragma unroll
        for (int i = 0; i < PRODUCTS * SLICES; ++i) {
          mma<Input>(part, x[x_term(i / SLICES) % COPIES][i % SLICES], y[by][y_term(i / SLICES) % COPIES][i % SLICES]);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[(bx * MMAS_Y + by) * 4 + i] += part[i];
      } else {
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice)
          mma<Input>(&sums[(bx * MMAS_Y + by) * 4], x[0][slice], y[by][0][slice]);
      }
    }
  }
}

// Writes a warp's sums to its layer in shared memory, as widely as a lane holds neighbours down a column of D.
GEMMJIT_INLINE void share_sums(const Sums& sums, u32 first_x, u32 first_y, int piece, u32 layer) {
  constexpr int WIDTH = lesser(ROW_RUN<SideA>, RUN);
  const u32 own_x = first_x + Part<X>::row(0, threadIdx.x % 32 / 4);
  const u32 own_y = first_y + Part<Y>::row(0, threadIdx.x % 4 * 2);
  const u32 own = whole(SWAP ? sums_at(own_y, own_x, piece, layer) : sums_at(own_x, own_y, piece, layer));
#pragma unroll
  for (int rx = 0; rx < LANE_ROWS<X>; rx += SWAP ? 1 : WIDTH) {
#pragma unroll
    for (int ry = 0; ry < LANE_ROWS<Y>; ry += SWAP ? WIDTH : 1) {
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        Packet<Acc, WIDTH> run;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
          const int r = SWAP ? rx : rx + i;
          run.at[i] = sums[(r / 2 * MMAS_Y + (SWAP ? ry + i : ry)) * 4 + r % 2 * 2 + e];
        }
        const u32 x = Part<X>::row(rx, 0);
        const u32 y = Part<Y>::row(ry, e);
        store_shared(own + (SWAP ? sums_offset(y, x) : sums_offset(x, y)), run);
      }
    }
  }
}

struct WarpRows {
  u32 first_x, first_y;

  GEMMJIT_INLINE u32 x(int r, u32 g) const { return first_x + Part<X>::row(r, g); }
  GEMMJIT_INLINE u32 y(int j, u32 g) const { return first_y + Part<Y>::row(j, g); }
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) GEMMJIT_KERNEL(const __grid_constant__ Arguments args) {
  const u32 warp = uniform(threadIdx.x / 32);
  const u32 layer = warp % WAVES_K;
  const u32 first_x = warp / WAVES_K % X::WAVES * (X::TILE / X::WAVES);
  const u32 first_y = warp / WAVES_K / X::WAVES % Y::WAVES * (Y::TILE / Y::WAVES);
  const u32 lane_k = Part<X>::depth(0, threadIdx.x % 4);
  prefetch_first_steps<STAGES * WAVES_K, 160, THREADS>(args);
  open_inbox();
  const Gemm gemm(args);
  for_each_work<Walk::once, u32>(gemm, [&](Work work) {
    const WarpRows rows{X::first_row(work) + first_x, Y::first_row(work) + first_y};
    Sums sums[PIECES] = {};
    Part<X> parts_x[STAGES][X::COUNT];
    Part<Y> parts_y[STAGES][Y::COUNT];
    const auto load = [&](int slot, u32 k) {
#pragma unroll
      for (int i = 0; i < X::COUNT; ++i)
        parts_x[slot][i].load(X(gemm, i), rows.x(0, threadIdx.x % 32 / 4), k + lane_k, work.batch);
#pragma unroll
      for (int i = 0; i < Y::COUNT; ++i)
        parts_y[slot][i].load(Y(gemm, i), rows.y(0, threadIdx.x % 32 / 4), k + lane_k, work.batch);
    };
    work.steps.begin += layer;
    walk_k<WAVES_K>(gemm, work.steps, load, [&](int slot) {
#pragma unroll
      for (int i = 0; i < PIECES; ++i) multiply_step(sums[i], parts_x[slot][i % X::COUNT], parts_y[slot][i % Y::COUNT]);
    });
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) {
      using Terms =
          TermSums<MMAS_X, MMAS_Y, 65536 / (THREADS * RESIDENT) - (PIECES - 1) * MMAS_X * MMAS_Y * 4, WarpRows>;
      if constexpr (IN_TERMS) Terms(gemm, work, piece, rows, WAVES_K).complete(sums[piece], MMAS_Y * 4);
      make_up_shortfall(sums[piece]);
      share_sums(sums[piece], first_x, first_y, piece, layer);
    }
    if constexpr (HAS_INBOX) wait_for_cluster();
    deliver_shared_sums<THREADS, WAVES_K>(gemm, work);
  });
}

}  // namespace gemmjit::kernel
