// f32 by plain FMA, and f64 on the tensor cores, which round as FMA does, in persistent blocks.
// Loads: one warpgroup, into a ring of stages.
// Multiplies: one or two warpgroups, from registers. Their sums lie as wgmma's would, so they are stored alike.
#pragma once

#include "nvidia/tile_store.cuh"
#include "nvidia/warp_mma.cuh"

namespace gemmjit::kernel {

// Swizzled::at needs each consumer's rows of Y to start on a panel, or to lie within one.
static_assert(Y::K_MAJOR || Y::WAVES == 1 || WIDE % Staged<Y>::Layout::WIDTH == 0 ||
              Staged<Y>::Layout::WIDTH % WIDE == 0);

// Four k, from `eight` + k, of two of a lane's rows: `further` + `first` and `further` + `second`, from `origin`.
template <class S, class T>
GEMMJIT_INLINE void load_rows(T (&values)[2][4], u32 tile, u32 origin, u32 first, u32 second, int further, u32 eight,
                              int k) {
  using Layout = typename Staged<S>::Layout;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (!S::K_MAJOR) {
      const auto two =
          load_shared<Packet<Acc, 2>>(Layout::on_line(tile + eight * Layout::SPAN, origin + first, k + i, further));
      values[0][i] = two.at[0];
      values[1][i] = two.at[1];
    } else if (i < 2) {
      const auto four = load_shared<Packet<f32, 4>>(
          Layout::at(tile, 0, origin + (i == 0 ? first : second), (eight + k) % Layout::WIDTH, further));
#pragma unroll
      for (int j = 0; j < 4; ++j) values[i][j] = four.at[j];
    }
  }
}

template <class T>
GEMMJIT_INLINE void multiply_by_fma(Sums& sums, u32 tile, u32 consumer, u32 eight) {
#pragma unroll
  for (int k = 0; k < 8; k += 4) {
    T x[BLOCKS][2][4];
#pragma unroll
    for (int block = 0; block < BLOCKS; ++block)
      load_rows<X>(x[block], tile, x_origin(consumer), lane_x(0), lane_x(1), block * 64, eight, k);
#pragma unroll
    for (int j = 0; j < WIDE / 8; ++j) {
      T y[2][4];
      load_rows<Y>(y, tile + Y_OFFSET, y_origin(consumer), lane_y(0), lane_y(1), j * 8, eight, k);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int at = 0; at < 4 * BLOCKS; ++at) {
          const int e = at / (2 * BLOCKS);
          const int row = e == 0 ? at : 4 * BLOCKS - 1 - at;  // there and back, so that each FMA reuses an operand
          Acc& sum = sums[row / 2][4 * j + row % 2 * 2 + e];
          sum = multiply_add(x[row / 2][row % 2][i], y[e][i], sum);
        }
      }
    }
  }
}

// Lane t takes k = 2t and 2t + 1 of the eight, where the instruction says t and t + 4: any order does if X and Y agree.
template <class S>
GEMMJIT_INLINE Packet<Acc, 2> load_two(u32 tile, u32 row, int further, u32 eight) {
  using Layout = typename Staged<S>::Layout;
  const u32 k = threadIdx.x % 4 * 2;
  if constexpr (S::K_MAJOR) return load_shared<Packet<Acc, 2>>(Layout::at(tile, k, row, eight, further));
  return {load_shared<Acc>(Layout::at(tile, row, k, further, eight)),
          load_shared<Acc>(Layout::at(tile, row, k + 1, further, eight))};
}

template <class T>
GEMMJIT_INLINE void multiply_by_mma(Sums& sums, u32 tile, u32 consumer, u32 eight) {
  T x[BLOCKS][4];
#pragma unroll
  for (int i = 0; i < 2 * BLOCKS; ++i) {
    const Packet<Acc, 2> two = load_two<X>(tile, x_origin(consumer) + lane_x(i % 2), i / 2 * 64, eight);
    x[i / 2][i % 2] = two.at[0];
    x[i / 2][i % 2 + 2] = two.at[1];
  }
#pragma unroll
  for (int j = 0; j < WIDE / 8; ++j) {
    const Packet<Acc, 2> y = load_two<Y>(tile + Y_OFFSET, y_origin(consumer) + threadIdx.x % 32 / 4, j * 8, eight);
#pragma unroll
    for (int block = 0; block < BLOCKS; ++block) mma<T>(&sums[block][4 * j], x[block], y.at);
  }
}

template <class T>
GEMMJIT_INLINE void multiply_tile(Sums& sums, Stage& stage, u32 consumer, u32 steps) {
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step, stage.advance()) {
    wait_barrier(stage.loaded(), stage.phase);
#pragma unroll(same <T, f64> ? 2 : 1)
    for (u32 eight = 0; eight < TILE_K; eight += 8) {
      if constexpr (same<T, f64>) {
        multiply_by_mma<T>(sums, stage.address(), consumer, eight);
      } else {
        multiply_by_fma<T>(sums, stage.address(), consumer, eight);
      }
    }
    fence_async();  // or TMA could overwrite the stage while loads from it are still queued
    __syncwarp();
    release_after_reads(stage);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    GEMMJIT_KERNEL(const __grid_constant__ Arguments args GEMMJIT_MAP_PARAMETERS) {
  const Maps maps{GEMMJIT_MAPS};
  set_up_ring(maps);
  const u32 warpgroup = uniform(threadIdx.x / WARPGROUP);
  if (warpgroup == CONSUMERS) {
    run_loader(args, maps);
  } else {
    run_consumer(args, maps, warpgroup, [&](Sums& sums, Stage& stage, u32 steps, TileStore&) {
      multiply_tile<Acc>(sums, stage, warpgroup, steps);
    });
  }
}

}  // namespace gemmjit::kernel
