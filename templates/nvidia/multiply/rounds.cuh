// A warp multiplies a stage by mma.sync, in rounds. In each it holds its fragments of X, and takes Y's rows part by
// part. Where registers allow, it fetches some parts ahead, even from the next stage, so that it has work after the
// barrier.
#pragma once

#include "nvidia/load/steps.cuh"
#include "nvidia/multiply/slab_terms.cuh"
#include "nvidia/multiply/tf32_fragment.cuh"
#include "nvidia/multiply/widen.cuh"

namespace gemmjit::kernel {

template <class SideX, class SideY>
class Rounds {
  using Type = typename SideY::Type;
  static constexpr bool WIDENS = SideX::FOUR_BIT || SideX::BYTES < SideY::BYTES;
  // The running sums of fp8 and of terms lose bits, so each round's is added into the others, times its block scales.
  static constexpr bool PROMOTES = IN_TERMS || (EIGHT_BIT && !same<Type, i8>);
  static constexpr int DEPTH = EIGHT_BIT ? 32 : IN_TF32 ? 8 : 16;  // of one instruction
  static constexpr int SLICES = PROMOTES && EIGHT_BIT ? 4 : PROMOTES || WIDENS || WIDE == 8 ? 2 : 1;
  static constexpr int COPIES = IN_TERMS ? TERMS : 1;
  static constexpr int FRAGMENTS = SLABS * SideX::COUNT;
  static constexpr int ROUNDS = ceil_div(TILE_K, SLICES* DEPTH);
  static constexpr int EIGHTS = SLICES == 1 ? 2 : 1;  // of Y's rows in a part
  static constexpr int IN_ROUND = SideY::COUNT * WIDE / (8 * EIGHTS);
  static constexpr int PARTS = ROUNDS * IN_ROUND;
  static constexpr int AHEAD = ROUNDS == 1 ? 0 : lesser(IN_ROUND, sizeof(Sums) > 512 ? 2 : 4);
  // A stage's copies come in shares, so many parts apart. With two stages, they must have landed by the next turn.
  // Shares within a round would make the compiler hold all of Y.
  static constexpr int SHARES = lesser(ROUNDS, 4);
  static constexpr int APART = ceil_div(PARTS / SHARES, STAGES == 2 ? 2 : 1);
  using OfX = u32[COPIES][SLICES][4];
  using OfY = u32[COPIES][EIGHTS * SLICES][2];
  using ScalesX = StepScales<SideX, 16>;
  using ScalesY = StepScales<SideY, WIDE>;

 public:
  GEMMJIT_INLINE Rounds(const Consumer& consumer, const Work& work, Steps& steps)
      : consumer_(consumer), work_(work), steps_(steps) {
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) {
      const u32 first = consumer.first_x(i / SideX::COUNT);
      if constexpr (WIDENS) of_x_[i].start(consumer.gemm, work, i % SideX::COUNT, first);
      if constexpr (!WIDENS) of_x_[i].start(consumer.gemm, work, i % SideX::COUNT, first + threadIdx.x / 32 % 4 * 16);
    }
#pragma unroll
    for (int i = 0; i < SideY::COUNT; ++i) of_y_[i].start(consumer.gemm, work, i, consumer.first_y());
    if constexpr (AHEAD > 0) fetch<0, AHEAD>();
  }

  // One step. What the last fetches beyond itself is not used. The compiler does not always unroll a loop over parts.
  template <int PART = 0>
  GEMMJIT_INLINE void multiply(Sums& sums) {
    fetch<(PART + AHEAD) % PARTS>();
#pragma unroll
    for (int eight = 0; eight < EIGHTS; ++eight) {
      const int at = (PART % IN_ROUND * EIGHTS + eight) * 8;
      const f32 by_column[2] = {of_y_[at / WIDE].of(at % WIDE, lane_y(0)), of_y_[at / WIDE].of(at % WIDE, lane_y(1))};
#pragma unroll
      for (int j = 0; j < FRAGMENTS; ++j) {
        const int i = at % 16 == 0 ? j : FRAGMENTS - 1 - j;  // there and back, so that each reuses an operand
        Acc* const four = sums + sums_of(i / SideX::COUNT, i % SideX::COUNT + at / WIDE) + at % WIDE / 2;
        add_products(four, x_[PART / IN_ROUND][i], y_[PART], eight, by_row_[i], by_column);
      }
    }
    if constexpr (PART + 1 < PARTS) {
      // A long round stops at the end of Y. The branch also keeps the compiler from loading all of it at once.
      constexpr int AT_ONCE = EIGHT_BIT && FRAGMENTS > 1 ? 2 : 4;
      constexpr int NEXT = (PART + 1) * 8 - (SideY::COUNT - 1) * WIDE;
      if (ROUNDS > 1 || (PART + 1) % AT_ONCE != 0 || NEXT < rows_of_y_) multiply<PART + 1>(sums);
    }
  }

