// Threads copy a tile where there is no TMA, or TMA cannot address it or is slow at it. What lies past k becomes zero.
// What lies past the last row may be left as it was: it only reaches sums that are not stored.
#pragma once

#include "nvidia/load/pipeline.cuh"

namespace gemmjit::kernel {

// By cp.async, in units as wide as the operand's alignment.
template <class S>
struct AsyncCopy {
  static constexpr int UNIT = S::ALIGN / S::BYTES;
  static constexpr int AT_ONCE = 8;
  static constexpr bool WHOLE_UNITS =
      UNIT == 1 || !ragged<(S::K_MAJOR ? K : S::ROWS), UNIT*(S::K_MAJOR ? K_IN_ELEMENT<typename S::Operand>
                                                                        : ROWS_IN_ELEMENT<typename S::Operand>)>;
  // Short lines that share sectors are far faster through the L1 cache. Any others are slower.
  static constexpr i64 PITCH = S::Operand::KNOWN_LD * S::BYTES;
  static constexpr bool PAST_L1 = S::ALIGN == 16 && (S::IS_GATHERED || PITCH < 0 || PITCH > 128 || PITCH % 32 == 0);

  GEMMJIT_INLINE void start(int /*i*/, u32 to, const typename S::Type* from, int count, bool inside, bool in_tile) {
    if (S::K_MAJOR ? inside : in_tile)
      copy_async<S::ALIGN, WHOLE_UNITS, PAST_L1>(to, from, inside ? count * S::BYTES : 0);
  }
  GEMMJIT_INLINE void end(int /*i*/, u32 /*to*/) {}
};

// Through registers, for an alignment under 4 bytes.
template <class S>
struct RegisterCopy {
  static constexpr int UNIT = 16 / S::BYTES;
  static constexpr int AT_ONCE = S::BYTES == 1 ? 1 : LOADER_REGISTERS > 56 ? 4 : 2;
  Packet<u32, 4> values[AT_ONCE];

  GEMMJIT_INLINE void start(int i, u32 /*to*/, const typename S::Type* from, int count, bool inside, bool in_tile) {
    load_run<UNIT, S::ALIGN, OPEN>(values[i].at, from, inside && in_tile ? count : 0);
  }
  GEMMJIT_INLINE void end(int i, u32 to) { store_shared(to, values[i]); }
};

template <class S>
constexpr bool THROUGH_REGISTERS = !Staged<S>::BY_TMA && S::ALIGN < 4;

// Where a gathered operand's lines lie along k, every step has the same ones. Each thread then looks up its own once.
template <class S>
struct GatheredLines {
  using Layout = typename Staged<S>::Layout;
  static constexpr bool ARE_KEPT = S::IS_GATHERED && S::K_MAJOR && !S::PACKED && S::ALIGN == 16;
  static constexpr int UNIT = AsyncCopy<S>::UNIT;
  static constexpr int ACROSS = Layout::WIDTH / UNIT;
  static constexpr int LINES = COPIERS / ACROSS;
  static constexpr int PASSES = ARE_KEPT ? ceil_div(Layout::OUTER, LINES) : 1;

  u32 sources[PASSES];

  GEMMJIT_INLINE GatheredLines(const S& side, const Work& work) {
#pragma unroll
    for (int pass = 0; pass < (ARE_KEPT ? PASSES : 0); ++pass)
      sources[pass] = side.source_of(S::first_row(work) + threadIdx.x % COPIERS / ACROSS + pass * LINES);
  }

