// f32 from bf16 terms, for a warpgroup whose sums lie in slabs. A stage is 32 deep, which makes two slices of
// 16 for the instruction. One of c32 is 16 deep, and its slices are the real and the imaginary parts.
#pragma once

#include "nvidia/load/neighbours.cuh"
#include "nvidia/multiply/terms.cuh"
#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

// Which two of eight neighbouring k make up pair t. Any order does if X and Y agree; this one loads X without
// conflicts.
GEMMJIT_INLINE constexpr u32 k_in_pair(u32 t, u32 e) { return X::K_MAJOR || !HAS_LOADER ? t + 4 * e : 2 * t + e; }

// The terms of a pair of complex neighbours along k, as register i of each slice.
template <class S, int COUNT>
GEMMJIT_INLINE void load_parts(u32 (&to)[TERMS][2][COUNT], int i, u32 tile, u32 row, int further, u32 k) {
  auto two = load_two<S, c32>(tile, row, further, k);
#pragma unroll
  for (int part = 0; part < 2; ++part) {
    split_pair(part_of(two.at[0], part), part_of(two.at[1], part), to[0][part][i], to[1][part][i],
               to[TERMS - 1][part][i]);
  }
}

// A lane's fragments of 16 complex rows of X, or of 8 of Y.
template <class S, int COUNT>
GEMMJIT_INLINE void load_complex_terms(u32 (&to)[TERMS][2][COUNT], u32 tile, u32 first, int further) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    load_parts<S>(to, i, tile, first + threadIdx.x % 32 / 4, further + i % (COUNT / 2) * 8,
                  k_of_pair(threadIdx.x % 4, i / (COUNT / 2)));
  }
}

// The fragments of a slab of X, term by term.
template <class S>
GEMMJIT_INLINE void load_terms(u32 (&x)[TERMS][2][4], u32 tile, u32 first_x, int slab) {
  using Layout = typename Staged<S>::Layout;
  const u32 lane = threadIdx.x % 32;
  const u32 row = first_x + threadIdx.x / 32 % 4 * 16;
  if constexpr (IS_COMPLEX) return load_complex_terms<S>(x, tile, row, slab * 64);
#pragma unroll
  for (int eight = 0; eight < 4; ++eight) {
    u32 raw[4];  // index 2h + e
    if constexpr (S::K_MAJOR) {
      load_matrices<false>(raw, Layout::at(tile, (lane & 8) / 2, row + lane / 16 * 8 + lane % 8, eight * 8, slab * 64));
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const u32 k = k_in_pair(lane % 4, i % 2);
        raw[i] = load_shared<u32>(Layout::at(tile, row + lane / 4, k, slab * 64 + i / 2 * 8, eight * 8));
      }
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const int slice = eight / 2;
      const int i = eight % 2 * 2 + h;
      split_pair(bit_cast<f32>(raw[2 * h]), bit_cast<f32>(raw[2 * h + 1]), x[0][slice][i], x[1][slice][i],
                 x[TERMS - 1][slice][i]);
    }
  }
}

struct SlabRows {
  u32 first_x, first_y;

  GEMMJIT_INLINE u32 x(int r, u32 g) const { return first_x + r / 2 * 64 + r % 2 * 8 + g; }
  GEMMJIT_INLINE u32 y(int j, u32 g) const { return first_y + 8 * j + g; }
};

// While one piece is mended, the other's sums stay in their registers.
template <int REGISTERS>
GEMMJIT_INLINE void complete_terms(Sums& sums, const Consumer& consumer, const Work& work) {
  const SlabRows rows{X::first_row(work) + consumer.first_x(0) + thread_here() / 32 % 4 * 16,
                      Y::first_row(work) + consumer.first_y()};
  using Terms = TermSums<SLABS, WIDE / 8, REGISTERS - (PIECES - 1) * SLABS * SUMS, SlabRows>;
#pragma unroll
  for (int piece = 0; piece < PIECES; ++piece)
    Terms(consumer.gemm, work, piece, rows, 1).complete(sums + sums_of(0, piece), PIECES * SUMS);
}

}  // namespace gemmjit::kernel
