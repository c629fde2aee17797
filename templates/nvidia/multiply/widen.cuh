// Turns a stage's fp8 or 4-bit rows of X into 16-bit fragments for the matrix instruction, with their scales and zero
// points. A lane's register has two neighbouring k of one row.
#pragma once

#include "nvidia/load/scales.cuh"
#include "nvidia/multiply/dequantise.cuh"

namespace gemmjit::kernel {

// One slab of a piece of X.
template <class S>
class Widener {
  using Layout = typename Staged<S>::Layout;
  using Scales =
      PartScales<S, 2>;  // of the four lanes that hold the same two rows, each takes one row's for half a step
  using To = Dequantise<S>;

  static constexpr bool IS_SCALED = To::IS_SCALED;
  static constexpr u32 SPREAD = FORMAT == WeightFormat::awq ? 1 : 0x1001;
  // Where a lane's two k may be in different blocks, each element looks up its own scale.
  static constexpr bool ONE_BY_ONE = IS_SCALED && (Scales::GRANULE < 8 || (S::FOUR_BIT && IS_REORDERED));

 public:
  GEMMJIT_INLINE void start(const Gemm& gemm, const Work& work, int piece, u32 first_x) {
    first_x_ = first_x;
    if constexpr (ONE_BY_ONE) {
#pragma unroll
      for (int h = 0; h < 2; ++h) rows_[h].start(gemm, work, piece, first_x + lane_x(h));
    } else if constexpr (IS_SCALED) {
      scales_.start(gemm, work, piece, first_x + lane_x(static_cast<int>(threadIdx.x % 2)));
    }
  }

  GEMMJIT_INLINE void turn(const Gemm& gemm, const Work& work, u32 step) {
    if constexpr (IS_SCALED && !ONE_BY_ONE) {
      scales_.turn(gemm, work, step, [&](int i, typename To::ScaleType scale, u32 zero) {
        own_scales_[i] = To::factor(scale);
        own_zeros_[i] = To::negated(twice(zero));
      });
    }
  }

  // The fragments of the two instructions that take 32 k, from `k` within the step. They are asked for in order.
  GEMMJIT_INLINE void widen_32(u32 (*x)[4], const Gemm& gemm, const Work& work, u32 tile, u32 step, int k) {
    u32 codes[4][2];
    load(codes, tile, k);
#pragma unroll
    for (int eight = 0; eight < 4; ++eight) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        if constexpr (ONE_BY_ONE) {
          look_up(gemm, work, h, step * TILE_K + k + 8 * eight + lane_y(0));
        } else if constexpr (IS_SCALED) {
          if ((k + 8 * eight) % Scales::GRANULE == 0) pick(h, k + 8 * eight);
        }
        x[eight / 2][eight % 2 * 2 + h] = To::template values<SPREAD>(codes[eight][h], factors_[h]);
      }
    }
  }

 private:
  // From the lane that has those of row h, at a k within the step.
  GEMMJIT_INLINE void pick(int h, int k) {
    const int i = k / Scales::GRANULE % Scales::LOADS;
    const int lane = k / Scales::GRANULE / Scales::LOADS * 2 + h;
    factors_[h].scale = factors_[h].second_scale = __shfl_sync(~0U, own_scales_[i], lane, 4);
    factors_[h].minus_zero = ScaleRow<S>::WITH_ZEROS ? __shfl_sync(~0U, own_zeros_[i], lane, 4) : To::negated(twice(8));
  }

  GEMMJIT_INLINE void look_up(const Gemm& gemm, const Work& work, int h, u32 k) {
    typename ScaleRow<S>::Loaded low, high;
    rows_[h].load(low, gemm, ScaleRow<S>::block_of(gemm, work, k));
    rows_[h].load(high, gemm, ScaleRow<S>::block_of(gemm, work, k + 1));
    const u32 zeros = rows_[h].zero_in(low.zeros) | rows_[h].zero_in(high.zeros) << 16;
    factors_[h] = {To::NARROW ? __byte_perm(To::narrowed(low.scale()), To::narrowed(high.scale()), 0x5410)
                              : To::factor(low.scale()),
                   bit_cast<u32>(f32(widen(high.scale()))), To::negated(zeros)};
  }

  // For each eight k and each row, what holds the lane's two: fp8 in the low bytes, AWQ's at the end of each half, and
  // the other formats' in the only byte that is not 0.
  GEMMJIT_INLINE void load(u32 (&codes)[4][2], u32 tile, int k) const {
    const u32 lane = threadIdx.x % 32;
    const u32 warp = threadIdx.x / 32 % 4;
    const auto own_byte = [&](u32 word) { return __byte_perm(word, 0, 0x4440 + lane % 4); };
    u32 words[4];
    if constexpr (S::FOUR_BIT && FORMAT == WeightFormat::awq) {
      load_matrices<true>(words, Layout::at(tile, (first_x_ + warp / 2 * 32) / 8, lane, 0, k));
#pragma unroll
      for (int i = 0; i < 8; ++i) codes[i / 2][i % 2] = words[i / 2] >> (warp % 2 * 8 + i % 2 * 4);
    } else if constexpr (S::FOUR_BIT && IS_GPTQ) {
#pragma unroll
      for (int eight = 0; eight < 4; ++eight) {
        const auto two = load_shared<Packet<u32, 2>>(Layout::on_line(tile, first_x_ + lane_x(0), k / 8 + eight));
#pragma unroll
        for (int h = 0; h < 2; ++h) codes[eight][h] = own_byte(two.at[h]);
      }
    } else if constexpr (S::FOUR_BIT) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const auto four = load_shared<Packet<u32, 4>>(Layout::at(tile, 0, first_x_ + lane_x(0), k / 8, 8 * h));
#pragma unroll
        for (int eight = 0; eight < 4; ++eight) codes[eight][h] = own_byte(four.at[eight]);
      }
    } else if constexpr (PAIRED_ROWS) {
      load_matrices<true>(words, Layout::at(tile, first_x_ + warp * 16, lane, 0, k));
#pragma unroll
      for (int i = 0; i < 8; ++i) codes[i / 2][i % 2] = __byte_perm(words[i / 2], 0, i % 2 == 0 ? 0x20 : 0x31);
    } else {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const u32 sixteen = Layout::at(tile, lane_y(0), first_x_ + lane_x(0), k + i / 4 * 16, i % 2 * 8);
        codes[i / 2][i % 2] = load_shared<u16>(sixteen + i / 2 % 2 * 8);
      }
    }
  }

  u32 first_x_;
  Scales scales_;
  ScaleRow<S> rows_[2];
  u32 own_scales_[Scales::LOADS], own_zeros_[Scales::LOADS];
  typename To::Factors factors_[2];
};

}  // namespace gemmjit::kernel
