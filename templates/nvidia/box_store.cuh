// Stores a consumer's finished tile by TMA, a chunk at a time. All compute units finish their tiles together, faster
// than the L2 cache takes them, so the last chunks wait in registers and leave one by one while the next tile is
// multiplied.
#pragma once

#include "nvidia/chunk.cuh"

namespace gemmjit::kernel {

class BoxStore {
  using Layout = Chunk<TypeD, BOX_Y>;
  static constexpr int PAIRS = Layout::PAIRS;
  static constexpr int FIRST_HELD = BOXES - HELD_CHUNKS;

 public:
  GEMMJIT_INLINE BoxStore(const Consumer& consumer, const TensorMap* map) : consumer_(consumer), map_(map) {}

  // Nothing may be held.
  GEMMJIT_INLINE void store(const Sums& sums, const Work& work) {
    work_ = work;
#pragma unroll
    for (int chunk = 0; chunk < BOXES; ++chunk) {
      Finished now[PAIRS];
      Finished(&pairs)[PAIRS] = chunk < FIRST_HELD ? now : held_[greater(chunk - FIRST_HELD, 0)];
#pragma unroll
      for (int i = 0; i < PAIRS; ++i) {
        pairs[i] = consumer_.finish(sums, work, chunk / BOXES_IN_BLOCK, first_y(chunk) / 2 + 2 * i);
      }
      if (chunk < FIRST_HELD) {
        Layout::write(buffer(), pairs);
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
      Layout::write(buffer(), held_[held]);
      keep_case(held);
    }
    send(next_++);
  }

  GEMMJIT_INLINE void flush() {
#pragma unroll 1
    while (holds()) trickle();
  }

  // Returns once shared memory is free, in the leading thread.
  GEMMJIT_INLINE void drain() {
    flush();
    if (Consumer::leads()) wait_for_stores<0>();
  }

 private:
  // The last chunk may overlap the one before, and then stores the same values again.
  static GEMMJIT_INLINE int first_y(int chunk) { return lesser(chunk % BOXES_IN_BLOCK * BOX_Y, WIDE - BOX_Y); }

  GEMMJIT_INLINE bool holds() const { return HELD_CHUNKS != 0 && next_ != BOXES; }
  GEMMJIT_INLINE u32 buffer() const { return consumer_.memory() + buffer_ * CHUNK_BYTES; }

  GEMMJIT_INLINE void send(int chunk) {
    const u32 x = consumer_.first_x(chunk / BOXES_IN_BLOCK);
    const u32 y = consumer_.first_y() + first_y(chunk);
    fence_async();
    if (Consumer::leads()) wait_for_stores<greater(CHUNK_BUFFERS - 2, 0)>();  // frees the next buffer
    consumer_.sync();
    if (Consumer::leads()) {
      Layout::for_each_box(buffer(), work_, x, y,
                           [&](u32 from, u32 row, u32 column) { store_box(map_, from, row, column, work_.batch); });
      commit_stores();
    }
    buffer_ = buffer_ + 1 == CHUNK_BUFFERS ? 0 : buffer_ + 1;
  }

  Consumer consumer_;
  const TensorMap* map_;
  Work work_{};
  Finished held_[greater(HELD_CHUNKS, 1)][PAIRS];
  int next_ = BOXES;
  u32 buffer_ = 0;
};

}  // namespace gemmjit::kernel
