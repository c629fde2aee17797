// A and B seen alike, as rows of length k. X is the one on the matrix instruction's A side and Y the other.
#pragma once

#include "common/quantised.cuh"
#include "common/scheduler.cuh"
#include "nvidia/ptx.cuh"

namespace gemmjit::kernel {

using Work = WorkItem<u32, u32>;

template <class O>
struct Side {
  using Operand = O;
  using Type = typename O::Type;
  static constexpr bool IS_A = !same<O, operand::b>;
  static constexpr int BYTES = sizeof(Type);
  static constexpr bool FOUR_BIT = IS_FOUR_BIT<O>;  // its elements are then words
  static constexpr bool K_MAJOR =
      K_CONTIGUOUS<O> && !(FOUR_BIT && (IS_GPTQ || FORMAT == WeightFormat::awq));  // as stored
  static constexpr int ALIGN = O::ALIGN;
  static constexpr i64 ROWS = IS_A ? M : N;
  static constexpr int TILE = IS_A ? TILE_M : TILE_N;
  static constexpr int WAVES = IS_A ? WAVES_M : WAVES_N;
  static constexpr int FLAG = IS_A ? 1 : 2;        // in CONSTANT, and the knobs pack and copy
  static constexpr int COUNT = IS_A ? PIECES : 1;  // the pieces of this side, each with so many rows and such a tile
  static constexpr bool IS_GATHERED = GATHERED<O>;
  static constexpr bool PACKED = (PACK & FLAG) != 0;
  static constexpr bool OVERHANGS = ragged<ROWS, TILE*(IS_A ? CLUSTER_M : CLUSTER_N)>;

  const Gemm& gemm;
  int piece;
  i64 rows, k, ld, stride;

  GEMMJIT_INLINE explicit Side(const Gemm& call, int own_piece = 0)
      : gemm(call),
        piece(own_piece),
        rows(IS_A ? gemm.m : gemm.n),
        k(gemm.k),
        ld(O::ld(gemm.args) * (FOUR_BIT && GATE == Gate::interleaved ? 2 : 1)),
        stride(O::stride(gemm.args)) {}

  static GEMMJIT_INLINE u32 first_row(const Work& work) { return IS_A ? work.row : work.column; }

  GEMMJIT_INLINE u32 nearest(u32 row) const { return OVERHANGS ? lesser(row, static_cast<u32>(rows - 1)) : row; }

  GEMMJIT_INLINE const Type* at(i64 row, i64 depth, i64 batch) const {
    if constexpr (FOUR_BIT) return reinterpret_cast<const Type*>(Weights(gemm, piece, batch).word_at(row, depth));
    return gemm.start_of<O>(piece, batch) + (K_MAJOR ? row * ld + depth : depth * ld + row);
  }

  // For a gathered operand, where a line is a stored column. An element `along` one, or null if it reads as zeros.
  GEMMJIT_INLINE u32 source_of(u32 line) const { return gemm.source_of<O>(line); }
  GEMMJIT_INLINE const Type* in_source(u32 source, i64 along, i64 batch) const {
    return gemm.is_stored(source) ? gemm.start_of<O>(piece, batch) + along + source * ld : nullptr;
  }
};

// Whether a row of a tile is the one to prefetch the line that has its scale. A second prefetch of a line that is on
// its way is slow.
template <class O>
GEMMJIT_INLINE bool asks_for_line(const Gemm& gemm, const typename O::Type* scale, u32 row_in_tile) {
  return row_in_tile % 64 == 0 ||
         static_cast<i64>(reinterpret_cast<u64>(scale) % 128 / sizeof *scale) < O::ld(gemm.args);
}

using SideA = Side<operand::a>;
using SideB = Side<operand::b>;
using X = Choose<SWAP == 0, SideA, SideB>;
using Y = Choose<SWAP == 0, SideB, SideA>;

constexpr int TERMS = 3;  // of an f32, in bf16

// wgmma takes 8-bit operands only K-major, so packing transposes them. It does the same for TF32.
constexpr bool EIGHT_BIT = sizeof(TypeA) == 1 && sizeof(TypeB) == 1;

}  // namespace gemmjit::kernel
