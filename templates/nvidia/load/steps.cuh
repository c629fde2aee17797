// The pipeline of a block without a loader. Its threads ask for a stage in shares, between their multiplications, and
// one barrier for each step keeps them in line.
#pragma once

#include "nvidia/load/copy.cuh"

namespace gemmjit::kernel {

// A thread's packets of an aligned or packed operand. Each takes one instruction, from an address that only moves on.
template <class Operand>
class PacketCopier {
  using S = Choose<Operand::PACKED, PackedSide<Operand>, Operand>;
  using Layout = typename Staged<S>::Layout;
  static constexpr int UNIT = 16 / S::BYTES;
  static constexpr int ACROSS = Layout::WIDTH / UNIT;
  static constexpr int LINES = COPIERS / ACROSS;
  static constexpr int PASSES = ceil_div(Layout::OUTER, LINES);

 public:
  static constexpr int COUNT = S::ALIGN == 16 && !S::IS_GATHERED ? S::COUNT * Layout::PANELS * PASSES : 0;

  GEMMJIT_INLINE PacketCopier(const Gemm& gemm, const Work& work, const PackedOperands& packed) {
#pragma unroll
    for (int piece = 0; piece < S::COUNT; ++piece) {
      const S side = [&] {
        if constexpr (S::PACKED) return S(gemm, packed, piece);
        if constexpr (!S::PACKED) return S(gemm, piece);
      }();
      ld_ = side.ld;
      rows_ = (S::OVERHANGS ? lesser(static_cast<int>(side.rows - S::first_row(work)), S::TILE) : S::TILE) /
              ROWS_IN_ELEMENT<typename S::Operand>;
      from_[piece] = side.at(S::first_row(work), work.steps.begin * TILE_K, work.batch) + outer() * ld_ + inner();
    }
  }

  // They are asked for in order. `left` counts the k from this stage's first on.
  GEMMJIT_INLINE void copy(int packet, const Stage& stage, int left, bool is_wanted) {
    const int piece = packet / (Layout::PANELS * PASSES);
    const int along = packet % Layout::PANELS * Layout::WIDTH;
    const int line = packet / Layout::PANELS % PASSES * LINES;
    const int depth = ragged<K, TILE_K> ? ceil_div(left, K_IN_ELEMENT<typename S::Operand>) : Staged<S>::ALONG;
    const int length = (S::K_MAJOR ? depth : rows_) - along;
    const bool is_line = outer() < (S::K_MAJOR ? rows_ : depth) - line;
    const bool in_tile = S::K_MAJOR ? is_line : inner() < length && outer() < Layout::OUTER - line;
    const bool has_values = S::K_MAJOR ? inner() < length : is_line;
    if (is_wanted && in_tile) {
      const int count = AsyncCopy<S>::WHOLE_UNITS ? UNIT : lesser(length - inner(), UNIT);
      copy_async<16, AsyncCopy<S>::WHOLE_UNITS>(Layout::at(stage.tile<Operand>(piece), inner(), outer(), along, line),
                                                from_[piece] + along, has_values ? count * S::BYTES : 0);
    }
    if ((packet + 1) % Layout::PANELS != 0) return;
    const i64 to_next_step = Staged<S>::ALONG * (S::K_MAJOR ? 1 : ld_) - line * ld_;
    from_[piece] = whole(from_[piece] + (line + LINES < Layout::OUTER ? LINES * ld_ : to_next_step));
  }

 private:
  static GEMMJIT_INLINE int inner() { return static_cast<int>(threadIdx.x % ACROSS * UNIT); }
  static GEMMJIT_INLINE int outer() { return static_cast<int>(threadIdx.x % COPIERS / ACROSS); }

  const typename S::Type* from_[S::COUNT];
  i64 ld_;
  int rows_;
};

// A tile's steps, each in the stage after the last one's.
class Steps {
 public:
  GEMMJIT_INLINE Steps(const Gemm& gemm, const Work& work, const PackedOperands& packed)
      : gemm_(gemm),
        work_(work),
        x_(gemm, work, packed),
        y_(gemm, work, packed),
        gathered_(Gathered{gemm}, work),
        next_(work.steps.begin - 1) {
#pragma unroll 1
    for (int i = 0; i < STAGES - 1; ++i) {
      advance();
      request();
    }
  }

  // Waits until the next step has landed, and no thread reads the last one's stage. That is then to be filled.
  GEMMJIT_INLINE void turn() {
    wait_for_copy_groups<STAGES - 2>();
    __syncthreads();
    advance();
  }

  GEMMJIT_INLINE const Stage& stage() const { return stage_; }
  GEMMJIT_INLINE u32 step() const { return next_ - (STAGES - 1); }

  // Between two turns, each of the shares is asked for in order. What is not in packets comes with the first.
  template <int SHARE = 0, int SHARES = 1>
  GEMMJIT_INLINE void request() {
    constexpr int OF_X = PacketCopier<X>::COUNT;
    constexpr int COUNT = OF_X + PacketCopier<Y>::COUNT;
    const bool is_wanted = next_ < work_.steps.end;
    const auto left = static_cast<int>(gemm_.k - next_ * TILE_K);
    if (SHARE == 0 && is_wanted) {
      if constexpr (OF_X == 0) copy_otherwise<X>();
      if constexpr (OF_X == COUNT) copy_otherwise<Y>();
    }
#pragma unroll
    for (int i = ceil_div(COUNT * SHARE, SHARES); i < ceil_div(COUNT * (SHARE + 1), SHARES); ++i) {
      if (i < OF_X) x_.copy(i, filling_, left, is_wanted);
      if (i >= OF_X) y_.copy(i - OF_X, filling_, left, is_wanted);
    }
    if (SHARE == SHARES - 1) commit_copies();
  }

 private:
  GEMMJIT_INLINE void advance() {
    filling_ = stage_;
    stage_.advance();
    ++next_;
  }

  template <class S>
  GEMMJIT_INLINE void copy_otherwise() const {
    copy_pieces<S>(gemm_, work_, next_ * TILE_K, filling_);
    if constexpr (GatheredLines<S>::ARE_KEPT) gathered_.copy(S(gemm_), work_, next_ * TILE_K, filling_.tile<S>(0));
  }

  const Gemm& gemm_;
  const Work& work_;
  PacketCopier<X> x_;
  PacketCopier<Y> y_;
  GatheredLines<Gathered> gathered_;
  u32 next_;  // the step that is asked for
  Stage stage_, filling_;
};

}  // namespace gemmjit::kernel
