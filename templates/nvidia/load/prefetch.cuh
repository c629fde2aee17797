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

template <class S, int STEPS, int THREADS, class KOfStep>
GEMMJIT_INLINE void prefetch_side(const Gemm& gemm, const Work& work, KOfStep k_of) {
  using O = typename S::Operand;
  constexpr u32 LINE = 128 / S::BYTES;
  constexpr u32 ROWS_APART = ROWS_IN_ELEMENT<O> * (S::K_MAJOR ? 1 : LINE);
  constexpr u32 K_APART = K_IN_ELEMENT<O> * (S::K_MAJOR ? LINE : 1);
  constexpr u32 DOWN = ceil_div(S::TILE, ROWS_APART);
  constexpr u32 IN_STEP = ceil_div(TILE_K, K_APART);
  const auto is_inside = [&](u32 row, u32 step, u32 k) {
    return row < S(gemm).rows && step < work.steps.end - work.steps.begin && k < gemm.k;
  };
  if constexpr (IS_QUANTISED<O> && !IS_REORDERED) {
    // The first and the last of a row's scales in each step.
    share_out<S, lesser(STEPS, 4) * 2 * S::COUNT * S::TILE, THREADS>(gemm, work, [&](u32 i) {
      const u32 row = S::first_row(work) + i % S::TILE;
      const int piece = i / S::TILE % S::COUNT;
      const u32 half = i / (S::TILE * S::COUNT);
      const u32 k = k_of(half / 2) + half % 2 * (TILE_K / 2);
      if (!is_inside(row, half / 2, k)) return;
      const BlockScales<O> scales(gemm, piece, work.batch);
      prefetch_to_l2(scales.of_row(row) + scales.block_of(k) * scales.inc(gemm));
      if constexpr (S::FOUR_BIT && HAS_ZEROS)
        prefetch_to_l2(Weights(gemm, piece, work.batch).zeros_of(row) + scales.block_of(k) * gemm.args.shape.inc_zeros);
    });
  }
  // Neighbouring threads take lines that are near each other in memory.
  constexpr u32 ALONG = STEPS * IN_STEP;
  share_out<S, S::COUNT * DOWN * ALONG, THREADS>(gemm, work, [&](u32 i) {
    const u32 down = S::K_MAJOR ? i / ALONG : i % (S::COUNT * DOWN);
    const u32 along = S::K_MAJOR ? i % ALONG : i / (S::COUNT * DOWN);
    const u32 row = S::first_row(work) + down % DOWN * ROWS_APART;
    const u32 k = k_of(along / IN_STEP) + along % IN_STEP * K_APART;
    if (is_inside(row, along / IN_STEP, k)) prefetch_to_l2(S(gemm, down / DOWN).at(row, k, work.batch));
  });
}

// For a block's first THREADS threads. k_of(work, i) is where its i-th step starts. More than some tens of kilobytes
// would hold up the kernel before, or the block's own first loads.
template <int MOST_STEPS, int MOST_BYTES, int THREADS, bool OF_X, bool OF_Y, class KOfStep>
GEMMJIT_INLINE void prefetch_first_steps(const Arguments& args, KOfStep k_of) {
  constexpr int BYTES =
      (X::COUNT * X::TILE * X::BYTES / (X::FOUR_BIT ? 8 : 1) + Y::COUNT * Y::TILE * Y::BYTES) * TILE_K;
  constexpr int STEPS = lesser(MOST_STEPS, greater(MOST_BYTES / BYTES, 1));
  if constexpr (PREFETCHED<X> || PREFETCHED<Y>) {
    const Gemm gemm(args, Gemm::Early{});
    for_each_work<Walk::peek, u32>(gemm, [&](const Work& work) {
      const auto k_of_own = [&](u32 i) { return k_of(work, i); };
      if constexpr (OF_X && PREFETCHED<X>) prefetch_side<X, STEPS, THREADS>(gemm, work, k_of_own);
      if constexpr (OF_Y && PREFETCHED<Y>) prefetch_side<Y, STEPS, THREADS>(gemm, work, k_of_own);
    });
  }
}

// For the kernels that load into registers.
template <int MOST_STEPS, int THREADS>
GEMMJIT_INLINE void prefetch_first_steps(const Arguments& args) {
  prefetch_first_steps<MOST_STEPS, 20'000, THREADS, true, true>(
      args, [](const Work& work, u32 i) { return (work.steps.begin + i) * TILE_K; });
}

}  // namespace gemmjit::kernel
