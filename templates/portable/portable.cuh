// The kernel for any problem on any GPU: plain fused multiply-adds, in the order of k.
//
// All threads load, multiply and store. They fetch the next K tile into registers while they multiply the current one,
// which lies widened in shared memory. Each thread keeps a small block of sums, made of short runs of rows and columns.
#pragma once

#include "common/quantised.cuh"
#include "common/split_k.cuh"

namespace gemmjit::kernel {

constexpr int THREADS = 256;
constexpr int THREADS_M = TILE_M >= 4 * TILE_N ? 32 : TILE_N >= 4 * TILE_M ? 8 : 16;
constexpr int THREADS_N = THREADS / THREADS_M;

// One operand's part of a K tile: LINES rows of A, or columns of B, that LANES threads share out when they multiply.
template <class O, int LINES, int LANES>
struct Panel {
  using T = typename O::Type;
  static constexpr bool K_CONTIGUOUS = kernel::K_CONTIGUOUS<O>;
  static constexpr int OWNED = LINES / LANES;
  static constexpr int RUN = lesser<int>(OWNED, 16 / sizeof(Acc));
  static constexpr int LOADS = LINES * TILE_K / THREADS;
  static_assert(OWNED >= 1 && LOADS >= 1 && THREADS % LINES == 0 && THREADS % TILE_K == 0);

  // The padding spreads the stores of a transposing load over the banks.
  using Shared = Packet<Acc, RUN>[TILE_K][(LINES + 4) / RUN];

  const T* matrix;
  i64 ld, first;
  int lines;  // that lie inside the matrix
  int piece;
  i64 batch;
  Choose<IS_QUANTISED<O>, f32, T> fetched[LOADS];

  // Neighbouring threads load neighbouring elements.
  static GEMMJIT_INLINE int line_of(int load) {
    return K_CONTIGUOUS ? threadIdx.x / TILE_K + load * (THREADS / TILE_K) : threadIdx.x % LINES;
  }
  static GEMMJIT_INLINE int k_of(int load) {
    return K_CONTIGUOUS ? threadIdx.x % TILE_K : threadIdx.x / LINES + load * (THREADS / LINES);
  }

  // The first of the `run`-th run of lines that a lane multiplies.
  static GEMMJIT_INLINE int first_of(int lane, int run) { return (run * LANES + lane) * RUN; }

  GEMMJIT_INLINE void start(const Gemm& gemm, int own_piece, i64 own_batch, i64 first_line, i64 size) {
    piece = own_piece;
    batch = own_batch;
    ld = O::ld(gemm.args);
    first = first_line;
    matrix = gemm.start_of<O>(piece, batch);
    lines = static_cast<int>(lesser<i64>(size - first_line, LINES));
  }

  GEMMJIT_INLINE void fetch(const Gemm& gemm, i64 first_k) {
    const i64 first_column = K_CONTIGUOUS ? first : first_k;
    const T* corner = matrix + (K_CONTIGUOUS ? first_k : first) + (GATHERED<O> ? 0 : first_column * ld);
    const int depth = ragged<K, TILE_K> ? static_cast<int>(lesser<i64>(gemm.k - first_k, TILE_K)) : TILE_K;
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      const int line = line_of(load);
      const int k = k_of(load);
      i64 column = K_CONTIGUOUS ? line : k;
      if (GATHERED<O>) column = gemm.source_of<O>(first_column + column);
      fetched[load] = {};
      if (line >= lines || k >= depth || (GATHERED<O> && !gemm.is_stored(static_cast<u32>(column)))) continue;
      if constexpr (IS_FOUR_BIT<O>) {
        fetched[load] = Weights(gemm, piece, batch).value(first + line, first_k + k);
      } else if constexpr (IS_QUANTISED<O>) {
        fetched[load] = widen(corner[column * ld + (K_CONTIGUOUS ? k : line)]) *
                        BlockScales<O>(gemm, piece, batch).at_k(first + line, first_k + k);
      } else {
        fetched[load] = corner[column * ld + (K_CONTIGUOUS ? k : line)];
      }
    }
  }

