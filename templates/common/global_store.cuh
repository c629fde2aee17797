// The epilogue for threads that load and store global memory themselves, in packets down a column.
#pragma once

#include "common/epilogue.cuh"

namespace gemmjit::kernel {

// The most sums down a column whose elements one access takes of every matrix.
constexpr int PACKET = STORE_WIDTH * NEIGHBOURS;

// So many sums down a column, of each piece of A.
template <int COUNT>
using Runs = Packet<Acc, COUNT>[PIECES];

// With one instruction. Left to itself, NVRTC often stores the elements one by one.
template <class T, int COUNT>
GEMMJIT_INLINE void store_packet(Packet<T, COUNT>* to, const Packet<T, COUNT>& packet) {
#ifdef __CUDACC_RTC__
  if constexpr (sizeof packet == 16) {
    const auto v = bit_cast<Packet<u32, 4>>(packet);
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(v.at[0]), "r"(v.at[1]), "r"(v.at[2]),
                 "r"(v.at[3])
                 : "memory");
  } else if constexpr (sizeof packet == 8) {
    const auto v = bit_cast<Packet<u32, 2>>(packet);
    asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(v.at[0]), "r"(v.at[1]) : "memory");
  } else if constexpr (sizeof packet == 4) {
    asm volatile("st.global.u32 [%0], %1;" ::"l"(to), "r"(bit_cast<u32>(packet)) : "memory");
  } else {
    *to = packet;
  }
#else
  *to = packet;
#endif
}

// WIDTH aligned elements in each of some columns, `step` apart and all inside D.
template <int WIDTH>
struct Packets {
  static constexpr bool MAY_READ_C = true;
  const Gemm& gemm;
  i64 first_row, first_column, matrix;
  int step;

  GEMMJIT_INLINE i64 row(int i) const { return first_row + i % WIDTH; }
  GEMMJIT_INLINE i64 column(int i) const { return first_column + i / WIDTH * step; }
  GEMMJIT_INLINE i64 batch() const { return matrix; }

  template <class O>
  GEMMJIT_INLINE auto& packet(int i) const {
    auto* const first = O::at(gemm.args, first_row, first_column, matrix);
    return *reinterpret_cast<Packet<typename O::Type, WIDTH>*>(first + i / WIDTH * step * O::ld(gemm.args));
  }

  template <class O, int COUNT>
  GEMMJIT_INLINE void load(Acc (&values)[COUNT]) const {
#pragma unroll
    for (int first = 0; first < COUNT; first += WIDTH) {
      const auto loaded = packet<O>(first);
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) values[first + i] = static_cast<Acc>(widen(loaded.at[i]));
    }
  }

  template <class O, int COUNT>
  GEMMJIT_INLINE void store(const Acc (&values)[COUNT]) const {
#pragma unroll
    for (int first = 0; first < COUNT; first += WIDTH) {
      Packet<typename O::Type, WIDTH> rounded;
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) rounded.at[i] = narrow<typename O::Type>(values[first + i]);
      store_packet(&packet<O>(first), rounded);
    }
  }

  template <class O, int COUNT>
  GEMMJIT_INLINE void reduce(const Acc (&values)[COUNT]) const {
    constexpr int ELEMENTS = O::SPAN == Span::row ? WIDTH : 1;
    constexpr int TOGETHER = O::SPAN == Span::column ? WIDTH : COUNT;
#pragma unroll
    for (int first = 0; first < COUNT; first += TOGETHER) {
      Acc partials[ELEMENTS] = {};
#pragma unroll
      for (int i = 0; i < TOGETHER; ++i) partials[i % ELEMENTS] = reduced<O>(partials[i % ELEMENTS], values[first + i]);
      const i64 element = O::SPAN == Span::row ? first_row : O::SPAN == Span::column ? column(first) : 0;
      gemm.partials.template of<O>().add(gemm, element, 1, matrix, partials);
    }
  }
};

// Finishes WIDTH sums down each of COLUMNS columns, `step` apart and all inside the product. sum(piece, column, i)
// gives them.
template <int WIDTH, int COLUMNS = 1, class Sum>
GEMMJIT_INLINE void finish_packets(const Gemm& gemm, Sum sum, i64 row, i64 column, i64 batch, int step = 0) {
  static_assert(WIDTH % NEIGHBOURS == 0);
  Acc x[SUMS_PER_ELEMENT][COLUMNS * WIDTH / NEIGHBOURS];
#pragma unroll
  for (int piece = 0; piece < PIECES; ++piece) {
#pragma unroll
    for (int i = 0; i < COLUMNS * WIDTH; ++i)
      x[piece + i % NEIGHBOURS][i / NEIGHBOURS] = sum(piece, i / WIDTH, i % WIDTH);
  }
  finish(gemm, x, Packets<WIDTH / NEIGHBOURS>{gemm, row >> (NEIGHBOURS - 1), column, batch, step});
}

// Finishes those of COUNT sums down a column that lie inside the product, from a row that is a multiple of COUNT.
template <int COUNT>
GEMMJIT_INLINE void finish_runs(const Gemm& gemm, Runs<COUNT>& sums, i64 row, i64 column, i64 batch) {
  if (column >= gemm.n || row >= gemm.m) return;
  constexpr int WIDTH = lesser(COUNT, PACKET);
  static_assert(COUNT % WIDTH == 0 && (WIDTH & (WIDTH - 1)) == 0);
#pragma unroll
  for (int first = 0; first < COUNT; first += WIDTH) {
    const auto sum = [&](int piece, int /*column*/, int i) { return sums[piece].at[first + i]; };
    if (!ragged<M, COUNT> || row + first + WIDTH <= gemm.m) {
      finish_packets<WIDTH>(gemm, sum, row + first, column, batch);
    } else if constexpr (ragged<M, WIDTH> && WIDTH > NEIGHBOURS) {
#pragma unroll 1
      for (i64 at = row + first; at < gemm.m; at += NEIGHBOURS) {
        finish_packets<NEIGHBOURS>(gemm, sum, at, column, batch);
#pragma unroll
        for (int i = 0; i < PIECES * (WIDTH - NEIGHBOURS); ++i) {
          Acc* const one = sums[i % PIECES].at + first + i / PIECES;
          one[0] = one[NEIGHBOURS];
        }
      }
    }
  }
}

}  // namespace gemmjit::kernel
