// The pipeline of a persistent kernel: a circle of stages in shared memory, which the loader fills and the consumers
// release. Without a loader the consumers fill it themselves, and use it for D when they are done.
#pragma once

#include "nvidia/load/pack.cuh"
#include "nvidia/load/swizzle.cuh"
#include "nvidia/store/shared_sums.cuh"

namespace gemmjit::kernel {

constexpr int WARPGROUP = 128;
constexpr int CONSUMERS = WAVES_M * WAVES_N;  // of one stage. With two TEAMS of them, each takes every other tile
constexpr int THREADS = (TEAMS * WAVES_K * CONSUMERS + (!HAS_LOADER ? 0 : IN_TERMS ? 2 : 1)) * WARPGROUP;
constexpr int COPIERS = HAS_LOADER ? WARPGROUP : THREADS;
constexpr bool TRADES_REGISTERS = THREADS * RESIDENT > 256;  // else every thread starts with all it can have
static_assert(CLUSTER <= MOST_IN_CLUSTER);

// The next kernel's prefetches would take memory's time from this one, so the loader lets it in after its last request.
// A later launch of the same call has nothing to prefetch.
constexpr Gemm::Wait WAIT = TO_SCRATCH || GEMMJIT_REDUCES ? Gemm::Wait::and_let_next_in : Gemm::Wait::only;

// How many of GRAIN columns a tile takes, and at least one.
GEMMJIT_INLINE u32 grains_of(const Gemm& gemm, const Work& work) {
  return GRAIN == TILE_N ? 1 : greater(ceil_div(static_cast<u32>(gemm.n) - work.column, GRAIN), 1U);
}

// The last two coordinates of a box of lines for TMA. Where they are CLIPPED, TMA neither reads nor writes those from
// `end` on. Such a map has two axes that both step by one line. The first is CLIP_LINES long, so a box that starts
// `count` before its end has that many lines in bounds. A last axis takes those CLIP_LINES off again, by wrapping round
// 2^64. Moving the map's base back instead is no use: a load that fills with zeros faults unless the base is mapped.
template <bool CLIPPED>
struct Lines {
  u32 line, matrix;

  GEMMJIT_INLINE Lines(u32 first, i64 end, u32 batch) : line(first), matrix(batch) {
    if (!CLIPPED) return;
    const int count = greater(static_cast<int>(end - first), 0);
    line = CLIP_LINES - count;
    matrix = first + count;
  }
};

// TMA's elements have up to 8 bytes, so it takes a c64 for two.
constexpr u32 TMA_PARTS = same<Acc, c64> ? 2 : 1;

// One operand's part of a stage.
template <class S>
struct Staged {
  static constexpr bool K_MAJOR = S::PACKED ? Packing<S>::K_MAJOR : S::K_MAJOR;
  static constexpr bool BY_TMA =
      HAS_LOADER && (S::PACKED || (S::ALIGN == 16 && (COPY & S::FLAG) == 0 && !S::IS_GATHERED));
  static constexpr int SHARERS = S::IS_A ? CLUSTER_N : CLUSTER_M;
  static constexpr bool SHARED = SHARERS > 1;
  static constexpr int ACROSS = S::TILE / ROWS_IN_ELEMENT<typename S::Operand>;
  static constexpr int ALONG = TILE_K / K_IN_ELEMENT<typename S::Operand>;
  using Layout = Swizzled<S::BYTES, K_MAJOR ? ALONG : ACROSS, K_MAJOR ? ACROSS : ALONG>;
  static_assert(BY_TMA || !SHARED);

  // Of each piece. Y grows when it is split into terms.
  static constexpr u32 BYTES =
      ceil_div(greater<u32>(Layout::BYTES, HAS_LOADER&& IN_TERMS&& same<S, Y> ? S::TILE * 64 * TERMS : 0), 1024) * 1024;

  // Whether TMA brings only the grains that a tile has.
  static constexpr bool BY_GRAINS = !S::IS_A && GRAIN < TILE_N;

  // TMA is slow to fill lines beyond a matrix with zeros, so it is asked for no more rows than there are.
  static GEMMJIT_INLINE u32 tma_bytes(const Gemm& gemm, const Work& work) {
    if constexpr (!BY_TMA) return 0;
    if constexpr (BY_GRAINS) return grains_of(gemm, work) * GRAIN * (Layout::BYTES / S::TILE);
    if constexpr (!K_MAJOR || SHARED || IN_TERMS) return S::COUNT * Layout::BYTES;
    const i64 rows = known_or<S::ROWS>(S::IS_A ? gemm.args.shape.m : gemm.args.shape.n);
    return S::COUNT * Layout::BYTES / S::TILE * static_cast<u32>(lesser<i64>(rows, S::TILE));
  }

