// Where finished sums go: to D, or, when K is split, to the cluster or to scratch memory and a launch that adds them.
// Partial sums are always added in the same order.
#pragma once

#include "common/epilogue.cuh"
#include "common/tile_order.cuh"
#include "nvidia/pairs.cuh"
#include "nvidia/ptx.cuh"
#include "nvidia/sides.cuh"

namespace gemmjit::kernel {

constexpr bool IN_CLUSTER = GEMMJIT_IN_CLUSTER != 0;
constexpr bool TO_SCRATCH = SPLIT_K != 1 && !IN_CLUSTER;
constexpr int MOST_IN_CLUSTER = 8;
// Blocks that share their loads. A cluster that splits K has so many for each part, one after another.
constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int RUN = 16 / sizeof(Acc);  // sums that move together, down a column
using Run = Packet<Acc, RUN>;

// A tile of D, by its first row and column, and one part of its K range.
struct Work {
  u32 row, column, batch, split;

  template <class S>
  GEMMJIT_INLINE u32 first() const {
    return S::IS_A ? row : column;
  }
};

GEMMJIT_INLINE void add_run(Run& total, const Run& part) {
#pragma unroll
  for (int i = 0; i < RUN; ++i) total.at[i] = add(total.at[i], part.at[i]);
}

// Partial sums come first in scratch memory, in columns of whole runs.
GEMMJIT_INLINE i64 partial_runs(const Shape& shape) { return ceil_div(shape.m, RUN) * shape.n * shape.batch; }

GEMMJIT_INLINE bool is_finite(f32 x) { return fabsf(x) <= 0x1.fffffep127F; }

// One element of the product as SGEMM has it, for where the bf16 terms met an infinity or a NaN, or overflowed.
GEMMJIT_INLINE f32 plain_sum(const f32* a, i64 step_a, const f32* b, i64 step_b, i64 k) {
  f32 sum = 0;
#pragma unroll 1
  for (i64 i = 0; i < k && !isnan(sum); ++i) sum = multiply_add(a[i * step_a], b[i * step_b], sum);
  return sum;
}

GEMMJIT_INLINE Acc unscaled(Acc sum) {
  if constexpr (IN_TERMS) return sum * static_cast<Acc>(1 / (TERM_SCALE * TERM_SCALE));
  return sum;
}

// Finishes whole sums down a column, and stores those inside D.
template <int COUNT>
GEMMJIT_INLINE void store_sums(const Epilogue& epilogue, Packet<Acc, COUNT> sums, i64 row, i64 column, i64 batch) {
  const Shape& shape = epilogue.shape;
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    sums.at[i] = unscaled(sums.at[i]);
    if constexpr (IN_TERMS) {
      if (!is_finite(static_cast<f32>(sums.at[i])) && row + i < shape.m && column < shape.n) {
        const void* a = SideA(epilogue.args, shape).at(row + i, 0, batch);
        const void* b = SideB(epilogue.args, shape).at(column, 0, batch);
        sums.at[i] = plain_sum(static_cast<const f32*>(a), TRANS_A ? 1 : shape.lda, static_cast<const f32*>(b),
                               TRANS_B ? shape.ldb : 1, shape.k);
      }
    }
  }
  epilogue.store_run(sums.at, row, column, batch);
}

// Takes a block's sums, from a place in its tile.
template <int COUNT>
GEMMJIT_INLINE void deliver(const Epilogue& epilogue, const Work& work, Packet<Acc, COUNT> sums, u32 m, u32 n) {
  const Shape& shape = epilogue.shape;
  const i64 row = work.row + m;
  const i64 column = work.column + n;
  if constexpr (TO_SCRATCH) {
    if (row >= shape.m || column >= shape.n) return;
    const i64 line = (work.split * shape.batch + work.batch) * shape.n + column;
    Acc* partial = static_cast<Acc*>(epilogue.args.scratch) + line * ceil_div(shape.m, RUN) * RUN + row;
    *reinterpret_cast<Packet<Acc, COUNT>*>(partial) = sums;
  } else {
    store_sums(epilogue, sums, row, column, work.batch);
  }
}

// A tile of sums at the start of shared memory, a layer for each wave along K. A run of padding spreads the columns
// over the banks.
constexpr int SUMS_PITCH = TILE_M + RUN;
constexpr u32 LAYER_BYTES = TILE_N * SUMS_PITCH * sizeof(Acc);
GEMMJIT_INLINE u32 sums_offset(u32 m, u32 n) { return (n * SUMS_PITCH + m) * static_cast<u32>(sizeof(Acc)); }
GEMMJIT_INLINE u32 sums_at(u32 m, u32 n, u32 layer = 0) {
  return whole(shared_base() + sums_offset(m, n)) + layer * LAYER_BYTES;
}

constexpr u32 RUNS_DOWN = TILE_M / RUN;
GEMMJIT_INLINE u32 run_at(u32 run) { return sums_at(run % RUNS_DOWN * RUN, run / RUNS_DOWN); }

