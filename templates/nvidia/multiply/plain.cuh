// A warp multiplies a stage of f32 by plain FMA, or of f64 on the tensor cores, which round as FMA does.
#pragma once

#include "nvidia/multiply/warp_mma.cuh"
#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

// Swizzled::at needs each consumer's rows of Y to start on a panel, or to lie within one.
static_assert(sizeof(TypeB) < 4 || Y::K_MAJOR || Y::WAVES == 1 || WIDE % Staged<Y>::Layout::WIDTH == 0 ||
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
GEMMJIT_INLINE void multiply_by_fma(Sums& sums, const Stage& stage, int piece, u32 consumer, u32 eight) {
#pragma unroll
  for (int k = 0; k < 8; k += 4) {
    T x[SLABS][2][4];
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab)
      load_rows<X>(x[slab], stage.tile<X>(piece), x_origin(consumer), lane_x(0), lane_x(1), slab * 64, eight, k);
#pragma unroll
    for (int j = 0; j < WIDE / 8; ++j) {
      T y[2][4];
      load_rows<Y>(y, stage.tile<Y>(piece), y_origin(consumer), lane_y(0), lane_y(1), j * 8, eight, k);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int at = 0; at < 4 * SLABS; ++at) {
          const int e = at / (2 * SLABS);
          const int row = e == 0 ? at : 4 * SLABS - 1 - at;  // there and back, so that each FMA reuses an operand
          Acc& sum = sums[sums_of(row / 2, piece) + 4 * j + row % 2 * 2 + e];
          sum = multiply_add(x[row / 2][row % 2][i], y[e][i], sum);
        }
      }
    }
  }
}

// The instruction's k are any eight of the stage's sixteen, in any order, if X and Y agree. Lane t takes a pair of
// neighbours, chosen so that neither layout of an operand has bank conflicts.
GEMMJIT_INLINE u32 k_of_pair(u32 t, u32 pair) { return (4 * t + (t & 2)) ^ 2 * pair; }

template <class S>
GEMMJIT_INLINE Packet<Acc, 2> load_two(u32 tile, u32 row, int further, u32 k) {
  using Layout = typename Staged<S>::Layout;
  if constexpr (S::K_MAJOR) return load_shared<Packet<Acc, 2>>(Layout::at(tile, k, row, 0, further));
  return {load_shared<Acc>(Layout::at(tile, row, k, further)), load_shared<Acc>(Layout::at(tile, row, k + 1, further))};
}

template <class T>
GEMMJIT_INLINE void load_slabs(T (&x)[SLABS][4], u32 tile, u32 consumer, u32 k) {
  if constexpr (X::K_MAJOR && same<T, f64> && GEMMJIT_ARCH >= 0x90) {
    // Neighbours along k are not neighbours in the instruction's registers. Loaded as one vector, they would be moved
    // apart again for each instruction. ptxas joins these loads too, but then moves them only once.
#pragma unroll
    for (int i = 0; i < 4 * SLABS; ++i) {
      const u32 pair = Staged<X>::Layout::at(tile, k, x_origin(consumer) + lane_x(0), 0, i / 4 * 64 + i % 2 * 8);
      x[i / 4][i % 4] = load_shared<T>(pair + i / 2 % 2 * sizeof(T));
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < 2 * SLABS; ++i) {
    const u32 row = x_origin(consumer) + lane_x(PAIRED_ROWS ? 0 : i % 2);
    const auto two = PAIRED_ROWS ? load_shared<Packet<T, 2>>(Staged<X>::Layout::at(tile, row, k + i % 2, i / 2 * 64))
                                 : load_two<X>(tile, row, i / 2 * 64, k);
    x[i / 2][PAIRED_ROWS ? i % 2 * 2 : i % 2] = two.at[0];
    x[i / 2][PAIRED_ROWS ? i % 2 * 2 + 1 : i % 2 + 2] = two.at[1];
  }
}

template <class T>
GEMMJIT_INLINE void multiply_by_mma(Sums& sums, const Stage& stage, int piece, u32 consumer, u32 k) {
  T x[SLABS][4];
  load_slabs(x, stage.tile<X>(piece), consumer, k);
#pragma unroll
  for (int j = 0; j < WIDE / 8; ++j) {
    const Packet<Acc, 2> y = load_two<Y>(stage.tile<Y>(piece), y_origin(consumer) + threadIdx.x % 32 / 4, j * 8, k);
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) mma<T>(&sums[sums_of(slab, piece) + 4 * j], x[slab], y.at);
  }
}

// `left` counts the k from this stage's first on.
template <class T>
GEMMJIT_INLINE void multiply_plainly(Sums& sums, const Stage& stage, u32 consumer, u32 left) {
  if constexpr (same<T, f64>) {
#pragma unroll
    for (int i = 0; i < 2 * PIECES; ++i)
      multiply_by_mma<T>(sums, stage, i % PIECES, consumer, k_of_pair(threadIdx.x % 4, i / PIECES));
  } else {
    const u32 depth = ragged<K, TILE_K> ? lesser<u32>(TILE_K, left) : TILE_K;
#pragma unroll 1
    for (u32 eight = 0; eight < depth; eight += 8) {
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece) multiply_by_fma<T>(sums, stage, piece, consumer, eight);
    }
  }
}

}  // namespace gemmjit::kernel
