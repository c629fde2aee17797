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

  // Where a sum belongs, or the nearest element inside D.
  struct Place {
    u32 row, column;
  };
  GEMMJIT_INLINE Place place_of(const Work& work, int block, int i) const {
    const u32 x = first_x(block) + lane_x(i / 2 % 2);
    const u32 y = first_y() + i / 4 * 8 + lane_y(i % 2);
    return {lesser(work.row + (SWAP ? y : x), static_cast<u32>(shape().m - 1)),
            lesser(work.column + (SWAP ? x : y), static_cast<u32>(shape().n - 1))};
  }

  // The epilogue's first step, in place.
  GEMMJIT_INLINE void scale(Sums& sums, const Work& work) const {
    if (!IN_TERMS && SCALE_A != Scale::vector && SCALE_B != Scale::vector && epilogue.alpha == Acc{1}) return;
#pragma unroll
    for (int i = 0; i < BLOCKS * SUMS; ++i) {
      const Place place = place_of(work, i / SUMS, i % SUMS);
      Acc& sum = sums[i / SUMS][i % SUMS];
      sum = epilogue.scale(unscaled(sum), place.row, place.column);
    }
  }

  // Its last: the values at i and i + 1 of a block, as elements of D.
  GEMMJIT_INLINE Finished finish(const Sums& sums, const Work& work, int block, int i) const {
    Acc values[2];
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      const Place place = place_of(work, block, i + e);
      values[e] = epilogue.bias_and_activate(sums[block][i + e], place.row, place.column);
    }
    return finished_pair<TypeD>(values[0], values[1]);
  }
};

}  // namespace gemmjit::kernel
