// Where TMA stores D, it also brings C: through the ring, as further stages after a tile's last. They are asked for
// while the tile is still being multiplied, and take no shared memory of their own.
#pragma once

#include "nvidia/chunk.cuh"

namespace gemmjit::kernel {

class StagedC {
  static constexpr int IN_STAGE = greater(STAGED_CHUNKS, 1);  // for each consumer
  using Layout = Chunk<TypeC, BOX_Y>;
  static_assert(STAGED_CHUNKS * CONSUMERS * Layout::BYTES <= STAGE_BYTES);

 public:
  static GEMMJIT_INLINE bool is_used(const Epilogue& epilogue) {
    return STAGED_CHUNKS != 0 && epilogue.reads_c() && takes_boxes(epilogue.shape);
  }

  // For the loader.
  static GEMMJIT_INLINE void request(const Epilogue& epilogue, const TensorMap* map, const Work& work, Stage& stage) {
    if (!is_used(epilogue)) return;
    const u32 batch = epilogue.shape.stride_c == 0 ? 0 : work.batch;
    const bool leads = ALL_BY_TMA || threadIdx.x % WARPGROUP == 0;
#pragma unroll 1
    for (int first = 0; first < BOXES; first += IN_STAGE, stage.advance()) {
      wait_barrier(stage.emptied(), stage.phase ^ 1);
      if (!ALL_BY_TMA && (ANY_BY_TMA || !leads)) arrive(stage.loaded());
      if (!leads) continue;
      const u32 count = lesser(IN_STAGE, BOXES - first) * CONSUMERS;
      arrive_expecting(stage.loaded(), count * Layout::BYTES);
#pragma unroll 1
      for (u32 i = 0; i < count; ++i) {
        const u32 chunk = first + i / CONSUMERS;
        const u32 x = x_origin(i % CONSUMERS) + chunk / BOXES_IN_BLOCK * 64;
        const u32 y = y_origin(i % CONSUMERS) + chunk % BOXES_IN_BLOCK * BOX_Y;
        Layout::for_each_box(stage.address() + i * Layout::BYTES, work, x, y, [&](u32 to, u32 row, u32 column) {
          load_box(to, map, stage.loaded(), row, column, batch);
        });
      }
    }
  }

  // For the converter, which has nothing to do but keep in step.
  static GEMMJIT_INLINE void pass_on(const Epilogue& epilogue, Stage& stage) {
    if (!is_used(epilogue)) return;
#pragma unroll 1
    for (int first = 0; first < BOXES; first += IN_STAGE, stage.advance()) {
      wait_barrier(stage.loaded(), stage.phase);
      arrive(stage.converted());
    }
  }

  // For a consumer whose sums have been scaled.
  static GEMMJIT_INLINE void add(const Consumer& consumer, Sums& sums, Stage& stage) {
    if (!is_used(consumer.epilogue)) return;
#pragma unroll
    for (int chunk = 0; chunk < BOXES; ++chunk) {
      if (chunk % IN_STAGE == 0) await(stage);
      const u32 buffer = stage.address() + (chunk % IN_STAGE * CONSUMERS + consumer.index) * Layout::BYTES;
#pragma unroll
      for (int pair = 0; pair < Layout::PAIRS; pair += 4) {
        const int first = chunk % BOXES_IN_BLOCK * BOX_Y / 2 + 2 * pair;
        if (first >= SUMS) break;
        Packet<TypeC, 2> c[4];
        Layout::read(c, buffer, pair);
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          if (first + i >= SUMS) break;
          Acc& sum = sums[chunk / BOXES_IN_BLOCK][first + i];
          sum = consumer.epilogue.add_c(sum, c[i / 2].at[i % 2]);
          settle(sum);
        }
      }
      if (chunk % IN_STAGE == IN_STAGE - 1 || chunk == BOXES - 1) release(stage);
    }
  }

  // For one that fetches this tile's C in another way after all.
  static GEMMJIT_INLINE void skip(const Epilogue& epilogue, Stage& stage) {
    if (!is_used(epilogue)) return;
#pragma unroll 1
    for (int first = 0; first < BOXES; first += IN_STAGE) {
      await(stage);
      release(stage);
    }
  }

 private:
  static GEMMJIT_INLINE void await(const Stage& stage) {
    wait_barrier(stage.loaded(), stage.phase);
    if constexpr (IN_TERMS) wait_barrier(stage.converted(), stage.phase);
  }

  static GEMMJIT_INLINE void release(Stage& stage) {
    fence_async();  // or TMA could overwrite the stage while loads from it are still queued
    stage.release_after_reads();
    stage.advance();
  }
};

}  // namespace gemmjit::kernel
