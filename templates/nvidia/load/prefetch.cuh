// Asks the L2 cache for the start of a block's first tile, while the kernel before still runs. That assumes nothing of
// the operands: whatever that kernel writes to them goes through the same cache.
#pragma once

#include "nvidia/load/sides.cuh"

namespace gemmjit::kernel {

// Where groups, indices or pointers lead is not known before the wait.
template <class S>
constexpr bool PREFETCHED =
    GEMMJIT_ARCH >= 0x90 && RAGGED == Ragged::none && !S::IS_GATHERED && !S::PACKED && !S::Operand::IS_INDIRECT;

// Calls ask(i) for this thread's share of COUNT. Up to four neighbouring blocks that read the same rows divide them.
template <class S, int COUNT, int THREADS, class Ask>
GEMMJIT_INLINE void share_out(const Gemm& gemm, const Work& work, Ask ask) {
  constexpr u32 ACROSS = S::IS_A ? TILE_N : TILE_M;
  const u32 readers = lesser(ceil_div(static_cast<u32>(S::IS_A ? gemm.n : gemm.m), ACROSS), 4U);
  const u32 own = (S::IS_A ? work.column : work.row) / ACROSS % readers;
#pragma unroll 1
  for (u32 i = threadIdx.x + own * THREADS; i < COUNT; i += readers * THREADS) ask(i);
}

// Those that a side's tile takes in a step.
template <class S>
struct CacheLines {
  static constexpr int LENGTH = 128 / S::BYTES;
  static constexpr int ROWS_APART = ROWS_IN_ELEMENT<typename S::Operand> * (S::K_MAJOR ? 1 : LENGTH);
  // AWQ's tiles are narrower than a line. Those that share one take turns along k.
  static constexpr int TILES = S::FOUR_BIT ? greater(ROWS_APART / S::TILE, 1) : 1;
  static constexpr int K_APART = K_IN_ELEMENT<typename S::Operand> * (S::K_MAJOR ? LENGTH : TILES);
  static constexpr int DOWN = ceil_div(S::TILE, ROWS_APART), ALONG = ceil_div(TILE_K, K_APART);
  static constexpr int COUNT = S::COUNT * DOWN * ALONG;
};

template <class S, int STEPS, int THREADS>
GEMMJIT_INLINE void prefetch_side(const Gemm& gemm, const Work& work) {
  using O = typename S::Operand;
  using All = CacheLines<S>;
  const auto k_of = [&](u32 step) { return (work.steps.begin + step) * TILE_K; };
  const auto is_inside = [&](u32 row, u32 step, u32 k) {
    return row < S(gemm).rows && step < work.steps.end - work.steps.begin && k < gemm.k;
  };
  if constexpr (IS_QUANTISED<O> && !IS_REORDERED) {
    // A row's scales for each half of a step, unless they lie side by side.
    constexpr int HALF_STEPS = (S::IS_A ? INC_A : INC_B) == 1 ? 1 : lesser(STEPS, 4) * 2;
    share_out<S, HALF_STEPS * S::COUNT * S::TILE, THREADS>(gemm, work, [&](u32 i) {
      const u32 row = S::first_row(work) + i % S::TILE;
      const int piece = i / S::TILE % S::COUNT;
      const u32 half = i / (S::TILE * S::COUNT);
      const u32 k = k_of(half / 2) + half % 2 * (TILE_K / 2);
      if (!is_inside(row, half / 2, k)) return;
      const BlockScales<O> scales(gemm, piece, work.batch);
      const auto* scale = scales.of_row(row) + scales.block_of(k) * scales.inc(gemm);
      if (!asks_for_line<typename BlockScales<O>::Operand>(gemm, scale, i % S::TILE)) return;
      prefetch_to_l2(scale);
      if constexpr (S::FOUR_BIT && HAS_ZEROS)
        prefetch_to_l2(Weights(gemm, piece, work.batch).zeros_of(row) + scales.block_of(k) * gemm.args.shape.inc_zeros);
    });
  }
  // Neighbouring threads take lines that are near each other in memory.
  constexpr u32 DOWN = S::COUNT * All::DOWN;
  constexpr u32 ALONG = STEPS * All::ALONG;
  share_out<S, DOWN * ALONG, THREADS>(gemm, work, [&](u32 i) {
    const u32 down = S::K_MAJOR ? i / ALONG : i % DOWN;
    const u32 along = S::K_MAJOR ? i % ALONG : i / DOWN;
    const u32 row = S::first_row(work) + down % All::DOWN * All::ROWS_APART;
    const u32 k = k_of(along / All::ALONG) + along % All::ALONG * All::K_APART + row / S::TILE % All::TILES;
    if (is_inside(row, along / All::ALONG, k)) prefetch_to_l2(S(gemm, down / All::DOWN).at(row, k, work.batch));
  });
}

// For a block's first THREADS threads. More than some hundreds of lines
// would hold up the kernel before, or the block's own first loads.
template <int MOST_STEPS, int MOST_LINES, int THREADS, bool OF_X = true, bool OF_Y = true>
GEMMJIT_INLINE void prefetch_first_steps(const Arguments& args) {
  constexpr int STEPS = lesser(MOST_STEPS, greater(MOST_LINES / (CacheLines<X>::COUNT + CacheLines<Y>::COUNT), 1));
  if constexpr (PREFETCHED<X> || PREFETCHED<Y>) {
    const Gemm gemm(args, Gemm::Early{});
    for_each_work<Walk::peek, u32>(gemm, [&](const Work& work) {
      if constexpr (OF_X && PREFETCHED<X>) prefetch_side<X, STEPS, THREADS>(gemm, work);
      if constexpr (OF_Y && PREFETCHED<Y>) prefetch_side<Y, STEPS, THREADS>(gemm, work);
    });
  }
}

}  // namespace gemmjit::kernel
