// The kernel for any problem on any GPU: plain fused multiply-adds, in the order of k.
//
// All threads load, multiply and store. They fetch the next K tile into registers while they multiply the current one,
// which lies widened in shared memory. Each thread keeps a small block of sums, made of short runs of rows and columns.
#pragma once

#include "common/split_k.cuh"
#include "common/tile_order.cuh"

namespace gemmjit::kernel {

constexpr int THREADS = 256;
constexpr int THREADS_M = TILE_M >= 4 * TILE_N ? 32 : TILE_N >= 4 * TILE_M ? 8 : 16;
constexpr int THREADS_N = THREADS / THREADS_M;

// One operand's part of a K tile: LINES rows of A, or columns of B, that LANES threads share out when they multiply.
template <class T, int LINES, int LANES, bool K_CONTIGUOUS>
struct Panel {
  static constexpr int OWNED = LINES / LANES;
  static constexpr int RUN = lesser<int>(OWNED, 16 / sizeof(Acc));
  static constexpr int LOADS = LINES * TILE_K / THREADS;
  static_assert(OWNED >= 1 && LOADS >= 1 && THREADS % LINES == 0 && THREADS % TILE_K == 0);

  // The padding spreads the stores of a transposing load over the banks.
  using Shared = Packet<Acc, RUN>[TILE_K][(LINES + 4) / RUN];

  const T* matrix;
  i64 ld;
  int lines;  // that lie inside the matrix
  T fetched[LOADS];

  // Neighbouring threads load neighbouring elements.
  static GEMMJIT_INLINE int line_of(int load) {
    return K_CONTIGUOUS ? threadIdx.x / TILE_K + load * (THREADS / TILE_K) : threadIdx.x % LINES;
  }
  static GEMMJIT_INLINE int k_of(int load) {
    return K_CONTIGUOUS ? threadIdx.x % TILE_K : threadIdx.x / LINES + load * (THREADS / LINES);
  }

  // The first of the `run`-th run of lines that a lane multiplies.
  static GEMMJIT_INLINE int first_of(int lane, int run) { return (run * LANES + lane) * RUN; }

  GEMMJIT_INLINE Panel(const void* operand, i64 offset, i64 leading, i64 first_line, i64 size)
      : matrix(static_cast<const T*>(operand) + offset + first_line * (K_CONTIGUOUS ? leading : 1)),
        ld(leading),
        lines(static_cast<int>(lesser<i64>(size - first_line, LINES))) {}

  GEMMJIT_INLINE void fetch(i64 first_k, i64 size_k) {
    const T* corner = matrix + first_k * (K_CONTIGUOUS ? 1 : ld);
    const int depth = ragged<K, TILE_K> ? static_cast<int>(lesser<i64>(size_k - first_k, TILE_K)) : TILE_K;
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      const int line = line_of(load);
      const int k = k_of(load);
      fetched[load] = T{};
      if (line < lines && k < depth) fetched[load] = corner[K_CONTIGUOUS ? line * ld + k : k * ld + line];
    }
  }

  GEMMJIT_INLINE void publish(Shared& shared) const {
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      shared[k_of(load)][line_of(load) / RUN].at[line_of(load) % RUN] = widen(fetched[load]);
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

using PanelA = Panel<TypeA, TILE_M, THREADS_M, TRANS_A>;
using PanelB = Panel<TypeB, TILE_N, THREADS_N, !TRANS_B>;
using Sums = Acc[PanelB::OWNED][PanelA::OWNED / PanelA::RUN][PanelA::RUN];

GEMMJIT_INLINE void multiply_tiles(PanelA& a, PanelB& b, Range<i64> steps, i64 size_k, Sums& sums) {
  __shared__ PanelA::Shared shared_a;
  __shared__ PanelB::Shared shared_b;
  a.fetch(steps.begin * TILE_K, size_k);
  b.fetch(steps.begin * TILE_K, size_k);
  for (i64 step = steps.begin; step < steps.end; ++step) {
    a.publish(shared_a);
    b.publish(shared_b);
    __syncthreads();
    if (step + 1 < steps.end) {
      a.fetch((step + 1) * TILE_K, size_k);
      b.fetch((step + 1) * TILE_K, size_k);
    }
#pragma unroll 4
    for (int k = 0; k < TILE_K; ++k) {
      Acc rows[PanelA::OWNED];
      Acc columns[PanelB::OWNED];
      PanelA::read(shared_a, k, threadIdx.x % THREADS_M, rows);
      PanelB::read(shared_b, k, threadIdx.x / THREADS_M, columns);
#pragma unroll
      for (int j = 0; j < PanelB::OWNED; ++j) {
#pragma unroll
        for (int i = 0; i < PanelA::OWNED; ++i) {
          Acc& sum = sums[j][i / PanelA::RUN][i % PanelA::RUN];
          sum = multiply_add(rows[i], columns[j], sum);
        }
      }
    }
    __syncthreads();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) GEMMJIT_KERNEL(const Arguments args) {
  const Epilogue epilogue(args);
  const Shape& shape = epilogue.shape;
  const i64 tiles_m = ceil_div(shape.m, TILE_M);
  const i64 tiles_n = ceil_div(shape.n, TILE_N);

  // A grid is too short for the largest problems.
  for (i64 job = blockIdx.x; job < tiles_m * tiles_n * shape.batch * shape.split_k; job += gridDim.x) {
    const i64 split = job % shape.split_k;
    const Tile<i64> tile = tile_at<i64>(job / shape.split_k, tiles_m, tiles_n, shape.group);
    const i64 row = tile.m * TILE_M;
    const i64 column = tile.n * TILE_N;
    if (!is_wanted(tile.batch, row, column, TILE_M, TILE_N)) continue;

    Sums sums{};
    const Range<i64> steps = share_of<i64>(ceil_div(shape.k, TILE_K), shape.split_k, split);
    if (epilogue.multiplies && steps.begin < steps.end) {
      PanelA a(args.a, tile.batch * shape.stride_a, shape.lda, row, shape.m);
      PanelB b(args.b, tile.batch * shape.stride_b, shape.ldb, column, shape.n);
      multiply_tiles(a, b, steps, shape.k, sums);
    }

#pragma unroll
    for (int j = 0; j < PanelB::OWNED; ++j) {
      const int in_tile = PanelB::first_of(threadIdx.x / THREADS_M, j / PanelB::RUN) + j % PanelB::RUN;
#pragma unroll
      for (int run = 0; run < PanelA::OWNED / PanelA::RUN; ++run) {
        deliver_run(epilogue, sums[j][run], split, row + PanelA::first_of(threadIdx.x % THREADS_M, run),
                    column + in_tile, tile.batch);
      }
    }
  }
}

}  // namespace gemmjit::kernel
