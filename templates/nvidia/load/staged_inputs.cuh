// Where TMA stores the outputs, it also brings the epilogue's matrices: the expression's inputs if it has any, else C.
// They come through the pipeline, as further stages after a tile's last. So they are asked for while the tile is still
// being multiplied, and take no shared memory of their own.
#pragma once

#include "nvidia/load/staged_scales.cuh"
#include "nvidia/store/chunk.cuh"

namespace gemmjit::kernel {

template <class All>
class StagedInputsOf;

template <class... O>
class StagedInputsOf<List<O...>> : ChunkRegisters<O, CHUNKS>... {
  static constexpr int IN_STAGE = greater(STAGED_CHUNKS, 1);        // for each consumer
  static constexpr u32 SET_BYTES = (0 + ... + TmaChunk<O>::BYTES);  // one chunk of each
  static_assert(STAGED_CHUNKS * CONSUMERS * SET_BYTES <= STAGE_BYTES);

  template <class One>
  static constexpr u32 OFFSET = (0 + ... + (O::INDEX < One::INDEX ? TmaChunk<O>::BYTES : 0));

 public:
  static constexpr bool BRING_C = (same<O, operand::c> || ...);

  // The further stages of each tile.
  static GEMMJIT_INLINE u32 count(const Gemm& gemm) {
    const bool are_used = sizeof...(O) != 0 && gemm.reads_c() == BRING_C && stores_by_tma(gemm);
    return are_used ? ceil_div(CHUNKS, IN_STAGE) : 0;
  }

  // For the loader.
  static GEMMJIT_INLINE void request(const Gemm& gemm, const Maps& maps, const Work& work, Stage& stage) {
    if (count(gemm) == 0) return;
    const bool leads = ALL_BY_TMA || threadIdx.x % WARPGROUP == 0;
#pragma unroll 1
    for (int first = 0; first < CHUNKS; first += IN_STAGE, stage.advance()) {
      if (!ALL_BY_TMA) bring_no_scales(stage);
      wait_barrier(stage.emptied(), stage.phase ^ 1);
      if (!ALL_BY_TMA && (ANY_BY_TMA || !leads)) arrive(stage.loaded());
      if (!leads) continue;
      const u32 sets = lesser(IN_STAGE, CHUNKS - first) * CONSUMERS;
      arrive_expecting(stage.loaded(), sets * SET_BYTES);
#pragma unroll 1
      for (u32 set = 0; set < sets; ++set) (request_chunk<O>(gemm, maps, work, stage, first, set), ...);
    }
  }

  // For the converter, which has nothing to do but keep in step.
  static GEMMJIT_INLINE void pass_on(const Gemm& gemm, Stage& stage) {
#pragma unroll 1
    for (u32 i = 0; i < count(gemm); ++i, stage.advance()) {
      wait_barrier(stage.loaded(), stage.phase);
      arrive(stage.converted());
    }
  }

  // For a consumer, which moves each chunk into its registers once, in order. `slot` is a constant.
  GEMMJIT_INLINE void take(const Consumer& consumer, Stage& stage, int chunk, int slot) {
    if (chunk % IN_STAGE == 0) {
      wait_barrier(stage.loaded(), stage.phase);
      if constexpr (IN_TERMS) wait_barrier(stage.converted(), stage.phase);
    }
    [[maybe_unused]] const u32 set = stage.address() + (chunk % IN_STAGE * CONSUMERS + consumer.index) * SET_BYTES;
    (TmaChunk<O>::read(set + OFFSET<O>, this->ChunkRegisters<O, CHUNKS>::pairs[slot], length_of_chunk(slot) / 2), ...);
    if (chunk % IN_STAGE != IN_STAGE - 1 && chunk != CHUNKS - 1) return;
    fence_async();  // or TMA could overwrite the stage while loads from it are still queued
    stage.release_after_reads();
    stage.advance();
    // In place, this chunk's results must not be stored while a next one that overlaps it is being loaded.
    if (chunk != CHUNKS - 1 && length_of_chunk(chunk + 1) != TMA_Y / 2) wait_barrier(stage.loaded(), stage.phase);
  }

  GEMMJIT_INLINE void move_to_front([[maybe_unused]] int slot) {
#pragma unroll
    for (int i = 0; i < TMA_Y / 4; ++i)
      ((this->ChunkRegisters<O, CHUNKS>::pairs[0][i] = this->ChunkRegisters<O, CHUNKS>::pairs[slot][i]), ...);
  }

  template <class One, int COUNT>
  GEMMJIT_INLINE void get(int slot, Acc (&values)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const auto pair = this->ChunkRegisters<One, CHUNKS>::pairs[slot][i / 2];
      values[i] = static_cast<Acc>(widen_half<typename One::Type>(pair, i % 2));
    }
  }

  template <class One>
  static constexpr bool COMES_FIRST = OFFSET<One> == 0;

 private:
  template <class One>
  static GEMMJIT_INLINE void request_chunk(const Gemm& gemm, const Maps& maps, const Work& work, const Stage& stage,
                                           u32 first, u32 set) {
    const u32 chunk = first + set / CONSUMERS;
    const u32 x = x_origin(set % CONSUMERS) + chunk / CHUNKS_IN_SLAB * 64;
    const u32 y = y_origin(set % CONSUMERS) + y_of_chunk(chunk);
    const u32 batch = One::stride(gemm.args) == 0 ? 0 : work.batch;
    TmaChunk<One>::for_each_panel(
        stage.address() + set * SET_BYTES + OFFSET<One>, work, x, y, [&](u32 to, u32 row, u32 column) {
          // In place, the columns past a tile's own are another block's to write.
          const auto [line, matrix] = Lines<RAGGED == Ragged::n>(column, gemm.n, batch);
          tma_load<RAGGED == Ragged::n>(to, maps.of<One>(), stage.loaded(), row, line, matrix);
        });
  }
};

using StagedInputs = StagedInputsOf<StagedOperands>;

}  // namespace gemmjit::kernel
