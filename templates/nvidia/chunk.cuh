// The pieces in which a consumer's part of D, or of C, passes through shared memory.
#pragma once

#include "nvidia/consumer.cuh"

namespace gemmjit::kernel {

// WIDTH_Y rows of Y by a block's 64 rows of X, as they lie in D.
template <class T, int WIDTH_Y>
struct Chunk : Swizzled<sizeof(T), SWAP ? WIDTH_Y : 64, SWAP ? 64 : WIDTH_Y> {
  static constexpr int PAIRS = WIDTH_Y / 4;  // of a lane, in the order of its sums
  static constexpr bool BY_MATRICES = sizeof(T) == 2 && !PAIRED_ROWS && PAIRS % 4 == 0;
  using Pair = Choose<sizeof(T) == 2, u32, Packet<T, 2>>;

  static GEMMJIT_INLINE void write_pair(u32 buffer, int i, Packet<T, 2> pair) {
    if constexpr (SWAP) {
      store_shared(element(buffer, i, 0), pair);
    } else {
      store_shared(element(buffer, i, 0), pair.at[0]);
      store_shared(element(buffer, i, 1), pair.at[1]);
    }
  }

  static GEMMJIT_INLINE void write(u32 buffer, const Pair (&pairs)[PAIRS]) {
#pragma unroll
    for (int i = 0; i < PAIRS; i += BY_MATRICES ? 4 : 1) {
      if constexpr (BY_MATRICES) {
        store_matrices<!SWAP>(matrix_row(buffer, i), {pairs[i], pairs[i + 1], pairs[i + 2], pairs[i + 3]});
      } else {
        write_pair(buffer, i, bit_cast<Packet<T, 2>>(pairs[i]));
      }
    }
  }

  // Four pairs, from the i-th.
  static GEMMJIT_INLINE void read(Packet<T, 2> (&pairs)[4], u32 buffer, int i) {
    u32 words[4];
    if constexpr (BY_MATRICES) load_matrices<!SWAP>(words, matrix_row(buffer, i));
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      if constexpr (BY_MATRICES) {
        pairs[j] = bit_cast<Packet<T, 2>>(words[j]);
      } else if constexpr (SWAP) {
        pairs[j] = load_shared<Packet<T, 2>>(element(buffer, i + j, 0));
      } else {
        pairs[j] = {load_shared<T>(element(buffer, i + j, 0)), load_shared<T>(element(buffer, i + j, 1))};
      }
    }
  }

  // Calls move(address, row, column) for each box that TMA takes of the chunk at (x, y) of a tile.
  template <class Move>
  static GEMMJIT_INLINE void for_each_box(u32 buffer, const Work& work, u32 x, u32 y, Move move) {
#pragma unroll
    for (int panel = 0; panel < Chunk::PANELS; ++panel) {
      move(buffer + panel * Chunk::PANEL_BYTES, work.row + (SWAP ? y : x) + panel * Chunk::WIDTH,
           work.column + (SWAP ? x : y));
    }
  }

 private:
  static GEMMJIT_INLINE u32 element(u32 buffer, int pair, int e) {
    const int h = pair % 2;
    const int y = pair / 2 * 8;
    return SWAP ? Chunk::at(buffer, lane_y(0), lane_x(PAIRED_ROWS ? h : 0), y, PAIRED_ROWS ? 0 : 8 * h)
                : Chunk::at(buffer, lane_x(h), lane_y(e), 0, y);
  }

  static GEMMJIT_INLINE u32 matrix_row(u32 buffer, int pair) {
    const u32 lane = threadIdx.x % 32;
    const u32 x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
    const u32 y = lane / 16 * 8;
    return SWAP ? Chunk::at(buffer, y, x + lane % 8, 4 * pair) : Chunk::at(buffer, x, y + lane % 8, 0, 4 * pair);
  }
};

// The chunks that TMA moves.
constexpr int BOX_Y = CHUNK_Y != 0 ? CHUNK_Y : 16;
constexpr int BOXES_IN_BLOCK = ceil_div(WIDE, BOX_Y);
constexpr int BOXES = BLOCKS * BOXES_IN_BLOCK;

// TMA stores in 16-byte pieces, and the padding after a column must not be written.
GEMMJIT_INLINE bool takes_boxes(const Shape& shape) { return CHUNK_Y != 0 && shape.m * sizeof(TypeD) % 16 == 0; }

}  // namespace gemmjit::kernel
