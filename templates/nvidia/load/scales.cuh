// Block scales, and zero points, for the rows that a consumer's lanes hold. Neighbouring lanes share the loading, a
// step ahead of its use, and pass each other the values. So they may have any type and strides, and need no room in the
// pipeline.
#pragma once

#include "nvidia/load/runs.cuh"
#include "nvidia/store/consumer.cuh"

namespace gemmjit::kernel {

// The steps by which the L2 cache is asked ahead of the loads.
constexpr int SCALES_AHEAD = 4;

// One row's scales, and its zero points if it has any.
template <class S>
struct ScaleRow {
  using Scales = BlockScales<typename S::Operand>;
  static constexpr bool WITH_ZEROS = S::FOUR_BIT && HAS_ZEROS;

  struct Loaded {
    u32 scale_bits = 0, zeros = 0;

    GEMMJIT_INLINE auto scale() const {
      return bit_cast<typename Scales::Type>(static_cast<Unsigned<sizeof(typename Scales::Type)>>(scale_bits));
    }
  };

  // These are kept in registers, or the compiler would work them out again at every step.
  const typename Scales::Type* scales;
  const u32* zeros;
  u32 zero_shift;

  GEMMJIT_INLINE void start(const Gemm& gemm, const Work& work, int piece, u32 row_in_tile) {
    const u32 row = S(gemm).nearest(S::first_row(work) + row_in_tile);
    scales = whole(Scales(gemm, piece, work.batch).of_row(row));
    if constexpr (WITH_ZEROS) {
      zeros = whole(Weights(gemm, piece, work.batch).zeros_of(row));
      zero_shift = here(4 * Weights::place_of_row(static_cast<u32>(stored_row(gemm, row, piece))));
    }
  }

  static GEMMJIT_INLINE u32 block_of(const Gemm& gemm, const Work& work, u32 k) {
    return Scales(gemm, 0, work.batch).block_of(lesser(k, static_cast<u32>(gemm.k) - 1));
  }

  // A load that may not happen has to use the last one's registers. Else ptxas may copy it, and wait for it there.
  GEMMJIT_INLINE void load(Loaded& loaded, const Gemm& gemm, u32 block, bool wanted = true) const {
    load_if<sizeof *scales, true>(wanted, &loaded.scale_bits, after(scales, block, Scales::inc(gemm)));
    if constexpr (WITH_ZEROS) load_if<4, true>(wanted, &loaded.zeros, after(zeros, block, gemm.args.shape.inc_zeros));
  }

  GEMMJIT_INLINE void prefetch(const Gemm& gemm, u32 block) const {
    prefetch_to_l2(after(scales, block, Scales::inc(gemm)));
    if constexpr (WITH_ZEROS) prefetch_to_l2(after(zeros, block, gemm.args.shape.inc_zeros));
  }

  template <class T>
  static GEMMJIT_INLINE const u8* after(const T* first, u32 block, i64 inc) {
    return reinterpret_cast<const u8*>(first) + u64{block} * static_cast<u32>(inc * sizeof(T));
  }

  // The row's own among the zero points of a word.
  GEMMJIT_INLINE u32 zero_in(u32 word) const { return Weights::zero_of(WITH_ZEROS ? word >> zero_shift : 0, 0); }
};

// Those of one row for one of the PARTS of a step, which has one for each GRANULE of k.
template <class S, int PARTS>
class PartScales {
  using Row = ScaleRow<S>;
  using Type = typename Row::Scales::Type;
  static constexpr int DEPTH = Row::Scales::DEPTH;

 public:
  static constexpr int GRANULE = lesser(DEPTH & -DEPTH, PARTS == 4 ? TILE_K / 4 : TILE_K & -TILE_K);
  static constexpr int LOADS = ceil_div(TILE_K / greater(GRANULE, 8), PARTS);

  // Four lanes have the same rows, and take the parts in order. With four parts, each lane goes through its own in
  // another order: this many k are flipped in its count.
  static GEMMJIT_INLINE u32 flipped_k(u32 lane = threadIdx.x % 4) { return PARTS == 4 ? lane * 16 : 0; }

