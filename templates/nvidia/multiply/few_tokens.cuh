// Multiplies a stage of 4-bit weights and a few tokens by mma.sync, where widening is nearly all of the work. The order
// of k is free if both operands agree, so a lane takes whole words of codes: those of its quarter of the stage's 256 k.
#pragma once

#include "nvidia/multiply/warp_mma.cuh"
#include "nvidia/multiply/widen.cuh"

namespace gemmjit::kernel {

// As a Widener, but the 32 k of a call are eight of each quarter.
template <class S>
class WordWidener {
  using Layout = typename Staged<S>::Layout;
  using Scales = PartScales<S, 4>;
  using To = Dequantise<S>;

 public:
  // The first of a lane's eight. The flip keeps the lanes on different banks, in X and in Y.
  static GEMMJIT_INLINE u32 first_k() { return threadIdx.x % 4 * 64 + Scales::flipped_k(); }

  GEMMJIT_INLINE void start(const Gemm& gemm, const Work& work, int piece, u32 first_x) {
    const u32 row = first_x + lane_x(0);
#pragma unroll
    for (int word = 0; word < 8; word += IS_GPTQ ? 1 : 2)
      places_[word] =
          here(IS_GPTQ ? Layout::at(0, row, first_k() / 8 ^ word) : Layout::at(0, first_k() / 8, row, word));
#pragma unroll
    for (int h = 0; h < 2; ++h) scales_[h].start(gemm, work, piece, first_x + lane_x(h));
  }

  GEMMJIT_INLINE void turn(const Gemm& gemm, const Work& work, u32 step) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      scales_[h].turn(gemm, work, step, [&](int i, typename To::ScaleType scale, u32 zero) {
        loaded_[h][i] = scale;
        factors_[h][i].minus_zero = To::negated(twice(zero));
      });
    }
  }

  // The bits that any of this lane's MXFP4 scales has.
  GEMMJIT_INLINE u32 scale_bits() const {
    u32 bits = 0;
#pragma unroll
    for (int i = 0; i < 2 * Scales::LOADS; ++i) bits |= loaded_[i % 2][i / 2].bits;
    return bits;
  }

  template <bool RAISED>
  GEMMJIT_INLINE void make_factors() {
#pragma unroll
    for (int i = 0; i < 2 * Scales::LOADS; ++i) {
      typename To::Factors& factors = factors_[i % 2][i / 2];
      factors.scale = factors.second_scale =
          RAISED ? To::raised(loaded_[i % 2][i / 2]) : To::factor(loaded_[i % 2][i / 2]);
      factors.is_raised = RAISED;
    }
  }

  GEMMJIT_INLINE void widen_32(u32 (*x)[4], const Gemm& /*gemm*/, const Work& /*work*/, u32 tile, u32 /*step*/, int k) {
    const int word = k / 32;
    if constexpr (IS_GPTQ) {
      const auto two = load_shared<Packet<u32, 2>>(tile + places_[word]);
#pragma unroll
      for (int h = 0; h < 2; ++h) words_[h].at[word % 2] = two.at[h];
    } else if (word % 2 == 0) {
#pragma unroll
      for (int h = 0; h < 2; ++h) words_[h] = load_shared<Packet<u32, 2>>(tile + places_[word] + 8 * h * Layout::SPAN);
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      x[i / 4][i % 4] = To::values_in(words_[i % 2].at[word % 2], i / 2, factors_[i % 2][word * 8 / Scales::GRANULE]);
    }
  }

 private:
  u32 places_[8];  // of its words in a tile
  Scales scales_[2];
  typename To::ScaleType loaded_[2][Scales::LOADS];
  typename To::Factors factors_[2][Scales::LOADS];
  Packet<u32, 2> words_[2];
};

template <class S>
class FewTokens {
  using Layout = typename Staged<Y>::Layout;
  static constexpr int FRAGMENTS = SLABS * S::COUNT;
  static constexpr bool IN_ORDER = FORMAT == WeightFormat::awq;  // AWQ's words lie across the rows

 public:
  GEMMJIT_INLINE FewTokens(const Consumer& consumer, const Work& work) : gemm_(consumer.gemm), work_(work) {
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) wideners_[i].start(gemm_, work, i % S::COUNT, consumer.first_x(i / S::COUNT));
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < (IN_ORDER ? 2 : 8); ++i) {
      places_[i] = here(IN_ORDER ? Layout::at(0, lane / 8 * 8, lane % 8, 32 * i)
                                 : Layout::at(0, WordWidener<S>::first_k(), lane / 4, 8 * i));
    }
  }

  GEMMJIT_INLINE void turn(u32 step) {
#pragma unroll
    for (auto& widener : wideners_) widener.turn(gemm_, work_, step);
  }

  // For so many eights of Y's rows.
  template <int EIGHTS>
  GEMMJIT_INLINE void multiply(Sums& sums, const Stage& stage, u32 step) {
    if constexpr (FORMAT == WeightFormat::mxfp4 && same<TypeB, bf16>) {
      // Real weights have small scales, which save a multiplication for each pair and give the same values.
      u32 bits = 0;
#pragma unroll
      for (const auto& widener : wideners_) bits |= widener.scale_bits();
      if (__all_sync(~0U, bits < 128) != 0) return widen_and_multiply<EIGHTS, true>(sums, stage, step);
    }
    widen_and_multiply<EIGHTS, false>(sums, stage, step);
  }

 private:
  template <int EIGHTS, bool RAISED>
  GEMMJIT_INLINE void widen_and_multiply(Sums& sums, const Stage& stage, u32 step) {
    if constexpr (!IN_ORDER) {
#pragma unroll
      for (auto& widener : wideners_) widener.template make_factors<RAISED>();
    }
#pragma unroll
    for (int k = 0; k < TILE_K; k += 32) {
      Packet<u32, 4> y[EIGHTS];
#pragma unroll
      for (int j = 0; j < EIGHTS; ++j) {
        const u32 place = stage.tile<Y>(0) + 8 * j * Layout::SPAN;
        if constexpr (IN_ORDER)
          load_matrices<false>(y[j].at, place + k / 64 * Layout::PANEL_BYTES + places_[k / 32 % 2]);
        if constexpr (!IN_ORDER) y[j] = load_shared<Packet<u32, 4>>(place + places_[k / 32]);
      }
#pragma unroll
      for (int i = 0; i < FRAGMENTS; ++i) {
        u32 x[2][4];
        wideners_[i].widen_32(x, gemm_, work_, stage.tile<S>(i), step, k);
#pragma unroll
        for (int j = 0; j < 2 * EIGHTS; ++j) {
          mma<typename Dequantise<S>::Half>(sums + i * SUMS + j % EIGHTS * 4, x[j / EIGHTS],
                                            y[j % EIGHTS].at + j / EIGHTS * 2);
        }
      }
    }
  }

  const Gemm& gemm_;
  const Work& work_;
  u32 places_[8];  // of the lane's loads in Y
  Choose<IN_ORDER, Widener<S>, WordWidener<S>> wideners_[FRAGMENTS];
};

}  // namespace gemmjit::kernel