  GEMMJIT_INLINE void publish(Shared& shared) const {
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      shared[k_of(load)][line_of(load) / RUN].at[line_of(load) % RUN] =
          conjugated<O>(static_cast<Acc>(widen(fetched[load])));
    }
  }

  static GEMMJIT_INLINE void read(const Shared& shared, int k, int lane, Acc (&values)[OWNED]) {
#pragma unroll
    for (int run = 0; run < OWNED / RUN; ++run) {
      const Packet<Acc, RUN> packet = shared[k][run * LANES + lane];
#pragma unroll
      for (int i = 0; i < RUN; ++i) values[run * RUN + i] = packet.at[i];
    }
  }
};

using PanelA = Panel<operand::a, TILE_M, THREADS_M>;
using PanelB = Panel<operand::b, TILE_N, THREADS_N>;
// The smaller tiles take any k, so their integer sums have 64 bits where k may be too long for 32.
using Sum = Choose<TILE_M * TILE_N <= 64 * 64 && (K == OPEN || K > LONGEST_I32_SUM), Wide<Acc>, Acc>;
using Sums = Sum[PIECES][PanelB::OWNED][PanelA::OWNED];

using Work = WorkItem<i64, i64>;

GEMMJIT_INLINE void multiply_tiles(const Gemm& gemm, const Work& work, Sums& sums) {
  __shared__ PanelA::Shared shared_a[PIECES];
  __shared__ PanelB::Shared shared_b;
  PanelA a[PIECES];
  PanelB b;
  const auto fetch = [&](i64 step) {
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) a[piece].fetch(gemm, step * TILE_K);
    b.fetch(gemm, step * TILE_K);
  };
#pragma unroll
  for (int piece = 0; piece < PIECES; ++piece) a[piece].start(gemm, piece, work.batch, work.row, gemm.m);
  b.start(gemm, 0, work.batch, work.column, gemm.n);
  fetch(work.steps.begin);
  for (i64 step = work.steps.begin; step < work.steps.end; ++step) {
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) a[piece].publish(shared_a[piece]);
    b.publish(shared_b);
    __syncthreads();
    if (step + 1 < work.steps.end) fetch(step + 1);
#pragma unroll 4
    for (int k = 0; k < TILE_K; ++k) {
      Acc columns[PanelB::OWNED];
      PanelB::read(shared_b, k, threadIdx.x / THREADS_M, columns);
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece) {
        Acc rows[PanelA::OWNED];
        PanelA::read(shared_a[piece], k, threadIdx.x % THREADS_M, rows);
#pragma unroll
        for (int j = 0; j < PanelB::OWNED; ++j) {
#pragma unroll
          for (int i = 0; i < PanelA::OWNED; ++i)
            sums[piece][j][i] = multiply_add(rows[i], columns[j], sums[piece][j][i]);
        }
      }
    }
    __syncthreads();
  }
}

// With no bound (0), ptxas may spill a little to fit one more block. Only an open kernel comes to that.
constexpr int RESIDENT = K == OPEN ? 1 : 0;

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) GEMMJIT_KERNEL(const Arguments args) {
  const Gemm gemm(args);
  // A grid is too short for the largest problems.
  for_each_work<Walk::persistent, i64, i64>(gemm, [&](const Work& work) {
    Sums sums{};
    if (work.steps.begin < work.steps.end) multiply_tiles(gemm, work, sums);
#pragma unroll
    for (int j = 0; j < PanelB::OWNED; ++j) {
      const int column = PanelB::first_of(threadIdx.x / THREADS_M, j / PanelB::RUN) + j % PanelB::RUN;
#pragma unroll
      for (int first = 0; first < PanelA::OWNED; first += PanelA::RUN) {
        Runs<PanelA::RUN> runs;
#pragma unroll
        for (int i = 0; i < PIECES * PanelA::RUN; ++i)
          runs[i % PIECES].at[i / PIECES] = saturated(sums[i % PIECES][j][first + i / PIECES]);
        deliver(gemm, work, runs, PanelA::first_of(threadIdx.x % THREADS_M, first / PanelA::RUN), column);
      }
    }
  });
}

}  // namespace gemmjit::kernel
