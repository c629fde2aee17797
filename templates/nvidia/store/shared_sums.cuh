// Sums that meet in shared memory: those of the waves along K, and of the blocks of a cluster that splits K. They are
// always added in the same order.
#pragma once

#include "nvidia/load/sides.cuh"
#include "nvidia/store/inbox.cuh"

namespace gemmjit::kernel {

// A tile of sums at the start of shared memory, a layer for each wave along K, piece by piece. A run of padding spreads
// the columns over the banks.
constexpr int SUMS_PITCH = TILE_M + RUN;
constexpr u32 PIECE_SUMS_BYTES = TILE_N * SUMS_PITCH * sizeof(Acc);
constexpr u32 LAYER_BYTES = PIECES * PIECE_SUMS_BYTES;
GEMMJIT_INLINE u32 sums_offset(u32 m, u32 n) { return (n * SUMS_PITCH + m) * static_cast<u32>(sizeof(Acc)); }
GEMMJIT_INLINE u32 sums_at(u32 m, u32 n, int piece, u32 layer = 0) {
  return whole(shared_base() + sums_offset(m, n)) + piece * PIECE_SUMS_BYTES + layer * LAYER_BYTES;
}

GEMMJIT_INLINE u32 run_at(u32 run, int piece) { return sums_at(run % RUNS_DOWN * RUN, run / RUNS_DOWN, piece); }

// Replaces this block's share of the runs with their totals over the cluster, for a tile that has no inbox.
template <int THREADS>
GEMMJIT_INLINE void gather_share(Range<u32> share, u32 blocks, int piece) {
  constexpr u32 AT_ONCE =
      lesser<u32>(ceil_div(MOST_IN_CLUSTER, MOST_PARTS), ceil_div(RUNS_DOWN * TILE_N, MOST_PARTS * THREADS));
#pragma unroll 1
  for (u32 first = share.begin + threadIdx.x; first < share.end; first += AT_ONCE * THREADS) {
    Run parts[AT_ONCE][MOST_PARTS];
#pragma unroll
    for (u32 i = 0; i < AT_ONCE; ++i) {
      const u32 address = run_at(first + i * THREADS, piece);
      // Nothing would wait for a load that is not used, and the other block could be gone before it arrives.
      const bool used = i == 0 || first + i * THREADS < share.end;
#pragma unroll
      for (u32 rank = 0; rank < MOST_PARTS; ++rank) {
        const u32 block = rank * CLUSTER + blockIdx.x % CLUSTER;
        if (used && rank < blocks) parts[i][rank] = bit_cast<Run>(load_from_cluster(in_block(address, block)));
      }
    }
#pragma unroll
    for (u32 i = 0; i < AT_ONCE; ++i) {
      Total total(parts[i][0]);
#pragma unroll
      for (u32 rank = 1; rank < MOST_PARTS; ++rank) {
        if (rank < blocks) total.add(parts[i][rank]);
      }
      if (i == 0 || first + i * THREADS < share.end) store_shared(run_at(first + i * THREADS, piece), total.run());
    }
  }
}

// Where the epilogue reads memory, a thread's runs are finished together if they can be, so that it waits only once.
// Not with a reduction, whose order would then hang on the form. total_of(run, piece) gives the sums.
template <int THREADS, class TotalOf>
GEMMJIT_INLINE void deliver_share(const Gemm& gemm, const Work& work, Range<u32> share, TotalOf total_of) {
  constexpr bool JOINS = (operand::bias::SPAN != Span::none || !same<Inputs, List<>>)&&same<Reduced, List<>>;
  constexpr u32 PARTS = SPLIT_K == OPEN ? 2 : SPLIT_K;
  constexpr int AT_ONCE =
      JOINS && THREADS % RUNS_DOWN == 0 && PACKET >= RUN ? lesser<int>(RUNS_DOWN * TILE_N / (PARTS * THREADS), 4) : 0;
  const auto total = [&](Runs<RUN>& totals, u32 run) {
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) totals[piece] = total_of(run, piece);
  };
  u32 run = share.begin + threadIdx.x;
  if constexpr (AT_ONCE > 1) {
    const u32 row = work.row + run % RUNS_DOWN * RUN;
#pragma unroll 1
    for (; run + (AT_ONCE - 1) * THREADS < share.end && row + RUN <= gemm.m; run += AT_ONCE * THREADS) {
      Runs<RUN> totals[AT_ONCE];
#pragma unroll
      for (int j = 0; j < AT_ONCE; ++j) total(totals[j], run + j * THREADS);
      const auto sum = [&](int piece, int j, int i) { return totals[j][piece].at[i]; };
      finish_packets<RUN, AT_ONCE>(gemm, sum, row, work.column + run / RUNS_DOWN, work.batch, THREADS / RUNS_DOWN);
    }
  }
#pragma unroll 1
  for (; run < share.end; run += THREADS) {
    Runs<RUN> totals;
    total(totals, run);
    deliver(gemm, work, totals, run % RUNS_DOWN * RUN, run / RUNS_DOWN);
  }
}

// Adds up the layers, and the blocks of a cluster that splits K, and delivers the result. Called by the first THREADS
// threads, each after it has written its sums; any others have exited.
template <int THREADS, int LAYERS>
GEMMJIT_INLINE void deliver_shared_sums(const Gemm& gemm, const Work& work) {
  const i64 columns = lesser<i64>(TILE_N, gemm.n - work.column);
  const u32 runs = RUNS_DOWN * static_cast<u32>(CLUSTER_N > 1 ? greater<i64>(columns, 0) : columns);
  const Inbox inbox(gemm.splits, work.split);
  if constexpr (LAYERS > 1 || !IN_CLUSTER || HAS_INBOX) {
    sync_threads(1, THREADS);
#pragma unroll 1
    for (u32 run = threadIdx.x; run < runs; run += THREADS) {
      const u32 m = run % RUNS_DOWN * RUN;
      const u32 n = run / RUNS_DOWN;
      Runs<RUN> totals;
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece) {
        Total total(load_shared<Run>(sums_at(m, n, piece)));
#pragma unroll 16
        for (int layer = 1; layer < LAYERS; ++layer) total.add(load_shared<Run>(sums_at(m, n, piece, layer)));
        totals[piece] = total.run();
        if constexpr (HAS_INBOX) inbox.send(run, piece, totals[piece]);
        if constexpr (IN_CLUSTER && !HAS_INBOX) store_shared(sums_at(m, n, piece), totals[piece]);
      }
      if constexpr (!IN_CLUSTER) deliver(gemm, work, totals, m, n);
    }
  }
  if constexpr (HAS_INBOX) {
    deliver_share<THREADS>(gemm, work, inbox.receive(runs),
                           [&](u32 run, int piece) { return inbox.total(run, piece); });
  } else if constexpr (IN_CLUSTER) {
    const u32 blocks = gemm.splits;
    const Range<u32> share = share_of(runs, blocks, work.split);
    share_with_cluster();
#pragma unroll 1
    for (int piece = 0; piece < PIECES; ++piece) gather_share<THREADS>(share, blocks, piece);
    signal_cluster();
    deliver_share<THREADS>(gemm, work, share, [](u32 run, int piece) { return load_shared<Run>(run_at(run, piece)); });
    __syncwarp();
    wait_for_cluster();  // no block may leave while another reads its memory
  }
}

}  // namespace gemmjit::kernel
