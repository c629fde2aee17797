// Stores a consumer's finished tile where the columns of D are not 16-byte aligned. Writing part of a 32-byte sector
// costs far more than writing all of it. So each warp lays eight columns in shared memory with the alignment that they
// have in D, and copies them in aligned packets. Columns that lie end to end in D are copied as one.
#pragma once

#include "nvidia/consumer.cuh"

namespace gemmjit::kernel {

constexpr int COLUMN_BYTES = WIDE * sizeof(TypeD);
constexpr int COLUMN_PITCH = COLUMN_BYTES + 16;
static_assert(!BY_COLUMNS || (SWAP && 32 * COLUMN_PITCH <= STORE_BYTES));

GEMMJIT_INLINE int skew_of(const TypeD* to, int boundary) {
  return static_cast<int>(reinterpret_cast<u64>(to) & (boundary - 1));
}

// LANES neighbouring lanes copy up to MOST bytes. `from` has the same skew as `to`.
template <int LANES, int MOST>
GEMMJIT_INLINE void copy_line(TypeD* to, u32 from, int bytes) {
  using Sixteen = Packet<u32, 4>;
  constexpr int SIZE = sizeof(TypeD);
  const int lane = static_cast<int>(threadIdx.x % LANES);
  u8* const start = reinterpret_cast<u8*>(to);
  const int first = lane * 16 - skew_of(to, 32);
#pragma unroll
  for (int further = 0; further < MOST + 16; further += LANES * 16) {
    const int at = first + further;
    if ((further > 0 || at >= 0) && at + 16 <= bytes) {
      *reinterpret_cast<Sixteen*>(start + at) = load_shared<Sixteen>(from + at);
    }
  }
  const int head = lesser(-skew_of(to, 16) & 15, bytes);
  const int tail = head + ((bytes - head) & ~15);
#pragma unroll
  for (int further = 0; further < 16; further += LANES * SIZE) {
    const int at = lane * SIZE + further;
    if (at < head) *reinterpret_cast<TypeD*>(start + at) = load_shared<TypeD>(from + at);
    if (tail + at < bytes) *reinterpret_cast<TypeD*>(start + tail + at) = load_shared<TypeD>(from + tail + at);
  }
}

GEMMJIT_INLINE void store_columns(const Consumer& consumer, const Sums& sums, const Work& work) {
  constexpr int SIZE = sizeof(TypeD);
  const Shape& shape = consumer.shape();
  const u32 warp = threadIdx.x / 32 % 4;
  const u32 quad = threadIdx.x % 32 / 4;
  const u32 memory = consumer.memory() + warp * 8 * COLUMN_PITCH;
  const u32 row = work.row + consumer.first_y();
  const int bytes = greater(lesser(static_cast<int>(shape.m - row), WIDE), 0) * SIZE;
  const bool joined = !PAIRED_ROWS && shape.ldd == shape.m && shape.m <= WIDE;
#pragma unroll
  for (int eight = 0; eight < 2 * BLOCKS; ++eight) {
    const int h = eight % 2;
    const u32 column = work.column + consumer.first_x(eight / 2) + lane_x(h) - (joined ? quad : 0);
    const int columns = greater(lesser(static_cast<int>(shape.n - column), joined ? 8 : 1), 0);
    TypeD* const to = consumer.epilogue.d_at(row, column, work.batch);
    const u32 from = memory + (joined ? 0 : quad * COLUMN_PITCH) + skew_of(to, 16);
    const int own = static_cast<int>(lane_y(0)) * SIZE;
    const u32 place = whole(from + (joined ? quad * bytes : 0) + own);
#pragma unroll
    for (int j = 0; j < WIDE / 8; ++j) {
      const Finished pair = consumer.finish(sums, work, eight / 2, 4 * j + 2 * h);
      const int at = j * 8 * SIZE;
      if constexpr (ALIGN_D >= 2 * SIZE) {
        if (at < bytes - own) store_shared(place + at, pair);
      } else {
        const auto two = bit_cast<Packet<TypeD, 2>>(pair);
        if (at < bytes - own) store_shared(place + at, two.at[0]);
        if (at + SIZE < bytes - own) store_shared(place + at + SIZE, two.at[1]);
      }
    }
    __syncwarp();
    if (joined) {
      copy_line<32, 8 * COLUMN_BYTES>(to, from, columns * bytes);
    } else {
      copy_line<4, COLUMN_BYTES>(to, from, columns * bytes);
    }
    __syncwarp();
  }
}

}  // namespace gemmjit::kernel