  static GEMMJIT_INLINE void complete(Sums& sums) {
#pragma unroll
    for (Acc& sum : sums) {
      if constexpr (same<Type, i8>) sum = static_cast<Acc>(bit_cast<i32>(sum));
    }
    make_up_shortfall(sums);
  }

 private:
  template <int PART, int END = PART + 1>
  GEMMJIT_INLINE void fetch() {
    if constexpr (PART == 0) {
      steps_.turn();
#pragma unroll
      for (auto& scales : of_x_) scales.turn(consumer_.gemm, work_, steps_.step());
#pragma unroll
      for (auto& scales : of_y_) scales.turn(consumer_.gemm, work_, steps_.step());
    }
    const int k = PART / IN_ROUND * SLICES * DEPTH;
    const int at = PART % IN_ROUND * EIGHTS * 8;
#pragma unroll
    for (int i = 0; i < (at == 0 ? FRAGMENTS : 0); ++i) {
      load_x(x_[PART / IN_ROUND][i], i, steps_.stage().tile<SideX>(i), steps_.step(), k);
      if constexpr (!WIDENS) {
        by_row_[i][0] = of_x_[i].of(0, threadIdx.x % 32 / 4);
        by_row_[i][1] = of_x_[i].of(8, threadIdx.x % 32 / 4);
      }
    }
    load_y(y_[PART], steps_.stage().tile<SideY>(at / WIDE), at % WIDE, k);
    if constexpr (PART % APART == 0 && PART / APART < SHARES) steps_.request<PART / APART, SHARES>();
    if constexpr (PART + 1 < END) fetch<PART + 1, END>();
  }

  template <class Sum>
  static GEMMJIT_INLINE void add_products(Sum* four, const OfX& x, const OfY& y, int eight, const f32 (&by_row)[2],
                                          const f32 (&by_column)[2]) {
    using Part = Choose<same<Type, i8>, i32, f32>;  // integer sums wait in a float's bits, if they are to end as one
    Part part[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) part[i] = PROMOTES ? 0 : bit_cast<Part>(four[i]);
#pragma unroll
    for (int i = 0; i < (IN_TERMS ? PRODUCTS : 1) * SLICES; ++i) {
      using TypeX = Choose<IN_TERMS, bf16, Choose<WIDENS, Type, typename SideX::Type>>;
      mma<TypeX, Choose<IN_TERMS, bf16, Type>>(part, x[x_term(i / SLICES) % COPIES][i % SLICES],
                                               y[y_term(i / SLICES) % COPIES][eight + i % SLICES]);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (PROMOTES) four[i] = multiply_add(part[i], by_row[i / 2] * by_column[i % 2], four[i]);
      if constexpr (!PROMOTES) four[i] = bit_cast<Sum>(part[i]);
    }
  }

