// Adds the fp8 instruction's sums for 128 k into ordinary registers, times their block scales. A stage may have two
// such HALVES.
#pragma once

#include "nvidia/load/staged_scales.cuh"
#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

// For one instruction with COUNT sums, of which a tile uses the first USED. They start at `first` of the consumer's.
template <class S, int COUNT, int USED>
class Promotion {
  using OfX = ScaleEntries<S>;
  using OfY = ScaleEntries<Y>;
  static constexpr int ROWS = OfX::RUN == 0 || OfX::RUN % 16 == 0 ? 1 : 2;  // of a lane that have their own

 public:
  GEMMJIT_INLINE Promotion(const Consumer& consumer, const Stage& stage, int first) : first_(first) {
    const int fragment = first / (SUMS * Y::COUNT);
#pragma unroll
    for (int half = 0; half < HALVES; ++half) {
#pragma unroll
      for (int h = 0; h < ROWS; ++h) {
        const u32 entry = (consumer.first_x(fragment / S::COUNT) + lane_x(h)) / greater(OfX::RUN, 1);
        by_row_[half][h] = OfX::RUN == 0 ? 1 : load_shared<f32>(OfX::at(stage, half, fragment % S::COUNT, entry));
      }
      Packet<f32, 2> two{1, 1};
#pragma unroll
      for (int i = 0; i < USED; i += 4) {
        const int piece = (first + i) / SUMS % Y::COUNT;
        const int y = (first + i) % SUMS * 2;
        if constexpr (OfY::RUN == 1) {
          two = load_shared<Packet<f32, 2>>(OfY::at(stage, half, piece, y + lane_y(0)));
        } else if constexpr (OfY::RUN != 0) {
          if (y % OfY::RUN == 0) two.at[0] = two.at[1] = load_shared<f32>(OfY::at(stage, half, piece, y / OfY::RUN));
        }
#pragma unroll
        for (int e = 0; e < 2; ++e) by_column_[half][i / 2 + e] = two.at[e];
      }
    }
    // A sum's factor is the product of two scales. One that all of a lane's sums share is multiplied in first.
#pragma unroll
    for (int i = 0; i < (ROWS == 1 ? HALVES * USED / 2 : 0); ++i)
      by_column_[i % HALVES][i / HALVES] *= by_row_[i % HALVES][0];
  }

  GEMMJIT_INLINE void add(Sums& sums, int half, const Acc (&part)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < USED; ++i) {
      Acc& sum = sums[first_ + i];
      const f32 factor = by_column_[half][i / 4 * 2 + i % 2] * (ROWS == 1 ? 1 : by_row_[half][i / 2 % ROWS]);
      sum = SCALE_BYTES != 0 ? multiply_add(f32(part[i]), factor, f32(sum)) : sum + part[i];
    }
  }

 private:
  int first_;
  f32 by_row_[HALVES][ROWS];
  f32 by_column_[HALVES][USED / 2];
};

}  // namespace gemmjit::kernel
