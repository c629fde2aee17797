// Where a consumer warpgroup's sums lie in its tile, and what its ways of storing them share.
#pragma once

#include "nvidia/pipeline.cuh"

namespace gemmjit::kernel {

// A warpgroup holds BLOCKS blocks of 64 rows of X by WIDE rows of Y. Lane 4g + t of warp w holds, at index
// 4j + 2h + e, row 16w + g + 8h of X and row 8j + 2t + e of Y.
constexpr int BLOCKS = X::TILE / 64 / X::WAVES;
constexpr int WIDE = Y::TILE / Y::WAVES;
constexpr int SUMS = WIDE / 2;
using Sums = Acc[BLOCKS][SUMS];
static_assert(BLOCKS * 64 * X::WAVES == X::TILE && WIDE % 8 == 0);

// Where X is loaded across its rows, in fp8 or for plain FMA, a lane holds neighbours instead: 16w + 2g + h.
constexpr bool PAIRED_ROWS = !Staged<X>::K_MAJOR && X::BYTES != 2 && !IN_TERMS;

GEMMJIT_INLINE u32 x_origin(u32 consumer) {
  return Y::WAVES == 1 ? consumer * BLOCKS * 64 : consumer % X::WAVES * BLOCKS * 64;
}
GEMMJIT_INLINE u32 y_origin(u32 consumer) { return Y::WAVES == 1 ? 0 : consumer / X::WAVES * WIDE; }

GEMMJIT_INLINE u32 lane_x(int h) {
  const u32 g = threadIdx.x % 32 / 4;
  return threadIdx.x / 32 % 4 * 16 + (PAIRED_ROWS ? 2 * g + h : g + 8 * h);
}
GEMMJIT_INLINE u32 lane_y(int e) { return threadIdx.x % 4 * 2 + e; }

// Names of barriers, after the two of __syncthreads and deliver_shared_sums.
constexpr u32 CONVERTER_BARRIER = 2;
constexpr u32 FIRST_CONSUMER_BARRIER = 3;

// Releases a stage that the warpgroup's threads have read themselves. Where threads also fill it, a barrier puts every
// lane's reads before the signal.
GEMMJIT_INLINE void release_after_reads(const Stage& stage) {
  if constexpr (!ALL_BY_TMA) sync_threads(FIRST_CONSUMER_BARRIER + threadIdx.x / WARPGROUP, WARPGROUP);
  stage.release();
}

// WIDTH_Y rows of Y by a block's 64 rows of X, in shared memory as they lie in D.
template <class T, int WIDTH_Y>
using Chunk = Swizzled<sizeof(T), SWAP ? WIDTH_Y : 64, SWAP ? 64 : WIDTH_Y>;

// Writes the two values that a lane holds in its h-th row of X, from row y of a chunk.
template <class Layout, class T>
GEMMJIT_INLINE void write_pair(u32 buffer, int h, int y, Packet<T, 2> pair) {
  if constexpr (SWAP) {
    store_shared(Layout::at(buffer, lane_y(0), lane_x(PAIRED_ROWS ? h : 0), y, PAIRED_ROWS ? 0 : 8 * h), pair);
  } else {
    store_shared(Layout::at(buffer, lane_x(h), lane_y(0), 0, y), pair.at[0]);
    store_shared(Layout::at(buffer, lane_x(h), lane_y(1), 0, y), pair.at[1]);
  }
}

// Two neighbouring elements of D.
using Finished = Choose<sizeof(TypeD) == 2, u32, Packet<TypeD, 2>>;

template <class T>
GEMMJIT_INLINE auto finished_pair(Acc first, Acc second) {
  if constexpr (sizeof(T) == 2) {
    return narrow_pair<T>(first, second);
  } else {
    return Packet<T, 2>{narrow<T>(first), narrow<T>(second)};
  }
}

struct Consumer {
  const Epilogue& epilogue;
  u32 index;

  static GEMMJIT_INLINE bool leads() { return threadIdx.x % WARPGROUP == 0; }
  GEMMJIT_INLINE const Shape& shape() const { return epilogue.shape; }
  GEMMJIT_INLINE void sync() const { sync_threads(FIRST_CONSUMER_BARRIER + index, WARPGROUP); }
  GEMMJIT_INLINE bool any(bool vote) const { return any_thread(FIRST_CONSUMER_BARRIER + index, WARPGROUP, vote); }
  GEMMJIT_INLINE u32 first_x(int block) const { return x_origin(index) + block * 64; }
  GEMMJIT_INLINE u32 first_y() const { return y_origin(index); }
  GEMMJIT_INLINE u32 memory() const { return shared_base() + CHUNKS_OFFSET + index * STORE_BYTES; }

  // The sums at i and i + 1 of a block, as elements of D, where beta is 0.
  GEMMJIT_INLINE Finished finish(const Sums& sums, const Work& work, int block, int i) const {
    Acc values[2];
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      const u32 x = first_x(block) + lane_x(i / 2 % 2);
      const u32 y = first_y() + i / 4 * 8 + lane_y(e);
      const u32 row = lesser(work.row + (SWAP ? y : x), static_cast<u32>(shape().m - 1));
      const u32 column = lesser(work.column + (SWAP ? x : y), static_cast<u32>(shape().n - 1));
      values[e] = epilogue.bias_and_activate(epilogue.scale(unscaled(sums[block][i + e]), row, column), row, column);
    }
    return finished_pair<TypeD>(values[0], values[1]);
  }
};

}  // namespace gemmjit::kernel
