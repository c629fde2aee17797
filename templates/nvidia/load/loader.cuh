// The loader's life: it fills the pipeline's stages with the operands' tiles, and runs ahead into the next tile.
#pragma once

#include "nvidia/load/copy.cuh"
#include "nvidia/load/staged_inputs.cuh"

namespace gemmjit::kernel {

// One thread asks TMA for an operand's tile. Where blocks share it, each fetches some of the lines for all.
template <class S>
GEMMJIT_INLINE void request_tile(const S& side, const TensorMap* map, const Work& work, u32 k, u32 to, u32 barrier) {
  using Layout = typename Staged<S>::Layout;
  constexpr bool CLIPPED = RAGGED == Ragged::k;
  constexpr int SHARERS = Staged<S>::SHARERS;
  constexpr u32 ALONG_M = (1 << CLUSTER_M) - 1;
  constexpr u32 ALONG_N = ((1 << CLUSTER) - 1) / ALONG_M;
  const u32 own_m = blockIdx.x % CLUSTER_M;
  const u32 own_n = blockIdx.x % CLUSTER / CLUSTER_M;
  k /= K_IN_ELEMENT<typename S::Operand>;
  // TMA is slow to fill a box with zeros. One that lies past the last row reaches no result, so any other does as well.
  const auto row_at = [&](u32 in_tile) {
    constexpr u32 TOGETHER = ROWS_IN_ELEMENT<typename S::Operand>;
    const u32 row = S::first_row(work) / TOGETHER + in_tile;
    return S::OVERHANGS && row * TOGETHER >= static_cast<u32>(side.rows) ? 0 : row;
  };
  const auto request = [&](u32 line) {
    const u32 first = Staged<S>::K_MAJOR ? row_at(line) : static_cast<u32>(side.gemm.first_k) + k + line;
    const auto [outer, matrix] = Lines<CLIPPED>(first, side.gemm.first_k + side.k, side.stride == 0 ? 0 : work.batch);
#pragma unroll
    for (int panel = 0; panel < Layout::PANELS; ++panel) {
      const u32 place = to + panel * Layout::PANEL_BYTES + line * Layout::SPAN;
      const u32 along = (Staged<S>::K_MAJOR ? k + panel * Layout::WIDTH : row_at(panel * Layout::WIDTH)) * TMA_PARTS;
      if constexpr (Staged<S>::SHARED) {
        tma_multicast<CLIPPED>((S::IS_A ? ALONG_N << own_m : ALONG_M << own_n * CLUSTER_M) << first_sharer(), place,
                               map, barrier, along, outer, matrix);
      } else {
        tma_load<CLIPPED>(place, map, barrier, along, outer, matrix);
      }
    }
  };
  if constexpr (Staged<S>::BY_GRAINS) {
#pragma unroll 1
    for (u32 grain = own_m; grain < grains_of(side.gemm, work); grain += SHARERS) request(grain * GRAIN);
  } else {
    request((S::IS_A ? own_n : own_m) * (Layout::OUTER / SHARERS));
  }
}

template <class S>
GEMMJIT_INLINE void request_pieces(const Gemm& gemm, const Maps& maps, const Work& work, u32 k, const Stage& stage) {
  if constexpr (Staged<S>::BY_TMA) {
#pragma unroll
    for (int piece = 0; piece < S::COUNT; ++piece) {
      const TensorMap* map = piece == 0 ? maps.of<typename S::Operand>() : maps.of<operand::up>();
      request_tile(S(gemm), map, work, k, stage.tile<S>(piece), stage.loaded());
    }
  }
}

GEMMJIT_INLINE void fill_stage(const Gemm& gemm, const Maps& maps, const Work& work, u32 k, const Stage& stage,
                               const GatheredLines<Gathered>& gathered) {
  if (ANY_BY_TMA && (ALL_BY_TMA || threadIdx.x % WARPGROUP == 0)) {
    arrive_expecting(stage.loaded(), Staged<X>::tma_bytes(gemm, work) + Staged<Y>::tma_bytes(gemm, work));
    request_pieces<X>(gemm, maps, work, k, stage);
    request_pieces<Y>(gemm, maps, work, k, stage);
  }
  copy_operands(gemm, work, k, stage, gathered);
  if constexpr (THROUGH_REGISTERS<X> || THROUGH_REGISTERS<Y>) {
    wait_for_copies();
    arrive(stage.loaded());
  } else if constexpr (!ALL_BY_TMA) {
    arrive_after_copies(stage.loaded());
  }
}

// Whether an operand's first stages are loaded while the kernel before still runs. Groups' ends are not known by then.
template <class S>
constexpr bool PRELOADED = (CONSTANT & S::FLAG) != 0 && ALL_BY_TMA && !S::PACKED && RAGGED == Ragged::none;
constexpr bool PRELOADS = PRELOADED<X> || PRELOADED<Y>;

// Returns the count of stages that it has begun to fill.
GEMMJIT_INLINE u32 preload(const Arguments& args, const Maps& maps, Stage stage) {
  u32 count = 0;
  const Gemm gemm(args, Gemm::Early{});
  for_each_work<Walk::peek, u32>(gemm, [&](const Work& work) {
#pragma unroll 1
    for (; count < lesser<u32>(work.steps.end - work.steps.begin, STAGES); ++count, stage.advance()) {
      const u32 k = (work.steps.begin + count) * TILE_K;
      arrive_expecting(stage.loaded(), Staged<X>::tma_bytes(gemm, work) + Staged<Y>::tma_bytes(gemm, work));
      if constexpr (PRELOADED<X>) request_pieces<X>(gemm, maps, work, k, stage);
      if constexpr (PRELOADED<Y>) request_pieces<Y>(gemm, maps, work, k, stage);
    }
  });
  return count;
}

// Widening has to start early to keep up with memory. So the first stage, and its scales, get to arrive before the
// queues are full.
constexpr int FIRST_STAGES = ceil_div(24 << 10, X::COUNT* Staged<X>::BYTES);
constexpr bool STARTS_GENTLY = X::FOUR_BIT && !PRELOADS && FIRST_STAGES < STAGES;

// The life of its spare warps, where they have nothing to copy.
GEMMJIT_INLINE void run_scale_loader(const Arguments& args, Stage stage) {
  const Gemm gemm(args, WAIT);
  for_each_work<Walk::ahead, u32>(gemm, [&](const Work& work) {
#pragma unroll 1
    for (u32 step = work.steps.begin; step < work.steps.end; ++step, stage.advance())
      bring_scales(gemm, work, step * TILE_K, stage);
#pragma unroll 1
    for (u32 i = 0; i < StagedInputs::count(gemm); ++i, stage.advance()) bring_no_scales(stage);
  });
}

GEMMJIT_INLINE void run_loader(const Arguments& args, const Maps& maps) {
  if constexpr (TRADES_REGISTERS) shrink_registers<LOADER_REGISTERS>();
  Stage stage;
  // One thread is enough for TMA, but it takes a warp to walk groups.
  constexpr bool HAS_HELP = ALL_BY_TMA && RAGGED == Ragged::n;
  if constexpr (ALL_BY_TMA) {
    const bool is_spare = uniform(threadIdx.x / 32 % 4) != 0;
    if (SCALE_BYTES != 0 && is_spare) run_scale_loader(args, stage);
    if (is_spare || (!HAS_HELP && !elect_one())) return;
  }
  u32 preloaded = 0;
  if constexpr (PRELOADS) preloaded = preload(args, maps, stage);
  // It finds its first tile before it waits, unless that takes the groups' ends.
  const Gemm gemm(args, RAGGED == Ragged::none ? Gemm::Wait::for_scalars : WAIT);
  bool is_gentle = STARTS_GENTLY;  // only in the first tile, where the first stage is still in its first phase
  for_each_work<Walk::ahead, u32>(gemm, [&](const Work& work) {
    if (HAS_HELP && !elect_one()) return;
    if (RAGGED == Ragged::none) wait_for_earlier_kernels();
    const GatheredLines<Gathered> gathered(Gathered{gemm}, work);
#pragma unroll 1
    for (u32 step = work.steps.begin; step < work.steps.end; ++step, stage.advance()) {
      if (PRELOADS && preloaded != 0) {
        --preloaded;  // it does not wait, since such a stage may have been filled and released already
        if constexpr (!PRELOADED<X>) request_pieces<X>(gemm, maps, work, step * TILE_K, stage);
        if constexpr (!PRELOADED<Y>) request_pieces<Y>(gemm, maps, work, step * TILE_K, stage);
      } else {
        if (is_gentle && step == work.steps.begin + FIRST_STAGES) wait_barrier(Stage{0, 0, stage.base}.loaded(), 0);
        if (!ALL_BY_TMA) bring_scales(gemm, work, step * TILE_K, stage);
        wait_barrier(stage.emptied(), stage.phase ^ 1);
        fill_stage(gemm, maps, work, step * TILE_K, stage, gathered);
      }
    }
    is_gentle = false;
    StagedInputs::request(gemm, maps, work, stage);
  });
  let_next_kernel_in();
  if constexpr (!ALL_BY_TMA) wait_for_copies();
  if (HAS_HELP && !elect_one()) return;
  if constexpr (CLUSTER > 1) {
    // The block may not leave while others still signal its barriers.
#pragma unroll 1
    for (int i = 0; i < STAGES; ++i, stage.advance()) wait_barrier(stage.emptied(), stage.phase ^ 1);
  }
}

}  // namespace gemmjit::kernel