  static GEMMJIT_INLINE u64 descriptor(u32 address, u32 row, u32 k) {
    return K_MAJOR ? Layout::descriptor(address, k, row) : Layout::descriptor(address, row, k);
  }
};

// Shared memory: the stages, each X then Y; the consumers' buffers for D; the barriers; the stages' scales.
constexpr u32 Y_OFFSET = X::COUNT * Staged<X>::BYTES;
constexpr u32 CHUNKS_OFFSET = HAS_LOADER ? STAGES * STAGE_BYTES : 0;
constexpr u32 BARRIERS_OFFSET =
    greater<u32>(CHUNKS_OFFSET + TEAMS * CONSUMERS * STORE_BYTES, SUMS_MEET ? WAVES_K* LAYER_BYTES : 0);
constexpr u32 SCALES_OFFSET = BARRIERS_OFFSET + STAGES * 24;
static_assert(Y_OFFSET + Y::COUNT * Staged<Y>::BYTES <= STAGE_BYTES && STAGE_BYTES % 1024 == 0);

constexpr bool ANY_BY_TMA = Staged<X>::BY_TMA || Staged<Y>::BY_TMA;
constexpr bool ALL_BY_TMA = Staged<X>::BY_TMA && Staged<Y>::BY_TMA;

// The rank in the cluster of the first block that this one shares its loads with.
GEMMJIT_INLINE u32 first_sharer() { return IN_CLUSTER ? rank_in_cluster() / CLUSTER * CLUSTER : 0; }

// The lanes of a consumer warp that signal a stage's release: to each block that shares loads, and to their own. Where
// threads fill the stage, all do: it costs nothing measurable, and racecheck does not take one lane's word for the
// rest.
constexpr int SHARERS_SIGNALS = CLUSTER > 1 ? CLUSTER : 0;
constexpr int OWN_SIGNALS = !ALL_BY_TMA ? 32 : CLUSTER == 1 ? 1 : 0;

// A place in the pipeline.
struct Stage {
  u32 index = 0;
  u32 phase = 0;
  u32 base = uniform(shared_base());  // or it would be read from a slow special register at every use

  GEMMJIT_INLINE u32 address() const { return base + index * STAGE_BYTES; }
  GEMMJIT_INLINE u32 loaded() const { return base + BARRIERS_OFFSET + index * 8; }
  GEMMJIT_INLINE u32 converted() const { return loaded() + STAGES * 8; }
  GEMMJIT_INLINE u32 emptied() const { return loaded() + STAGES * 16; }

  // Where a piece of X or Y lies. B is the same for each.
  template <class S>
  GEMMJIT_INLINE u32 tile(int piece) const {
    return address() + (same<S, Y> ? Y_OFFSET : 0) + piece % S::COUNT * Staged<S>::BYTES;
  }

  GEMMJIT_INLINE void skip(u32 count) {
    phase ^= (index + count) / STAGES % 2;
    index = (index + count) % STAGES;
  }

  // Each layer of consumers along K has every WAVES_K-th stage.
  GEMMJIT_INLINE void advance(u32 by = 1) {
    index += by;
    if (index >= STAGES) {
      index = by == 1 ? 0 : index - STAGES;
      phase ^= 1;
    }
  }

  // Each consumer warp tells every loader that writes this stage.
  GEMMJIT_INLINE void release(u32 lane = threadIdx.x % 32) const {
    if (OWN_SIGNALS != 0 && lane < greater(OWN_SIGNALS, 1)) arrive(emptied());
    if (SHARERS_SIGNALS != 0 && lane < greater(SHARERS_SIGNALS, 1)) arrive_in_block(emptied(), first_sharer() + lane);
  }

  // The same where the lanes have read it themselves.
  GEMMJIT_INLINE void release_after_reads() const {
    __syncwarp();
    release();
  }
};

// The kernel has a parameter only for those that it uses.
struct Maps {
  const TensorMap* by_role[static_cast<int>(Role::count)];

  template <class O>
  GEMMJIT_INLINE const TensorMap* of() const {
    return by_role[O::INDEX];
  }
};

// For two of the loader's threads. Lanes that set up a barrier each would take turns, with a fence for every one.
GEMMJIT_INLINE void set_up_pipeline(const Maps& maps) {
  if (threadIdx.x == THREADS - WARPGROUP + 32) {
#pragma unroll
    for (u32 i = 0; i < STAGES; ++i) {
      const Stage stage{i, 0, shared_base()};
      init_barrier(stage.loaded(), (ANY_BY_TMA ? 1 : 0) + (ALL_BY_TMA ? 0 : WARPGROUP) + (SCALE_BYTES != 0 ? 32 : 0));
      if (IN_TERMS) init_barrier(stage.converted(), WARPGROUP);
      if (TEAMS > 1 && i < 2) init_barrier(stage.converted(), CONSUMERS * 4);  // these tell the teams their turns
      init_barrier(stage.emptied(), CONSUMERS * 4 * (OWN_SIGNALS + SHARERS_SIGNALS));
    }
    if constexpr (HAS_INBOX) Inbox::set_up();
    publish_barriers();
  }
  if (threadIdx.x == THREADS - WARPGROUP) {
    if (Staged<SideA>::BY_TMA) prefetch_map(maps.of<operand::a>());
    if (Staged<SideA>::BY_TMA && PIECES > 1) prefetch_map(maps.of<operand::up>());
    if (Staged<SideB>::BY_TMA) prefetch_map(maps.of<operand::b>());
    if (CHUNK_Y != 0) prefetch_map(maps.of<operand::d>());
  }
}

}  // namespace gemmjit::kernel