  // The slices are the parts.
  static GEMMJIT_INLINE void add_products(c32* four, const OfX& x, const OfY& y, int /*eight*/,
                                          const f32 (&/*by_row*/)[2], const f32 (&/*by_column*/)[2]) {
    c32 part[4] = {};
#pragma unroll
    for (int i = 0; i < PRODUCTS; ++i) {
      const auto& of_x = x[x_term(i) % COPIES];
      const auto& of_y = y[y_term(i) % COPIES];
      Complex<u32> rows[4], columns[2];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        rows[j] = {of_x[0][j], of_x[1][j]};
        columns[j / 2] = {of_y[0][j / 2], of_y[1][j / 2]};
      }
      mma<bf16>(part, rows, columns);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) four[i] += part[i];
  }

  GEMMJIT_INLINE void load_x(OfX& x, int fragment, u32 tile, u32 step, int k) {
    using Layout = typename Staged<SideX>::Layout;
    const u32 lane = threadIdx.x % 32;
    const u32 row = consumer_.first_x(0) + threadIdx.x / 32 % 4 * 16 + (lane & 8);
    const int further = fragment / SideX::COUNT * 64;
    if constexpr (WIDENS) {
      of_x_[fragment].widen_32(x[0], consumer_.gemm, work_, tile, step, k);
    } else if constexpr (IN_TERMS) {
      load_terms<SideX>(x, tile, consumer_.first_x(0), further / 64);
    } else if constexpr (IN_TF32) {
      load_tf32<SideX>(x[0][0], tile, consumer_.first_x(0) + threadIdx.x / 32 % 4 * 16, further, k);
    } else {
#pragma unroll
      for (int slice = 0; slice < SLICES; ++slice) {
        const u32 half = lane / 16 * (DEPTH / 2);
        load_matrices<!Staged<SideX>::K_MAJOR>(
            x[0][slice], Staged<SideX>::K_MAJOR ? Layout::at(tile, half, row + lane % 8, k + slice * DEPTH, further)
                                                : Layout::at(tile, row, half + lane % 8, further, k + slice * DEPTH));
      }
    }
  }

  GEMMJIT_INLINE void load_y(OfY& y, u32 tile, int further, int k) const {
    using Layout = typename Staged<SideY>::Layout;
    constexpr bool K_MAJOR = Staged<SideY>::K_MAJOR;
    constexpr int EIGHTH = 16 / SideY::BYTES;  // of a line
    const u32 lane = threadIdx.x % 32;
    const u32 first = consumer_.first_y() + lane / (32 / EIGHTS) * 8;
    if constexpr (same<Type, c32>) return load_complex_terms<SideY>(y, tile, first, further);
    if constexpr (IN_TF32) {
      u32 both[4];
      load_tf32<SideY>(both, tile, consumer_.first_y(), further, k);
#pragma unroll
      for (int i = 0; i < 4; ++i) y[0][i % 2][i / 2] = both[i];
      return;
    }
    const u32 along = lane % (32 / EIGHTS);
    constexpr int LOADS = IN_TERMS ? 2 : EIGHTS * SLICES / 2;
    u32 words[LOADS][4];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      if constexpr (K_MAJOR) {
        load_matrices<false>(words[i],
                             Layout::at(tile, along / 8 * EIGHTH, first + lane % 8, k + 4 * i * EIGHTH, further));
      } else if constexpr (IN_TERMS) {
#pragma unroll
        for (int j = 0; j < 4; ++j)
          words[i][j] = load_shared<u32>(
              Layout::at(tile, first + lane / 4, k_in_pair(lane % 4, j % 2), further, 16 * i + j / 2 * 8));
      } else {
        load_matrices<true>(words[i], Layout::at(tile, first, along, further, k));
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * EIGHTS * SLICES; ++i) {
      if constexpr (IN_TERMS) {
        const u32* two = words[i / 2] + i % 2 * 2;
        split_pair(bit_cast<f32>(two[0]), bit_cast<f32>(two[1]), y[0][i / 2][i % 2], y[1][i / 2][i % 2],
                   y[COPIES - 1][i / 2][i % 2]);
      } else {
        y[0][i / 2][i % 2] = words[i / 4][i % 4];
      }
    }
  }

  const Consumer& consumer_;
  const Work& work_;
  Steps& steps_;
  int rows_of_y_ = static_cast<int>(SideY(consumer_.gemm).rows - here(SideY::first_row(work_) + consumer_.first_y()));
  OfX x_[ROUNDS][FRAGMENTS];  // of which only the parts in flight take registers
  OfY y_[PARTS];
  f32 by_row_[FRAGMENTS][2];
  Choose<WIDENS, Widener<SideX>, ScalesX> of_x_[FRAGMENTS];
  ScalesY of_y_[SideY::COUNT];
};

}  // namespace gemmjit::kernel
