// Adds the fp8 instruction's sums for 128 k into ordinary registers, times their block scales. A stage may have two
// such HALVES.
#pragma once

#include "nvidia/load/scales.cuh"

namespace gemmjit::kernel {

constexpr int HALVES = ceil_div(TILE_K, 128);

// For instructions with COUNT sums each, of which a tile uses the first USED.
template <class S, int COUNT, int USED>
class Promotion {
  using OfX = StepScales<S, 16>;
  using OfY = StepScales<Y, WIDE>;
  static constexpr int FRAGMENTS = SLABS * S::COUNT;

 public:
  GEMMJIT_INLINE Promotion(const Consumer& consumer, const Work& work) : gemm_(consumer.gemm), work_(work) {
#pragma unroll
    for (int i = 0; i < HALVES * FRAGMENTS; ++i) {
      const u32 first = consumer.first_x(i / HALVES / S::COUNT) + threadIdx.x / 32 % 4 * 16;
      of_x_[i].start(gemm_, work, i / HALVES % S::COUNT, first, i % HALVES * 128);
    }
#pragma unroll
    for (int i = 0; i < HALVES * Y::COUNT; ++i) of_y_[i].start(gemm_, work, i / HALVES, 0, i % HALVES * 128);
  }

  GEMMJIT_INLINE void take_scales() {
#pragma unroll
    for (OfX& scales : of_x_) scales.take();
#pragma unroll
    for (OfY& scales : of_y_) scales.take();
  }

  GEMMJIT_INLINE void ask_for_next(u32 step) {
#pragma unroll
    for (OfX& scales : of_x_) scales.ask_for_next(gemm_, work_, step);
#pragma unroll
    for (OfY& scales : of_y_) scales.ask_for_next(gemm_, work_, step);
  }

  // For the instruction whose sums start at `first`. A sum's factor is the product of two scales. One that many sums
  // share is multiplied in first.
  GEMMJIT_INLINE void prepare(int first) {
#pragma unroll
    for (int i = 0; i < 2 * HALVES * FRAGMENTS; ++i) {
      if (first == 0) by_row_[i / 2][i % 2] = of_x_[i / 2].of(i % 2 * 8, threadIdx.x % 32 / 4);
    }
#pragma unroll
    for (int i = 0; i < HALVES * USED / 2; ++i) {
      const int half = i % HALVES;
      const int column = i / HALVES;
      const int sum = first + column / 2 * 4;
      by_column_[half][column] = of_y_[sum / SUMS % Y::COUNT * HALVES + half].of(
          sum % SUMS * 2 + column % 2, lane_y(0), OfX::IS_ONE ? by_row(first, half, 0) : 1);
    }
  }

  GEMMJIT_INLINE void add(Sums& sums, int first, int half, const Acc (&part)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < USED; ++i) {
      Acc& sum = sums[first + i];
      const f32 factor = by_column_[half][i / 4 * 2 + i % 2] * (OfX::IS_ONE ? 1 : by_row(first, half, i / 2 % 2));
      sum = IS_QUANTISED<operand::a> || IS_QUANTISED<operand::b> ? multiply_add(f32(part[i]), factor, f32(sum))
                                                                 : sum + part[i];
    }
  }

 private:
  GEMMJIT_INLINE f32 by_row(int first, int half, int h) const {
    return by_row_[first / (SUMS * Y::COUNT) * HALVES + half][h];
  }

  const Gemm& gemm_;
  const Work& work_;
  OfX of_x_[HALVES * FRAGMENTS];
  OfY of_y_[HALVES * Y::COUNT];
  f32 by_row_[HALVES * FRAGMENTS][2];
  f32 by_column_[HALVES][USED / 2];
};

}  // namespace gemmjit::kernel
