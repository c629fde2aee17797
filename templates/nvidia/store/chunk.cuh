// The pieces in which a consumer's part of a matrix passes through shared memory, to or from TMA.
#pragma once

#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

// WIDTH_Y rows of Y by a slab's 64 rows of X, as they lie in D.
template <class T, int WIDTH_Y>
struct Chunk : Swizzled<sizeof(T), SWAP ? WIDTH_Y : 64, SWAP ? 64 : WIDTH_Y> {
  static constexpr int PAIRS = WIDTH_Y / 4;  // of a lane, in the order of its sums
  static constexpr bool BY_MATRICES = sizeof(T) == 2 && !PAIRED_ROWS && PAIRS % 4 == 0;
  static constexpr bool BY_PAIRS = SWAP && sizeof(T) < 16;

  static GEMMJIT_INLINE void write_pair(u32 buffer, int i, Packet<T, 2> pair) {
    if constexpr (BY_PAIRS) {
      store_shared(element(buffer, i, 0), pair);
    } else {
      store_shared(element(buffer, i, 0), pair.at[0]);
      store_shared(element(buffer, i, 1), pair.at[1]);
    }
  }

  static GEMMJIT_INLINE void write(u32 buffer, const Pair<T>* pairs) {
#pragma unroll
    for (int i = 0; i < PAIRS; i += BY_MATRICES ? 4 : 1) {
      if constexpr (BY_MATRICES) {
        store_matrices<!SWAP>(matrix_row(buffer, i), {pairs[i], pairs[i + 1], pairs[i + 2], pairs[i + 3]});
      } else {
        write_pair(buffer, i, bit_cast<Packet<T, 2>>(pairs[i]));
      }
    }
  }

  // The last `count` of a lane's pairs.
  static GEMMJIT_INLINE void read(u32 buffer, Pair<T>* pairs, int count) {
    u32 words[4];
#pragma unroll
    for (int i = 0; i < PAIRS; ++i) {
      const int at = i - (PAIRS - count);
      if (at < 0) continue;
      if constexpr (BY_MATRICES) {
        if (i % 4 == 0 || at == 0) load_matrices<!SWAP>(words, matrix_row(buffer, i / 4 * 4));
        pairs[at] = words[i % 4];
      } else if constexpr (BY_PAIRS) {
        pairs[at] = load_shared<Pair<T>>(element(buffer, i, 0));
      } else {
        pairs[at] = bit_cast<Pair<T>>(
            Packet<T, 2>{load_shared<T>(element(buffer, i, 0)), load_shared<T>(element(buffer, i, 1))});
      }
    }
  }

  // Calls move(address, row, column) for each panel of the chunk at (x, y) of a tile.
  template <class Move>
  static GEMMJIT_INLINE void for_each_panel(u32 buffer, const Work& work, u32 x, u32 y, Move move) {
#pragma unroll
    for (int panel = 0; panel < Chunk::PANELS; ++panel) {
      move(buffer + panel * Chunk::PANEL_BYTES, (work.row + (SWAP ? y : x) + panel * Chunk::WIDTH) * TMA_PARTS,
           work.column + (SWAP ? x : y));
    }
  }

 private:
  static GEMMJIT_INLINE u32 element(u32 buffer, int pair, int e) {
    const int h = pair % 2;
    const int y = pair / 2 * 8;
    return SWAP ? Chunk::at(buffer, lane_y(e), lane_x(PAIRED_ROWS ? h : 0), y, PAIRED_ROWS ? 0 : 8 * h)
                : Chunk::at(buffer, lane_x(h), lane_y(e), 0, y);
  }

  static GEMMJIT_INLINE u32 matrix_row(u32 buffer, int pair) {
    const u32 lane = threadIdx.x % 32;
    const u32 x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
    const u32 y = lane / 16 * 8;
    return SWAP ? Chunk::at(buffer, y, x + lane % 8, 4 * pair) : Chunk::at(buffer, x, y + lane % 8, 0, 4 * pair);
  }
};

// The chunks that TMA moves, slab by slab.
constexpr int TMA_Y = CHUNK_Y != 0 ? CHUNK_Y : 16;
constexpr int CHUNKS_IN_SLAB = ceil_div(WIDE, TMA_Y);
constexpr int CHUNKS = SLABS * CHUNKS_IN_SLAB;

// A slab's last chunk may overlap the one before. What they share is loaded and stored twice, and finished once.
GEMMJIT_INLINE int y_of_chunk(int chunk) { return lesser(chunk % CHUNKS_IN_SLAB * TMA_Y, WIDE - TMA_Y); }

template <class O>
using TmaChunk = Chunk<typename O::Type, TMA_Y>;

// A lane's sums that a chunk finishes.
GEMMJIT_INLINE constexpr int length_of_chunk(int chunk) {
  return lesser(TMA_Y, WIDE - chunk % CHUNKS_IN_SLAB * TMA_Y) / 2;
}

template <class O, int COUNT>
struct ChunkRegisters {
  Pair<typename O::Type> pairs[COUNT][TMA_Y / 4];
};

// TMA stores in 16-byte pieces, and the padding after a column must not be written.
GEMMJIT_INLINE bool stores_by_tma(const Gemm& gemm) { return CHUNK_Y != 0 && gemm.m % TMA_ROWS == 0; }

}  // namespace gemmjit::kernel