  GEMMJIT_INLINE void start(const Gemm& gemm, const Work& work, int piece, u32 row_in_tile) {
    row_.start(gemm, work, piece, row_in_tile);
    lane_ = here(threadIdx.x) % 4;
    asks_ = asks_for_line<typename Row::Scales::Operand>(gemm, row_.scales, row_in_tile);
    is_aligned_ = ARE_BYTES && __all_sync(~0U, reinterpret_cast<u64>(row_.scales) % LOADS == 0) != 0;
    fetch(gemm, work, work.steps.begin);
#pragma unroll
    for (int ahead = PERIOD; ahead < AHEAD; ahead += PERIOD)
      if (asks_) row_.prefetch(gemm, block_of(gemm, work, work.steps.begin + ahead * WAVES_K, 0));
  }

  // Calls take(i, scale, zero) for each that this lane has loaded for a step, and starts on the next step's.
  template <class Take>
  GEMMJIT_INLINE void turn(const Gemm& gemm, const Work& work, u32 step, Take take) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) take(i, scale(i), row_.zero_in(loaded_[i].zeros));
    fetch(gemm, work, step + WAVES_K);
    if (asks_ && (step - work.steps.begin) % (PERIOD * WAVES_K) == 0)
      row_.prefetch(gemm, block_of(gemm, work, step + AHEAD * WAVES_K, 0));
  }

 private:
  // Scales that lie side by side need a prefetch only every so many turns.
  static constexpr int TURN_BYTES = ceil_div(TILE_K * WAVES_K, DEPTH) * sizeof(Type);
  static constexpr int PERIOD = (S::IS_A ? INC_A : INC_B) == 1 && !Row::WITH_ZEROS ? greater(128 / TURN_BYTES, 1) : 1;
  static constexpr int AHEAD = ceil_div(SCALES_AHEAD, PERIOD) * PERIOD;

  // Whether a part's scales are bytes that lie side by side. If those are aligned they come in one load.
  static constexpr bool ARE_BYTES = S::FOUR_BIT && IS_FP4 && INC_A == 1 && PARTS * LOADS * i64{DEPTH} == TILE_K &&
                                    !ragged<K, TILE_K / PARTS> && LOADS > 1 &&
                                    (LOADS & (LOADS - 1)) == 0 && LOADS <= 16;

  GEMMJIT_INLINE u32 in_order(int i) const { return i ^ flipped_k(lane_) / GRANULE; }

  GEMMJIT_INLINE Type scale(int i) const {
    if constexpr (ARE_BYTES)
      return {static_cast<u8>(__byte_perm(words_[i / 4], 0, 0x3210 ^ in_order(0) * 0x1111) >> i % 4 * 8)};
    return loaded_[i].scale();
  }

  GEMMJIT_INLINE u32 block_of(const Gemm& gemm, const Work& work, u32 step, u32 i) const {
    const u32 k = lesser(step, work.steps.end - 1) * TILE_K + (lane_ / (4 / PARTS) * LOADS + i) * GRANULE % TILE_K;
    if constexpr (!ragged<K, TILE_K>) return k / DEPTH;
    return ARE_BYTES ? lesser<u32>(k / DEPTH, K / DEPTH - LOADS) : Row::block_of(gemm, work, k);
  }

  GEMMJIT_INLINE void fetch(const Gemm& gemm, const Work& work, u32 step) {
    if constexpr (ARE_BYTES) {
      const u8* const from = Row::after(row_.scales, block_of(gemm, work, step, 0), 1);
      load_if<LOADS, true>(is_aligned_, words_, from);
      if (is_aligned_) return;
#pragma unroll
      for (int i = 0; i < LOADS; i += 4) {
        // A loop, since predicated instructions would wait for the loads of the aligned case too.
#pragma unroll 1
        for (int byte = lesser(LOADS, 4) - 1; byte >= 0; --byte) words_[i / 4] = words_[i / 4] << 8 | from[i + byte];
      }
    } else {
#pragma unroll
      for (int i = 0; i < LOADS; ++i) row_.load(loaded_[i], gemm, block_of(gemm, work, step, in_order(i)));
    }
  }

  Row row_;
  u32 lane_;  // among the four
  bool is_aligned_, asks_;
  u32 words_[ceil_div(LOADS, 4)] = {};
  typename Row::Loaded loaded_[LOADS];
};

