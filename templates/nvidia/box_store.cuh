// Stores a consumer's finished tile by TMA, a chunk at a time. All compute units finish their tiles together, faster
// than the L2 cache takes them, so the last chunks wait in registers and leave one by one while the next tile is
// multiplied.
#pragma once

#include "nvidia/consumer.cuh"

namespace gemmjit::kernel {

class BoxStore {
  static constexpr int WIDTH_Y = CHUNK_Y != 0 ? CHUNK_Y : 8;
  static constexpr int IN_BLOCK = ceil_div(WIDE, WIDTH_Y);
  static constexpr int CHUNKS = BLOCKS * IN_BLOCK;
  static constexpr int FIRST_HELD = CHUNKS - HELD_CHUNKS;
  static constexpr int PAIRS = WIDTH_Y / 4;  // of a lane, in a chunk
  using Layout = Chunk<TypeD, WIDTH_Y>;

 public:
  GEMMJIT_INLINE BoxStore(const Consumer& consumer, const TensorMap* map) : consumer_(consumer), map_(map) {}

  GEMMJIT_INLINE void store(const Sums& sums, const Work& work) {
    flush();
    work_ = work;
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
      Finished now[PAIRS];
      Finished(&pairs)[PAIRS] = chunk < FIRST_HELD ? now : held_[greater(chunk - FIRST_HELD, 0)];
#pragma unroll
      for (int i = 0; i < PAIRS; ++i) {
        pairs[i] = consumer_.finish(sums, work, chunk / IN_BLOCK, first_y(chunk) / 2 + 2 * i);
      }
      if (chunk < FIRST_HELD) {
        write(pairs);
        send(chunk);
      }
    }
    next_ = FIRST_HELD;
  }

  // Sends one chunk, if any is held.
  GEMMJIT_INLINE void trickle() {
    if (!holds()) return;
#pragma unroll
    for (int held = 0; held < greater(HELD_CHUNKS, 1); ++held) {
      if (FIRST_HELD + held != next_) continue;
      write(held_[held]);
      keep_case(held);
    }
    send(next_++);
  }

  // Returns once shared memory is free, in the leading thread.
  GEMMJIT_INLINE void drain() {
    flush();
    if (Consumer::leads()) wait_for_stores<0>();
  }

 private:
  // The last chunk may overlap the one before, and then stores the same values again.
  static GEMMJIT_INLINE int first_y(int chunk) { return lesser(chunk % IN_BLOCK * WIDTH_Y, WIDE - WIDTH_Y); }

  GEMMJIT_INLINE bool holds() const { return HELD_CHUNKS != 0 && next_ != CHUNKS; }
  GEMMJIT_INLINE u32 buffer() const { return consumer_.memory() + buffer_ * CHUNK_BYTES; }

  GEMMJIT_INLINE void flush() {
#pragma unroll 1
    while (holds()) trickle();
  }

  template <class Pair>
  GEMMJIT_INLINE void write(const Pair (&pairs)[PAIRS]) const {
    if constexpr (sizeof(Pair) == 4 && !PAIRED_ROWS && PAIRS % 4 == 0) {
      const u32 lane = threadIdx.x % 32;
      const u32 x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
      const u32 y = lane / 16 * 8;
#pragma unroll
      for (int i = 0; i < PAIRS; i += 4) {
        const u32 row =
            SWAP ? Layout::at(buffer(), y, x + lane % 8, 4 * i) : Layout::at(buffer(), x, y + lane % 8, 0, 4 * i);
        store_matrices<!SWAP>(row, {pairs[i], pairs[i + 1], pairs[i + 2], pairs[i + 3]});
      }
    } else {
#pragma unroll
      for (int i = 0; i < PAIRS; ++i)
        write_pair<Layout>(buffer(), i % 2, i / 2 * 8, bit_cast<Packet<TypeD, 2>>(pairs[i]));
    }
  }

  GEMMJIT_INLINE void send(int chunk) {
    const u32 x = consumer_.first_x(chunk / IN_BLOCK);
    const u32 y = consumer_.first_y() + first_y(chunk);
    fence_async();
    if (Consumer::leads()) wait_for_stores<greater(CHUNK_BUFFERS - 2, 0)>();  // frees the next buffer
    consumer_.sync();
    if (Consumer::leads()) {
#pragma unroll
      for (int panel = 0; panel < Layout::PANELS; ++panel) {
        store_box(map_, buffer() + panel * Layout::PANEL_BYTES, work_.row + (SWAP ? y : x) + panel * Layout::WIDTH,
                  work_.column + (SWAP ? x : y), work_.batch);
      }
      commit_stores();
    }
    buffer_ = buffer_ + 1 == CHUNK_BUFFERS ? 0 : buffer_ + 1;
  }

  Consumer consumer_;
  const TensorMap* map_;
  Work work_{};
  Finished held_[greater(HELD_CHUNKS, 1)][PAIRS];
  int next_ = CHUNKS;
  u32 buffer_ = 0;
};

}  // namespace gemmjit::kernel