// Replaces this block's share of the runs with their totals over the cluster.
template <int THREADS>
GEMMJIT_INLINE void gather_share(Range<u32> share, u32 blocks) {
  constexpr u32 PARTS = SPLIT_K == OPEN ? MOST_IN_CLUSTER / CLUSTER : SPLIT_K;
  constexpr u32 AT_ONCE = lesser<u32>(ceil_div(MOST_IN_CLUSTER, PARTS), ceil_div(RUNS_DOWN * TILE_N, PARTS * THREADS));
#pragma unroll 1
  for (u32 first = share.begin + threadIdx.x; first < share.end; first += AT_ONCE * THREADS) {
    Run parts[AT_ONCE][PARTS];
#pragma unroll
    for (u32 i = 0; i < AT_ONCE; ++i) {
      const u32 address = run_at(first + i * THREADS);
      // Nothing would wait for a load that is not used, and the other block could be gone before it arrives.
      const bool used = i == 0 || first + i * THREADS < share.end;
#pragma unroll
      for (u32 rank = 0; rank < PARTS; ++rank) {
        const u32 block = rank * CLUSTER + blockIdx.x % CLUSTER;
        if (used && rank < blocks) parts[i][rank] = bit_cast<Run>(load_from_cluster(in_block(address, block)));
      }
    }
#pragma unroll
    for (u32 i = 0; i < AT_ONCE; ++i) {
#pragma unroll
      for (u32 rank = 1; rank < PARTS; ++rank) {
        if (rank < blocks) add_run(parts[i][0], parts[i][rank]);
      }
      if (i == 0 || first + i * THREADS < share.end) store_shared(run_at(first + i * THREADS), parts[i][0]);
    }
  }
}

// Adds up the layers, and the blocks of a cluster that splits K, and delivers the result. Called by the first THREADS
// threads, each after it has written its sums; any others have exited.
template <int THREADS, int LAYERS>
GEMMJIT_INLINE void deliver_shared_sums(const Epilogue& epilogue, const Work& work) {
  const i64 columns = lesser<i64>(TILE_N, epilogue.shape.n - work.column);
  const u32 runs = RUNS_DOWN * static_cast<u32>(CLUSTER_N > 1 ? greater<i64>(columns, 0) : columns);
  if constexpr (LAYERS > 1 || !IN_CLUSTER) {
    sync_threads(1, THREADS);
#pragma unroll 1
    for (u32 run = threadIdx.x; run < runs; run += THREADS) {
      const u32 m = run % RUNS_DOWN * RUN;
      const u32 n = run / RUNS_DOWN;
      Run total = load_shared<Run>(sums_at(m, n));
#pragma unroll 16
      for (int layer = 1; layer < LAYERS; ++layer) add_run(total, load_shared<Run>(sums_at(m, n, layer)));
      if constexpr (IN_CLUSTER) {
        store_shared(sums_at(m, n), total);
      } else {
        deliver(epilogue, work, total, m, n);
      }
    }
  }
  if constexpr (IN_CLUSTER) {
    const u32 blocks = epilogue.shape.split_k;
    const Range<u32> share = share_of(runs, blocks, work.split);
    share_with_cluster();
    gather_share<THREADS>(share, blocks);
    signal_cluster();
#pragma unroll 1
    for (u32 run = share.begin + threadIdx.x; run < share.end; run += THREADS) {
      deliver(epilogue, work, load_shared<Run>(run_at(run)), run % RUNS_DOWN * RUN, run / RUNS_DOWN);
    }
    __syncwarp();
    wait_for_cluster();  // no block may leave while another reads its memory
  }
}

#if GEMMJIT_SPLITS_K && !GEMMJIT_IN_CLUSTER
constexpr int REDUCE_THREADS = 128;

// Adds up the partial sums in scratch memory. Where there are many, eight lanes share the work on each run.
extern "C" __global__ void __launch_bounds__(REDUCE_THREADS) GEMMJIT_ENTRY(_reduce)(const Arguments args) {
  const Shape shape = shape_of(args);
  const u32 lanes = shape.split_k > 16 ? 8 : 1;
  const u32 runs_in_warp = 32 / lanes;
  const u32 thread = blockIdx.x * REDUCE_THREADS + threadIdx.x;
  const u32 run = thread / 32 * runs_in_warp + thread % runs_in_warp;
  const u32 first = thread % 32 / runs_in_warp;
  const u32 runs = static_cast<u32>(partial_runs(shape));
  wait_for_earlier_kernels();
  Run total{};
  for (u32 base = first; base < shape.split_k; base += 16 * lanes) {
    Run parts[16] = {};
#pragma unroll
    for (u32 i = 0; i < 16; ++i) {
      const u32 split = base + i * lanes;
      if (split < shape.split_k && run < runs) parts[i] = static_cast<const Run*>(args.scratch)[split * runs + run];
    }
#pragma unroll
    for (u32 i = 0; i < 16; ++i) {
      if (base + i * lanes < shape.split_k) add_run(total, parts[i]);
    }
  }
  for (u32 distance = runs_in_warp; distance < 32; distance *= 2) {
#pragma unroll
    for (int i = 0; i < RUN; ++i) total.at[i] = add(total.at[i], __shfl_xor_sync(~0U, total.at[i], distance));
  }
  if (first != 0 || run >= runs) return;
  const u32 down = static_cast<u32>(ceil_div(shape.m, RUN));
  const u32 columns = static_cast<u32>(shape.n);
  store_sums(Epilogue(args), total, run % down * RUN, run / down % columns, run / down / columns);
}
#endif

}  // namespace gemmjit::kernel
