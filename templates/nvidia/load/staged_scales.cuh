// The block scales of an fp8 product come through the pipeline, as f32. The loader's three spare warps bring them, so
// they may have any type and strides, and the consumers wait for no global memory.
#pragma once

#include "nvidia/load/pipeline.cuh"

namespace gemmjit::kernel {

constexpr int HALVES = ceil_div(TILE_K, 128);  // of a stage, each with its own scales

// A stage has an entry for each RUN rows of a side: by half, then piece. A side without scales has none.
template <class S>
struct ScaleEntries {
  static constexpr int LONGEST = same<S, X> ? SCALE_RUN_X : SCALE_RUN_Y;
  static constexpr int RUN =
      S::IS_A && GATE == Gate::halves && ragged<M, greater(LONGEST, 1)> ? lesser(LONGEST, 1) : LONGEST;
  static constexpr int IN_PIECE = RUN == 0 ? 0 : S::TILE / RUN;
  static constexpr int COUNT = HALVES * S::COUNT * IN_PIECE;
  static constexpr int LOADS = ceil_div(COUNT, 32);

  // Y's come first, and so lie in aligned pairs.
  static GEMMJIT_INLINE u32 at(const Stage& stage, int half, int piece, u32 entry) {
    const u32 first = (same<S, X> ? ScaleEntries<Y>::COUNT : 0) + (half * S::COUNT + piece) * IN_PIECE;
    return stage.base + SCALES_OFFSET + stage.index * SCALE_BYTES + (first + entry) * 4;
  }

  typename BlockScales<typename S::Operand>::Type own[greater(LOADS, 1)];

  GEMMJIT_INLINE ScaleEntries(const Gemm& gemm, const Work& work, u32 k) {
    const u32 lane = thread_here() % 32;  // or every address would be kept in registers
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const u32 entry = lesser<u32>(32 * i + lane, greater(COUNT, 1) - 1);
      const u32 part = entry / greater(IN_PIECE, 1);
      const BlockScales<typename S::Operand> scales(gemm, part % S::COUNT, work.batch);
      const u32 block = scales.block_of(lesser(k + part / S::COUNT * 128, static_cast<u32>(gemm.k) - 1));
      const u32 row = S(gemm).nearest(S::first_row(work) + (entry - part * IN_PIECE) * RUN);
      own[i] = scales.of_row(row)[block * scales.inc(gemm)];
    }
  }

  GEMMJIT_INLINE void store(const Stage& stage) const {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int entry = 32 * i + static_cast<int>(threadIdx.x % 32);
      if (entry < COUNT) store_shared(at(stage, 0, 0, entry), static_cast<f32>(widen(own[i])));
    }
  }
};

// A stage always falls to the same warp, which so sees every phase of its barriers.
GEMMJIT_INLINE bool brings_scales(const Stage& stage) {
  return SCALE_BYTES != 0 && uniform(threadIdx.x / 32 % 4) == 1 + stage.index % 3;
}

GEMMJIT_INLINE void bring_scales(const Gemm& gemm, const Work& work, u32 k, const Stage& stage) {
  static_assert((ScaleEntries<X>::COUNT + ScaleEntries<Y>::COUNT) * 4 <= SCALE_BYTES);
  if (!brings_scales(stage)) return;
  const ScaleEntries<X> of_x(gemm, work, k);
  const ScaleEntries<Y> of_y(gemm, work, k);
  wait_barrier(stage.emptied(), stage.phase ^ 1);
  of_x.store(stage);
  of_y.store(stage);
  arrive(stage.loaded());
}

// For a stage that has none.
GEMMJIT_INLINE void bring_no_scales(const Stage& stage) {
  if (!brings_scales(stage)) return;
  wait_barrier(stage.emptied(), stage.phase ^ 1);
  arrive(stage.loaded());
}

}  // namespace gemmjit::kernel
