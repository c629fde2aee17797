// A lane's part of 4-bit weights for one step, loaded straight into registers with their scales and zero points. It
// serves in place of a Fragment.
#pragma once

#include "nvidia/load/fragment.cuh"
#include "nvidia/multiply/dequantise.cuh"

namespace gemmjit::kernel {

template <class S, int ROWS, int ROW_RUN, int DEPTH, int K_RUN>
class Codes {
  using To = Dequantise<S>;
  using Scales = BlockScales<typename S::Operand>;
  using ScaleType = typename Scales::Type;
  using Places = Fragment<S, ROWS, 8, ROW_RUN, DEPTH, 4, K_RUN>;

  static constexpr int ROWS_IN_WORD = ROWS_IN_ELEMENT<typename S::Operand>;
  static constexpr int K_IN_WORD = K_IN_ELEMENT<typename S::Operand>;
  static constexpr int RUN = S::K_MAJOR ? K_RUN / 8 : ROW_RUN / ROWS_IN_WORD;  // in words
  static constexpr int LINES = S::K_MAJOR ? ROWS : DEPTH / K_IN_WORD;
  static constexpr int RUNS = S::K_MAJOR ? DEPTH / K_RUN : ROWS / ROW_RUN;
  static constexpr i64 LENGTH = S::K_MAJOR ? K : S::ROWS;
  static constexpr i64 LINE_WORDS = LENGTH == OPEN ? OPEN : ceil_div(LENGTH, IS_GPTQ ? 1 : 8);

  // So many of the lane's k in turn share a scale, and so many of its rows a word of zero points.
  static constexpr int SPAN = lesser(Scales::DEPTH & -Scales::DEPTH, TILE_K);
  static constexpr int GRANULE = SPAN >= 4 * K_RUN ? SPAN / 4 : lesser(SPAN, K_RUN);
  static constexpr int ZERO_ROWS = lesser(ROW_RUN, 8);
  static constexpr int ROWS_APART = GATE == Gate::interleaved ? 2 : 1;

 public:
  using Type = typename To::Half;

  static GEMMJIT_INLINE constexpr u32 row(u32 r, u32 lane) { return Places::row(r, lane); }
  static GEMMJIT_INLINE constexpr u32 depth(u32 i, u32 lane) { return Places::depth(i, lane); }

  GEMMJIT_INLINE void load(const S& side, u32 first_row, u32 first_k, u32 batch) {
    constexpr int ALL = 1 << 30;
    const auto* from = reinterpret_cast<const u32*>(side.at(first_row, first_k, batch));
    const int rows = ragged<S::ROWS, S::TILE> ? static_cast<int>(side.rows - first_row) : ALL;
    const int ks = ragged<K, TILE_K> ? static_cast<int>(side.k - first_k) : ALL;
#pragma unroll
    for (int i = 0; i < LINES * RUNS; ++i) {
      const int r = row(S::K_MAJOR ? i / RUNS : i % RUNS * ROW_RUN, 0);
      const int k = depth(S::K_MAJOR ? i % RUNS * K_RUN : i / RUNS * K_IN_WORD, 0);
      const int valid = r >= rows || k >= ks ? 0 : S::K_MAJOR ? (ks - k + 7) / 8 : (rows - r) / ROWS_IN_WORD;
      load_run<RUN, S::ALIGN, LINE_WORDS>(
          words_[i / RUNS][i % RUNS],
          from + (S::K_MAJOR ? r * side.ld + k / 8 : k / K_IN_WORD * side.ld + r / ROWS_IN_WORD), valid);
    }
    load_scales(side, first_row, rows, first_k, batch);
  }

  // The lane's k number i, which is even, and the next.
  GEMMJIT_INLINE u32 two(int r, int i) const {
    const u32 scale =
        To::factor(bit_cast<ScaleType>(static_cast<Unsigned<sizeof(ScaleType)>>(scales_[i / GRANULE][r])));
    const u32 zero = Weights::zero_of(zeros_[i / GRANULE][r / ZERO_ROWS], first_stored_ + row(r, 0) * ROWS_APART);
    const typename To::Factors factors{scale, scale, To::negated(twice(zero))};
    if constexpr (S::K_MAJOR) return To::values_in(words_[r][i / K_RUN][i % K_RUN / 8], i % 8 / 2, factors);
    if constexpr (IS_GPTQ) return To::values_in(words_[i / 8][r / ROW_RUN][r % ROW_RUN], i % 8 / 2, factors);
    const auto word = [&](int k) { return words_[k % LINES][r / ROW_RUN][r % ROW_RUN / 8]; };
    const u32 place = Weights::place_of_row(r);
    return To::template values<1>(__byte_perm(word(i), word(i + 1), place < 4 ? 0x5410 : 0x7632) >> place % 4 * 4,
                                  factors);
  }

 private:
  GEMMJIT_INLINE void load_scales(const S& side, u32 first_row, int rows, u32 first_k, u32 batch) {
    const Gemm& gemm = side.gemm;
    const ScaleType* scales = Scales(gemm, side.piece, batch).of_row(first_row);
    // Where a lane's rows lie side by side, its first is a multiple of their count, and the compiler should know.
    first_stored_ = static_cast<u32>(stored_row(gemm, first_row, side.piece)) / ZERO_ROWS * ZERO_ROWS;
#pragma unroll
    for (int i = 0; i < DEPTH / GRANULE; ++i) {
      const u32 k = first_k + depth(i * GRANULE, 0);
      const u32 block = (ragged<K, TILE_K> ? lesser(k, static_cast<u32>(side.k) - 1) : k) / Scales::DEPTH;
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        const int further = row(r, 0) * ROWS_APART;
        const bool is_inside = static_cast<int>(row(r, 0)) < rows;
        const ScaleType* scale = scales + block * Scales::inc(gemm) + further * Scales::Operand::ld(gemm.args);
        load_if<sizeof(ScaleType)>(is_inside, &scales_[i][r], reinterpret_cast<const u8*>(scale));
        if (!HAS_ZEROS || r % ZERO_ROWS != 0) continue;
        const u32* zeros = Weights(gemm, side.piece, batch).zeros_of(first_row) + block * gemm.args.shape.inc_zeros +
                           further / 8 * operand::zeros::ld(gemm.args);
        load_if<4>(is_inside, &zeros_[i][r / ZERO_ROWS], reinterpret_cast<const u8*>(zeros));
      }
    }
  }

  u32 words_[LINES][RUNS][RUN];
  u32 scales_[DEPTH / GRANULE][ROWS];
  u32 zeros_[DEPTH / GRANULE][ROWS / ZERO_ROWS] = {};
  u32 first_stored_;
};

}  // namespace gemmjit::kernel
