// A warp multiplies a stage of f32 or c32 by plain FMA, or of f64 or c64 on the tensor cores, which round as FMA does.
#pragma once

#include "nvidia/load/neighbours.cuh"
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
      values[0][i] = conjugated<typename S::Operand>(two.at[0]);
      values[1][i] = conjugated<typename S::Operand>(two.at[1]);
    } else if (i < 8 / RUN) {
      const int along = i / 2 * RUN;
      const auto run = load_shared<Run>(
          Layout::at(tile, 0, origin + (i % 2 == 0 ? first : second), (eight + k + along) % Layout::WIDTH, further));
#pragma unroll
      for (int j = 0; j < RUN; ++j) values[i % 2][along + j] = conjugated<typename S::Operand>(run.at[j]);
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
          const T of_x = x[row / 2][row % 2][i];
          sum = IS_COMPLEX && SWAP ? multiply_add(y[e][i], of_x, sum) : multiply_add(of_x, y[e][i], sum);
        }
      }
    }
  }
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
                                 : load_two<X, T>(tile, row, i / 2 * 64, k);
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
    const Packet<T, 2> y = load_two<Y, T>(stage.tile<Y>(piece), y_origin(consumer) + threadIdx.x % 32 / 4, j * 8, k);
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) mma<T>(&sums[sums_of(slab, piece) + 4 * j], x[slab], y.at);
  }
}

// `left` counts the k from this stage's first on.
template <class T>
GEMMJIT_INLINE void multiply_plainly(Sums& sums, const Stage& stage, u32 consumer, u32 left) {
  if constexpr (same<Real<T>, f64>) {
#pragma unroll
    for (int i = 0; i < TILE_K / 8 * PIECES; ++i)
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