  GEMMJIT_INLINE void copy(const S& side, const Work& work, u32 k, u32 tile) const {
    const u32 inner = threadIdx.x % ACROSS * UNIT;
    const u32 outer = threadIdx.x % COPIERS / ACROSS;
    const int lines = lesser(static_cast<int>(side.rows - S::first_row(work)), S::TILE) - static_cast<int>(outer);
    const auto* first = whole(side.at(0, k + inner, work.batch));
#pragma unroll
    for (int i = 0; i < Layout::PANELS * PASSES; ++i) {
      const int along = i / PASSES * Layout::WIDTH;
      const int line = i % PASSES * LINES;
      const u32 source = here(sources[i % PASSES]);
      const int count =
          ragged<K, TILE_K> ? greater(lesser(static_cast<int>(side.k - k - inner) - along, UNIT), 0) : UNIT;
      AsyncCopy<S>().start(i, Layout::at(tile, inner, outer, along, line), first + along + source * side.ld,
                           side.gemm.is_stored(source) ? count : 0, line < lines, true);
    }
  }
};

// Walks the tile panel by panel, in passes of as many lines as the threads cover.
template <class S>
GEMMJIT_INLINE void copy_tile(const S& side, const Work& work, u32 k, u32 tile) {
  using Layout = typename Staged<S>::Layout;
  using Copy = Choose<THROUGH_REGISTERS<S>, RegisterCopy<S>, AsyncCopy<S>>;
  constexpr int ACROSS = Layout::WIDTH / Copy::UNIT;
  constexpr int LINES = COPIERS / ACROSS;
  constexpr int PASSES = ceil_div(Layout::OUTER, LINES);
  constexpr int AT_ONCE = lesser(PASSES, Copy::AT_ONCE);
  const u32 inner = threadIdx.x % ACROSS * Copy::UNIT;
  const u32 outer = threadIdx.x % COPIERS / ACROSS;
  const int rows =
      lesser(static_cast<int>(side.rows - S::first_row(work)), S::TILE) / ROWS_IN_ELEMENT<typename S::Operand>;
  const int depth =
      ceil_div(ragged<K, TILE_K> ? static_cast<int>(side.k - k) : TILE_K, K_IN_ELEMENT<typename S::Operand>);
  const int lines = (S::K_MAJOR ? rows : depth) - static_cast<int>(outer);
  const auto* first = whole(side.at(S::first_row(work), k, work.batch) + outer * side.ld + inner);
#pragma unroll(THROUGH_REGISTERS <S> ? 1 : Layout::PANELS)
  for (int panel = 0; panel < Layout::PANELS; ++panel) {
    const int length = (S::K_MAJOR ? depth : rows) - static_cast<int>(inner) - panel * Layout::WIDTH;
    if (!S::K_MAJOR && length <= 0) break;
    const int count = greater(lesser(length, Copy::UNIT), 0);
    const auto* from = first + panel * Layout::WIDTH;
#pragma unroll 1
    for (int pass = 0; pass < PASSES && (!S::K_MAJOR || pass * LINES < rows); pass += AT_ONCE) {
      const auto place = [&](int i) {
        return Layout::at(tile, inner, outer + i * LINES % 8, panel * Layout::WIDTH, pass * LINES + i * LINES / 8 * 8);
      };
      const auto in_tile = [&](int i) {
        return Layout::OUTER % (LINES * AT_ONCE) == 0 || outer + (pass + i) * LINES < Layout::OUTER;
      };
      Copy copy;
      u32 sources[AT_ONCE] = {};
#pragma unroll
      for (int i = 0; i < (S::IS_GATHERED ? AT_ONCE : 0); ++i)
        sources[i] = side.source_of((S::K_MAJOR ? S::first_row(work) : k) + outer + (pass + i) * LINES);
#pragma unroll
      for (int i = 0; i < AT_ONCE; ++i, from += LINES * side.ld) {
        const bool inside = (!S::K_MAJOR && !ragged<K, TILE_K>) || (pass + i) * LINES < lines;
        if constexpr (S::IS_GATHERED) {
          const u32 along = (S::K_MAJOR ? k : S::first_row(work)) + inner + panel * Layout::WIDTH;
          from = side.in_source(sources[i], along, work.batch);
        }
        copy.start(i, place(i), from, S::IS_GATHERED && from == nullptr ? 0 : count, inside, in_tile(i));
      }
#pragma unroll
      for (int i = 0; i < AT_ONCE; ++i) {
        if (in_tile(i)) copy.end(i, place(i));
      }
    }
  }
}

template <class S>
GEMMJIT_INLINE void copy_pieces(const Gemm& gemm, const Work& work, u32 k, const Stage& stage) {
  if constexpr (!Staged<S>::BY_TMA && !S::PACKED && !GatheredLines<S>::ARE_KEPT) {
#pragma unroll
    for (int piece = 0; piece < S::COUNT; ++piece) copy_tile(S(gemm, piece), work, k, stage.tile<S>(piece));
  }
}

using Gathered = Choose<GATHER == Gather::a, SideA, SideB>;

// All that threads bring to a stage from the caller's own memory.
GEMMJIT_INLINE void copy_operands(const Gemm& gemm, const Work& work, u32 k, const Stage& stage,
                                  const GatheredLines<Gathered>& gathered) {
  copy_pieces<X>(gemm, work, k, stage);
  copy_pieces<Y>(gemm, work, k, stage);
  if constexpr (GatheredLines<Gathered>::ARE_KEPT) gathered.copy(Gathered(gemm), work, k, stage.tile<Gathered>(0));
}

}  // namespace gemmjit::kernel
