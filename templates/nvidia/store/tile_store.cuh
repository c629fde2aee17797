// Chooses how a consumer warpgroup stores its sums. They pass through shared memory, so that global memory sees whole
// lines: finished, where K is whole and TMA brings what matrices the epilogue reads; else as sums, which the threads
// then deliver.
#pragma once

#include "nvidia/store/column_store.cuh"
#include "nvidia/store/thread_store.cuh"
#include "nvidia/store/tma_store.cuh"

namespace gemmjit::kernel {

class TileStore {
  static constexpr bool ALWAYS_FINISHES = StagedInputs::BRING_C && !ragged<M, TMA_ROWS>;

 public:
  GEMMJIT_INLINE TileStore(const Consumer& consumer, const Maps& maps)
      : consumer_(consumer), by_tma_(consumer, maps), by_columns_(consumer), by_threads_(consumer) {}

  // While the tile is multiplied, brings what the threads are to fetch into their registers, or the L2 cache.
  GEMMJIT_INLINE void prefetch(const Work& work) {
    by_tma_.load_vectors(work);
    if (TO_SCRATCH || work.split != 0 || (WAVES_K > 1 && consumer_.warpgroup >= CONSUMERS)) return;
    prefetch_each(work, List<operand::bias, operand::scale_a, operand::scale_b>{}, GATE == Gate::none);
    prefetch_each(work, Inputs{}, true);
    prefetch_each(work, List<operand::c>{}, GATE == Gate::none && consumer_.gemm.reads_c());
  }

  GEMMJIT_INLINE void store(const Sums& sums, const Work& work, Stage& stage) {
    if constexpr (SUMS_MEET) {
      by_threads_.store_together(sums, work);
    } else if (finishes()) {
      if constexpr (CHUNK_Y != 0) by_tma_.store(sums, work, stage);
      if constexpr (BY_COLUMNS) by_columns_.store(sums, work);
    } else if constexpr (!ALWAYS_FINISHES) {
      by_threads_.store(sums, work);
    }
  }

  // With two teams: lets the other start on its tile, once this one has asked the tensor cores for all of its own.
  // A wait by parity tells only neighbouring phases apart, so every stage before the other's first must be loaded.
  GEMMJIT_INLINE void pass_turn(Stage stage) const {
    if (TEAMS == 1) return;
#pragma unroll 1
    for (u32 i = 0; i < StagedInputs::count(consumer_.gemm); ++i, stage.advance())
      wait_barrier(stage.loaded(), stage.phase);
    __syncwarp();
    if (threadIdx.x % 32 == 0) arrive(Stage{1 - consumer_.warpgroup / CONSUMERS, 0, stage.base}.converted());
  }

  // For while the tensor cores are busy.
  GEMMJIT_INLINE void send_held() { by_tma_.send_held(); }

  GEMMJIT_INLINE void drain() {
    if constexpr (CHUNK_Y != 0) by_tma_.drain();
    if constexpr (BY_COLUMNS) by_columns_.drain();
  }

 private:
  GEMMJIT_INLINE bool finishes() const {
    const Gemm& gemm = consumer_.gemm;
    return (BY_COLUMNS || stores_by_tma(gemm)) && (StagedInputs::BRING_C || !gemm.reads_c());
  }

  template <class... O>
  GEMMJIT_INLINE void prefetch_each([[maybe_unused]] const Work& work, List<O...> /*all*/, bool is_read) const {
    if (is_read) (prefetch_one<O>(work), ...);
  }

  template <class O>
  GEMMJIT_INLINE void prefetch_one([[maybe_unused]] const Work& work) const {
    if constexpr (O::SPAN > Span::scalar && O::SPAN != Span::own && !HeldVectors::HAVE<O> &&
                  !(O::SPAN == Span::matrix && ALWAYS_FINISHES)) {
      if (O::SPAN == Span::matrix && finishes()) return;
      constexpr u32 LINE = 128 / sizeof(typename O::Type);
      constexpr u32 DOWN = O::SPAN == Span::column ? 1 : ceil_div(TILE_M / NEIGHBOURS, LINE);
      constexpr u32 APART = O::SPAN == Span::matrix ? 1 : O::SPAN == Span::column ? LINE : TILE_N;
      const Gemm& gemm = consumer_.gemm;
#pragma unroll 1
      for (u32 i = thread_here() % (CONSUMERS * WARPGROUP); i < DOWN * ceil_div(TILE_N, APART);
           i += CONSUMERS * WARPGROUP) {
        const u32 row = work.row / NEIGHBOURS + i % DOWN * LINE;
        const u32 column = work.column + i / DOWN * APART;
        if (row < gemm.rows() && column < gemm.n) prefetch_to_l2(O::at(gemm.args, row, column, work.batch));
      }
    }
  }

  Consumer consumer_;
  TmaStore by_tma_;
  ColumnStore by_columns_;
  ThreadStore by_threads_;
};

}  // namespace gemmjit::kernel
