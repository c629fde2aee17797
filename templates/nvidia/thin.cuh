// GEMM by plain FMA for what is too thin for a matrix instruction: a k of a few, tiny problems, or small ones in strict
// f32. Here the plan's waves count single threads. Each loads its own rows of A and B from global memory and multiplies
// them. It stores its sums itself, unless K is divided and they must meet in shared memory.
#pragma once

#include "nvidia/load/fragment.cuh"
#include "nvidia/load/prefetch.cuh"
#include "nvidia/store/shared_sums.cuh"

namespace gemmjit::kernel {

constexpr int THREADS = WAVES_M * WAVES_N * WAVES_K;
constexpr int ROWS = TILE_M / WAVES_M;
constexpr int COLUMNS = TILE_N / WAVES_N;
constexpr int DEPTH = TILE_K / WAVES_K;
constexpr bool STORES_OWN = WAVES_K == 1 && SPLIT_K == 1;

// Rows that a thread holds side by side: as many as one store takes, so that a warp's stores leave no gaps.
constexpr int WIDTH = lesser<int>(ROWS, STORES_OWN ? PACKET : RUN);
using PartA = Fragment<SideA, ROWS, WAVES_M, WIDTH, DEPTH, WAVES_K>;
using PartB = Fragment<SideB, COLUMNS, WAVES_N, lesser(COLUMNS, 16 / SideB::BYTES), DEPTH, WAVES_K>;
using Sums = Runs<WIDTH>[ROWS / WIDTH][COLUMNS];

GEMMJIT_INLINE void multiply_step(Sums& sums, const PartA (&a)[PIECES], const PartB& b) {
#pragma unroll
  for (int i = 0; i < DEPTH; ++i) {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
#pragma unroll
      for (int r = 0; r < PIECES * ROWS; ++r) {
        Acc& sum = sums[r % ROWS / WIDTH][c][r / ROWS].at[r % WIDTH];
        sum = multiply_add(widen(a[r / ROWS].element(r % ROWS, i)), widen(b.element(c, i)), sum);
      }
    }
  }
}

// Where columns of D start anywhere in a cache line, a warp's store would end within two sectors. So the lanes that
// reach into the next line lag one store behind the others.
constexpr bool FOLLOWS_LINES =
    STORES_OWN && WAVES_M == 32 && PACKET == 1 && sizeof(TypeD) == 4 && same<Reduced, List<>>;

template <class Run>
GEMMJIT_INLINE void deliver_by_lines(const Gemm& gemm, const Work& work, const Run (&sums)[ROWS / WIDTH][COLUMNS],
                                     int c, u32 lane, u32 n) {
  const auto start = reinterpret_cast<u64>(operand::d::at(gemm.args, 0, work.column + n, work.batch));
  const bool lags = start / 4 % 32 + lane >= 32;
#pragma unroll
  for (int line = 0; line <= ROWS; ++line) {
    Run own;
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece)
      own[piece].at[0] =
          lags ? sums[greater(line - 1, 0)][c][piece].at[0] : sums[lesser(line, ROWS - 1)][c][piece].at[0];
    if (line != (lags ? 0 : ROWS)) deliver(gemm, work, own, (line - (lags ? 1 : 0)) * 32 + lane, n);
  }
}

GEMMJIT_INLINE void compute(const Gemm& gemm, const Work& work) {
  // Neighbouring threads go along the axis in which the operand with the larger tile is contiguous.
  constexpr bool K_FIRST = TILE_M >= TILE_N ? SideA::K_MAJOR : SideB::K_MAJOR;
  const u32 lane_k = (K_FIRST ? threadIdx.x : threadIdx.x / (WAVES_M * WAVES_N)) % WAVES_K;
  const u32 across = K_FIRST ? threadIdx.x / WAVES_K : threadIdx.x;
  const u32 lane_m = across % WAVES_M;
  const u32 lane_n = across / WAVES_M % WAVES_N;

  Sums sums = {};
  PartA parts_a[STAGES][PIECES];
  PartB parts_b[STAGES];
  const auto load = [&](int slot, u32 k) {
#pragma unroll
    for (int i = 0; i < PIECES; ++i) {
      parts_a[slot][i].load(SideA(gemm, i), work.row + PartA::row(0, lane_m), k + PartA::depth(0, lane_k), work.batch);
    }
    parts_b[slot].load(SideB(gemm), work.column + PartB::row(0, lane_n), k + PartB::depth(0, lane_k), work.batch);
  };
  walk_k<1>(gemm, work.steps, load, [&](int slot) { multiply_step(sums, parts_a[slot], parts_b[slot]); });

#pragma unroll
  for (int c = 0; c < COLUMNS; ++c) {
    const u32 n = PartB::row(c, lane_n);
    if constexpr (FOLLOWS_LINES) {
      deliver_by_lines(gemm, work, sums, c, lane_m, n);
      continue;
    }
#pragma unroll
    for (int run = 0; run < ROWS / WIDTH; ++run) {
      const u32 m = PartA::row(run * WIDTH, lane_m);
      if constexpr (STORES_OWN) {
        deliver(gemm, work, sums[run][c], m, n);
      } else {
#pragma unroll
        for (int piece = 0; piece < PIECES; ++piece) store_shared(sums_at(m, n, piece, lane_k), sums[run][c][piece]);
      }
    }
  }
  if constexpr (HAS_INBOX) wait_for_cluster();
  if constexpr (!STORES_OWN) deliver_shared_sums<THREADS, WAVES_K>(gemm, work);
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) GEMMJIT_KERNEL(const __grid_constant__ Arguments args) {
  prefetch_first_steps<STAGES, 160, THREADS>(args);
  open_inbox();
  const Gemm gemm(args);
  for_each_work<Walk::once, u32>(gemm, [&](const Work& work) { compute(gemm, work); });
}

}  // namespace gemmjit::kernel
