// For the kernels that load straight from global memory into registers, one tile a block: a lane's part of an operand,
// and the loop that keeps several steps of loads in flight.
#pragma once

#include "nvidia/load/runs.cuh"
#include "nvidia/load/sides.cuh"

namespace gemmjit::kernel {

// A lane holds ROWS rows by DEPTH k. Along each axis it takes a run of neighbours, then the other lanes take theirs,
// and so on. The runs along k are the same for both operands, which is all that a sum over k needs.
template <class S, int ROWS, int ROW_LANES, int ROW_RUN, int DEPTH, int K_LANES,
          int MOST_K_RUN = 16 / greater(sizeof(TypeA), sizeof(TypeB))>
class Fragment {
  static constexpr int K_RUN = lesser(DEPTH, MOST_K_RUN);
  static constexpr int RUN = S::K_MAJOR ? K_RUN : ROW_RUN;
  static constexpr int LINES = S::K_MAJOR ? ROWS : DEPTH;
  static constexpr int RUNS = (S::K_MAJOR ? DEPTH : ROWS) / RUN;
  static_assert(ROWS % ROW_RUN == 0 && DEPTH % K_RUN == 0);

 public:
  using Type = typename S::Type;

  static GEMMJIT_INLINE constexpr u32 row(u32 r, u32 lane) {
    return (r / ROW_RUN * ROW_LANES + lane) * ROW_RUN + r % ROW_RUN;
  }
  static GEMMJIT_INLINE constexpr u32 depth(u32 i, u32 lane) {
    return (i / K_RUN * K_LANES + lane) * K_RUN + i % K_RUN;
  }

  // From this lane's first row and first k.
  GEMMJIT_INLINE void load(const S& side, u32 first_row, u32 first_k, u32 batch) {
    constexpr int ALL = 1 << 30;
    const Type* from = side.at(first_row, first_k, batch);
    const int rows = ragged<S::ROWS, S::TILE> ? static_cast<int>(side.rows - first_row) : ALL;
    const int ks = ragged<K, TILE_K> ? static_cast<int>(side.k - first_k) : ALL;
    u32 sources[LINES] = {};
#pragma unroll
    for (int line = 0; line < (S::IS_GATHERED ? LINES : 0); ++line)
      sources[line] = side.source_of(S::K_MAJOR ? first_row + row(line, 0) : first_k + depth(line, 0));
#pragma unroll
    for (int line = 0; line < LINES; ++line) {
#pragma unroll
      for (int run = 0; run < RUNS; ++run) {
        const int r = row(S::K_MAJOR ? line : run * RUN, 0);
        const int k = depth(S::K_MAJOR ? run * RUN : line, 0);
        const int valid = S::K_MAJOR ? (r < rows ? ks - k : 0) : (k < ks ? rows - r : 0);
        const Type* at = from + (S::K_MAJOR ? r * side.ld + k : k * side.ld + r);
        if (S::IS_GATHERED) at = side.in_source(sources[line], S::K_MAJOR ? first_k + k : first_row + r, batch);
        load_run<RUN, S::ALIGN, (S::K_MAJOR ? K : S::ROWS)>(words_[line][run], at,
                                                            S::IS_GATHERED && at == nullptr ? 0 : valid);
      }
    }
  }

  GEMMJIT_INLINE Type element(int r, int i) const {
    if constexpr (PARTS_OF<Type> == 2) {
      return conjugated<typename S::Operand>(Type{part(r, i, 0), part(r, i, 1)});
    } else if constexpr (S::BYTES == 8) {
      return part(r, i, 0);
    } else {
      return bit_cast<Type>(static_cast<Unsigned<S::BYTES>>(word(r, i) >> 8 * byte(r, i)));
    }
  }

  // Elements i and i + 1 of a row, of one or two bytes each, side by side from the low end.
  GEMMJIT_INLINE u32 two(int r, int i) const {
    if constexpr (S::BYTES == 2 && S::K_MAJOR) return word(r, i);
    const u32 first = byte(r, i);
    const u32 second = 4 + byte(r, i + 1);
    const u32 selector = S::BYTES == 1 ? first | second << 4 : (first | second << 8) * 0x11 + 0x1010;
    return __byte_perm(word(r, i), word(r, i + 1), selector);
  }

  // Four one-byte elements.
  GEMMJIT_INLINE u32 four(int r, int i) const {
    return S::K_MAJOR ? word(r, i) : __byte_perm(two(r, i), two(r, i + 2), 0x5410);
  }

 private:
  static GEMMJIT_INLINE constexpr int byte(int r, int i) { return (S::K_MAJOR ? i : r) % RUN * S::BYTES % 4; }

  GEMMJIT_INLINE Real<Type> part(int r, int i, int which) const {
    if constexpr (same<Type, c32>) {
      return bit_cast<f32>(word(r, i, which));
    } else {
      return bit_cast<f64>(u64{word(r, i, 2 * which + 1)} << 32 | word(r, i, 2 * which));
    }
  }

  GEMMJIT_INLINE u32 word(int r, int i, int next = 0) const {
    const int along = S::K_MAJOR ? i : r;
    return words_[S::K_MAJOR ? r : i][along / RUN][along % RUN * S::BYTES / 4 + next];
  }

  u32 words_[LINES][RUNS][(RUN * S::BYTES + 3) / 4];
};

// Takes every STRIDE-th of the steps. load(slot, k) runs STAGES steps ahead of
// multiply(slot).
template <int STRIDE, class Load, class Multiply>
GEMMJIT_INLINE void walk_k(const Gemm& gemm, Range<u32> steps, Load load, Multiply multiply) {
  if (!gemm.multiplies) return;
  constexpr u32 ROUND = STAGES * STRIDE;
  constexpr bool ONE_ROUND = K != OPEN && ceil_div(ceil_div(K, TILE_K), greater(SPLIT_K, 1)) <= ROUND;
  u32 first = steps.begin;
#pragma unroll
  for (int slot = 0; slot < STAGES; ++slot) {
    if (first + slot * STRIDE < steps.end) load(slot, (first + slot * STRIDE) * TILE_K);
  }
#pragma unroll 1
  do {
#pragma unroll
    for (int slot = 0; slot < STAGES; ++slot) {
      const u32 step = first + slot * STRIDE;
      if (step < steps.end) multiply(slot);
      if (!ONE_ROUND && step + ROUND < steps.end) load(slot, (step + ROUND) * TILE_K);
    }
    first += ROUND;
  } while (!ONE_ROUND && first < steps.end);
}

}  // namespace gemmjit::kernel