// Whether each ROWS rows of a side, from a multiple of that, lie in one block.
template <class S, int ROWS>
constexpr bool SHARE_A_SCALE =
    BlockScales<typename S::Operand>::ROWS % (S::IS_A && GATE == Gate::interleaved ? 2 * ROWS : ROWS) == 0 &&
    (S::IS_A ? GATE != Gate::halves || !ragged<M, ROWS> : RAGGED != Ragged::n && !S::IS_GATHERED);

// The scales of ROWS rows for the 128 k of a step, as f32. If they are few, each lane loads them
// all, and else every 32nd.
template <class S, int ROWS>
class StepScales {
  using Row = ScaleRow<S>;
  static constexpr int RUN = Row::Scales::ROWS % ROWS == 0 ? ROWS : greater(ROWS & -ROWS, 32);  // that may share one
  static constexpr bool ARE_FEW = ROWS % RUN == 0 && SHARE_A_SCALE<S, RUN>;
  static constexpr bool IS_ONE = !IS_QUANTISED<typename S::Operand> || (ARE_FEW && RUN == ROWS);
  static constexpr int LOADS = IS_ONE ? 1 : ceil_div(ROWS, ARE_FEW ? RUN : 32);

 public:
  GEMMJIT_INLINE void start(const Gemm& gemm, const Work& work, int piece, u32 first_row) {
    if constexpr (!IS_QUANTISED<typename S::Operand>) return;
    asks_ = (S::IS_A ? RAGGED == Ragged::n || work.column == 0 : work.row == 0) &&
            threadIdx.x % WARPGROUP < (ARE_FEW      ? 1
                                       : same<S, X> ? WARPGROUP
                                                    : 32);
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      rows_[i].start(gemm, work, piece,
                     first_row + (ARE_FEW ? i * RUN : lesser<u32>(32 * i + threadIdx.x % 32, ROWS - 1)));
    fetch(gemm, work, work.steps.begin);
#pragma unroll 1
    for (int ahead = 1; ahead < SCALES_AHEAD; ++ahead) prefetch(gemm, work, work.steps.begin + ahead);
  }

  GEMMJIT_INLINE void turn(const Gemm& gemm, const Work& work, u32 step) {
    // The sum keeps the two registers apart. A plain copy could be made anywhere, and would wait there for the load.
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      own_[i] = IS_QUANTISED<typename S::Operand> ? here(static_cast<f32>(widen(loaded_[i].scale())) + 0.0F) : 1;
    }
    if constexpr (IS_QUANTISED<typename S::Operand>) {
      fetch(gemm, work, step + 1);
      prefetch(gemm, work, step + SCALES_AHEAD);
    }
  }

  // That of row `first + more`. `first` is a constant, and the two have no bit in common.
  GEMMJIT_INLINE f32 of(int first, u32 more) const {
    if constexpr (IS_ONE || ARE_FEW) return own_[first / RUN % LOADS];
    return from_lane(own_[first / 32 % LOADS], first % 32 + more);
  }

 private:
  GEMMJIT_INLINE void fetch(const Gemm& gemm, const Work& work, u32 step) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      rows_[i].load(loaded_[i], gemm, Row::block_of(gemm, work, step * TILE_K), step < work.steps.end);
  }

  // Many warps want the same scales, and would queue for them if all asked.
  GEMMJIT_INLINE void prefetch(const Gemm& gemm, const Work& work, u32 step) const {
    if (!asks_) return;
#pragma unroll
    for (int i = 0; i < LOADS; ++i) rows_[i].prefetch(gemm, Row::block_of(gemm, work, step * TILE_K));
  }

  f32 own_[LOADS];
  bool asks_;
  Row rows_[LOADS];
  typename Row::Loaded loaded_[LOADS];
};

}  // namespace gemmjit::kernel
