// Where a consumer warpgroup's sums lie in its tile, and what its ways of storing them share.
#pragma once

#include "common/epilogue.cuh"
#include "nvidia/load/pipeline.cuh"
#include "nvidia/multiply/pairs.cuh"

namespace gemmjit::kernel {

// A warpgroup holds SLABS slabs, each 64 rows of X by WIDE rows of Y. Lane 4g + t of warp w holds, at index
// 4j + 2h + e, row 16w + g + 8h of X and row 8j + 2t + e of Y.
constexpr int SLABS = X::TILE / 64 / X::WAVES;
constexpr int WIDE = Y::TILE / Y::WAVES;
constexpr int SUMS = WIDE / 2;
using Sums = Acc[SLABS * PIECES * SUMS];
static_assert(SLABS * 64 * X::WAVES == X::TILE && WIDE % 8 == 0);

// Where the sums of a slab start, for a piece of A.
GEMMJIT_INLINE constexpr int sums_of(int slab, int piece) { return (slab * PIECES + piece) * SUMS; }

// Where X is loaded across its rows, in fp8, in 4 bits or for plain FMA, a lane holds neighbours instead: 16w + 2g + h.
// With AWQ's order of rows, two warps share each word.
constexpr bool PAIRED_ROWS = !Staged<X>::K_MAJOR && X::BYTES != 2 && X::BYTES != 16 && !IN_TERMS && !IN_TF32;
constexpr int ROW_STEP = FORMAT == WeightFormat::awq ? 2 : PAIRED_ROWS ? 1 : 8;

GEMMJIT_INLINE u32 x_origin(u32 consumer) { return (Y::WAVES == 1 ? consumer : consumer % X::WAVES) * SLABS * 64; }
GEMMJIT_INLINE u32 y_origin(u32 consumer) { return Y::WAVES == 1 ? 0 : consumer / X::WAVES * WIDE; }

GEMMJIT_INLINE u32 lane_x(int h, u32 thread = threadIdx.x) {
  const u32 g = thread % 32 / 4;
  const u32 w = thread / 32 % 4;
  if constexpr (FORMAT == WeightFormat::awq) return w / 2 * 32 + g / 2 * 8 + w % 2 * 4 + g % 2 + ROW_STEP * h;
  return w * 16 + (PAIRED_ROWS ? 2 * g : g) + ROW_STEP * h;
}
GEMMJIT_INLINE u32 lane_y(int e, u32 thread = threadIdx.x) { return thread % 4 * 2 + e; }

// Names of barriers, after the two of __syncthreads and deliver_shared_sums.
constexpr u32 CONVERTER_BARRIER = 2;
constexpr u32 FIRST_CONSUMER_BARRIER = 3;

struct Consumer {
  const Gemm& gemm;
  u32 index;  // among those of its tile
  u32 warpgroup;

  static GEMMJIT_INLINE bool leads() { return threadIdx.x % WARPGROUP == 0; }
  GEMMJIT_INLINE void sync() const { sync_threads(FIRST_CONSUMER_BARRIER + warpgroup, WARPGROUP); }
  GEMMJIT_INLINE u32 first_x(int slab) const { return x_origin(index) + slab * 64; }
  GEMMJIT_INLINE u32 first_y() const { return y_origin(index); }
  GEMMJIT_INLINE u32 memory() const { return shared_base() + CHUNKS_OFFSET + warpgroup * STORE_BYTES; }
};

// For the epilogue: where a lane's sums belong, from the `first` of a slab on. With HALVES of 1 they are only those of
// one h.
template <int HALVES>
struct SlabPlace {
  const Consumer& consumer;
  const Work& work;
  int slab, first;

  GEMMJIT_INLINE u32 row(int i) const { return in<SideA>(i); }
  GEMMJIT_INLINE u32 column(int i) const { return in<SideB>(i); }
  GEMMJIT_INLINE u32 batch() const { return work.batch; }

  // `place` is this, with its ways to load and store.
  template <int COUNT, class Place>
  GEMMJIT_INLINE void finish_sums(const Sums& sums, const Place& place) const {
    Acc x[SUMS_PER_ELEMENT][COUNT];
    pick(sums, x);
    finish(consumer.gemm, x, place);
  }

  template <int COUNT>
  GEMMJIT_INLINE void pick(const Sums& sums, Acc (&x)[SUMS_PER_ELEMENT][COUNT]) const {
#pragma unroll
    for (int i = 0; i < PIECES * COUNT; ++i)
      x[i / COUNT][i % COUNT] = sums[sums_of(slab, i / COUNT) + index_of(i % COUNT)];
  }

  template <class O, int COUNT>
  GEMMJIT_INLINE void reduce(const Acc (&values)[COUNT]) const {
    constexpr bool FOR_X = O::SPAN == (X::IS_A ? Span::row : Span::column);
    constexpr bool FOR_Y = !FOR_X && O::SPAN != Span::scalar;
    Acc partials[FOR_Y ? COUNT / HALVES : FOR_X ? HALVES : 1] = {};
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      Acc& partial = partials[FOR_Y ? i / (2 * HALVES) * 2 + i % 2 : FOR_X ? i / 2 % HALVES : 0];
      partial = reduced<O>(partial, in<X>(i) == exactly<X>(i) && in<Y>(i) == exactly<Y>(i) ? values[i] : Acc{0});
    }
    const Gemm& gemm = consumer.gemm;
    if constexpr (FOR_Y) {
      // Eight lanes have the same rows of Y. Each takes one in eight of their totals.
      const u32 g = threadIdx.x % 32 / 4;
#pragma unroll
      for (int eight = 0; eight < COUNT / HALVES; eight += 8) {
        Acc own{0};
#pragma unroll
        for (int i = eight; i < lesser(eight + 8, COUNT / HALVES); ++i) {
          const Acc total = reduced_over_lanes<O, 4, 32>(partials[i]);
          if (g == u32(i % 8)) own = total;
        }
        add_to_total<O>(gemm, exactly<Y>(0) + (eight + g) / 2 * 8 + g % 2, work.batch, own);
      }
    } else {
      // Four lanes have the same rows of X. One takes their totals.
#pragma unroll
      for (int h = 0; h < (FOR_X ? HALVES : 0); ++h) {
        partials[h] = reduced_over_lanes<O, 1, 4>(partials[h]);
        if (threadIdx.x % 4 != 0) partials[h] = 0;
      }
      gemm.partials.template of<O>().add(gemm, FOR_X ? exactly<X>(0) : 0, ROW_STEP, work.batch, partials);
    }
  }

 private:
  GEMMJIT_INLINE int index_of(int i) const { return first + (HALVES == 2 ? i : i / 2 * 4 + i % 2); }

  template <class S>
  GEMMJIT_INLINE u32 exactly(int i) const {
    const u32 x = consumer.first_x(slab) + lane_x((HALVES == 2 ? i : first) / 2 % 2);
    const u32 y = consumer.first_y() + (first / 4 + i / (2 * HALVES)) * 8 + lane_y(i % 2);
    return S::first_row(work) + (same<S, X> ? x : y);
  }

  template <class S>
  GEMMJIT_INLINE u32 in(int i) const {
    return S(consumer.gemm).nearest(exactly<S>(i));
  }
};

}  // namespace gemmjit::kernel
