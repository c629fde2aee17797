// Where a workgroup's sums go: to the epilogue or, when K is split through scratch memory, there and to a second launch
// that adds them in a fixed order. jit/families/split_k.hpp is the host's side.
#pragma once

#include "common/global_store.cuh"
#include "common/scheduler.cuh"

namespace gemmjit::kernel {

constexpr int RUN = 16 / sizeof(Acc);  // sums that move together, down a column
using Run = Packet<Acc, RUN>;

// Adds up the parts of K. No part's integer sum overflows, but their total may.
struct Total {
  Wide<Acc> at[RUN];

  GEMMJIT_INLINE explicit Total(const Run& first) {
#pragma unroll
    for (int i = 0; i < RUN; ++i) at[i] = first.at[i];
  }

  GEMMJIT_INLINE void add(const Run& part) {
#pragma unroll
    for (int i = 0; i < RUN; ++i) at[i] += part.at[i];
  }

  GEMMJIT_INLINE Run run() const {
    Run total;
#pragma unroll
    for (int i = 0; i < RUN; ++i) total.at[i] = saturated(at[i]);
    return total;
  }
};

// Partial sums come first in scratch memory, by split and piece, in columns of whole runs. This counts one piece's.
GEMMJIT_INLINE i64 partial_runs(const Gemm& gemm) { return ceil_div(gemm.m, RUN) * gemm.n * gemm.batch; }

// Takes COUNT sums down a column, from a place in the tile whose row is a multiple of COUNT.
template <int COUNT, class Work>
GEMMJIT_INLINE void deliver(const Gemm& gemm, const Work& work, Runs<COUNT>& sums, u32 m, u32 n) {
  const i64 row = work.row + m;
  const i64 column = work.column + n;
  if constexpr (TO_SCRATCH) {
    static_assert(COUNT <= RUN);
    if (row >= gemm.m || column >= gemm.n) return;
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) {
      const i64 line = ((work.split * PIECES + piece) * gemm.batch + work.batch) * gemm.n + column;
      Acc* partial = static_cast<Acc*>(gemm.scratch()) + line * ceil_div(gemm.m, RUN) * RUN + row;
      store_packet(reinterpret_cast<Packet<Acc, COUNT>*>(partial), sums[piece]);
    }
  } else {
    finish_runs(gemm, sums, row, column, work.batch);
  }
}

#if GEMMJIT_TO_SCRATCH
constexpr int REDUCE_THREADS = 128;

#ifdef __CUDACC_RTC__
template <class T>
GEMMJIT_INLINE T across_lanes(T x, u32 distance) {
  if constexpr (IS_COMPLEX) {
    return {__shfl_xor_sync(~0U, x.re, distance), __shfl_xor_sync(~0U, x.im, distance)};
  } else {
    return __shfl_xor_sync(~0U, x, distance);
  }
}
#endif

// Adds up every `lanes`-th part of a run, from the `first`, and then what the other lanes have.
GEMMJIT_INLINE Run total_of_parts(const Gemm& gemm, const Run* run, u32 first, u32 lanes) {
  const u32 stride = static_cast<u32>(partial_runs(gemm)) * PIECES;
  Total total(Run{});
  for (u32 base = first; base < gemm.splits; base += 16 * lanes) {
    Run parts[16] = {};
#pragma unroll
    for (u32 i = 0; i < 16; ++i) {
      if (base + i * lanes < gemm.splits) parts[i] = run[(base + i * lanes) * stride];
    }
#pragma unroll
    for (u32 i = 0; i < 16; ++i) {
      if (base + i * lanes < gemm.splits) total.add(parts[i]);
    }
  }
#ifdef __CUDACC_RTC__
  for (u32 distance = 32 / lanes; distance < 32; distance *= 2) {
#pragma unroll
    for (int i = 0; i < RUN; ++i) total.at[i] += across_lanes(total.at[i], distance);
  }
#endif
  return total.run();
}

// On NVIDIA, eight lanes share the work on a run that has many parts.
extern "C" __global__ void __launch_bounds__(REDUCE_THREADS, 1) GEMMJIT_ENTRY(_reduce)(const Arguments args) {
  const Gemm gemm(args);
  const u32 lanes = ON_NVIDIA && gemm.splits > 16 ? 8 : 1;
  const u32 runs_in_warp = 32 / lanes;
  const u32 thread = blockIdx.x * REDUCE_THREADS + threadIdx.x;
  const u32 runs = static_cast<u32>(partial_runs(gemm));
  const u32 run = thread / 32 * runs_in_warp + thread % runs_in_warp;
  const u32 first = thread % 32 / runs_in_warp;
  Runs<RUN> totals;
#pragma unroll
  for (int piece = 0; piece < PIECES; ++piece) {
    totals[piece] = total_of_parts(gemm, static_cast<const Run*>(gemm.scratch()) + piece * runs + lesser(run, runs - 1),
                                   first, lanes);
  }
  const u32 down = static_cast<u32>(ceil_div(gemm.m, RUN));
  const u32 columns = static_cast<u32>(gemm.n);
  if (first == 0 && run < runs) finish_runs(gemm, totals, run % down * RUN, run / down % columns, run / down / columns);

  // A warp pools its reductions, unless it spans matrices of the batch.
  const u32 batch = thread / 32 * runs_in_warp / (down * columns);
  if (batch != (thread / 32 * runs_in_warp + runs_in_warp - 1) / (down * columns)) gemm.partials.flush(gemm);
  gemm.partials.end(gemm, batch);
}
#endif

}  // namespace gemmjit::kernel
