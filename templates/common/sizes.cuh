// The sizes of a problem, which are constants where the form has them, and how a gate divides the product's rows.
#pragma once

#include "common/complex.cuh"

namespace gemmjit::kernel {

using TypeA = operand::a::Type;
using TypeB = operand::b::Type;
using TypeD = operand::d::Type;

// With a gate, each element of D has two sums: its gate and its up. Mostly a kernel then loads A as two pieces, keeps
// two sets of sums, and M and TILE_M are those of one piece. Only where the two rows lie side by side in memory is A
// loaded as it is, and a thread's neighbouring sums are the two.
constexpr int SUMS_PER_ELEMENT = GATE == Gate::none ? 1 : 2;
constexpr int PIECES = pieces_of(GATE, TRANS_A);
constexpr int NEIGHBOURS = SUMS_PER_ELEMENT / PIECES;

// Whether a tile can hang over the end of an axis of this size.
template <i64 SIZE, int TILE>
constexpr bool ragged = SIZE == OPEN || SIZE % TILE != 0;

// Whether A or B is stored with k contiguous, and whether its stored columns are picked by an index.
template <class O>
constexpr bool K_CONTIGUOUS = same<O, operand::b> ? !TRANS_B : TRANS_A;
template <class O>
constexpr bool GATHERED = GATHER == (same<O, operand::b> ? Gather::b : Gather::a);

// Groups take the place of the batch. The scheduler narrows the ragged size to each work item, so that a family's
// usual bounds keep it inside the group: n becomes the end of the tile's columns, and k the group's count from first_k.
struct Sizes {
  const Arguments& args;
  i64 m = known_or<M>(args.shape.m);
  mutable i64 n = known_or<N>(args.shape.n);
  mutable i64 k = known_or<K>(args.shape.k);
  mutable i64 first_k = 0;
  i64 batch = known_or<BATCH>(args.shape.batch);
  u32 splits = known_or<SPLIT_K>(args.shape.split_k);

  GEMMJIT_INLINE explicit Sizes(const Arguments& arguments) : args(arguments) {}

  GEMMJIT_INLINE i64 rows() const { return m / NEIGHBOURS; }  // of D

  // The product's row that gives a row of D its gate (0) or its up (1).
  GEMMJIT_INLINE i64 product_row(i64 row, int which) const {
    return GATE == Gate::interleaved ? 2 * row + which : which * m + row;
  }

  // Where a piece of A starts, or B. The host has doubled the ld of interleaved pieces.
  template <class O>
  GEMMJIT_INLINE const typename O::Type* start_of([[maybe_unused]] int piece, i64 batch) const {
    const i64 skipped = RAGGED != Ragged::k ? 0 : K_CONTIGUOUS<O> ? first_k : GATHERED<O> ? 0 : first_k * O::ld(args);
    if constexpr (PIECES == 1 || same<O, operand::b>) {
      return O::data(args, batch) + skipped;
    } else if constexpr (GATE == Gate::separate) {
      return (piece == 0 ? O::data(args, batch) : operand::up::data(args, batch)) + skipped;
    } else {
      const i64 apart = GATE == Gate::interleaved ? O::ld(args) / 2 : TRANS_A ? m * O::ld(args) : m;
      return O::data(args, batch) + piece * apart + skipped;
    }
  }

  // The stored column that a gathered operand has for one of the problem's. If it is not `stored`, it reads as zeros.
  template <class O>
  GEMMJIT_INLINE u32 source_of(i64 column) const {
    const bool is_inside = column < (!K_CONTIGUOUS<O> ? k : same<O, operand::b> ? n : m);
    return is_inside ? static_cast<const u32*>(args.index)[column + (K_CONTIGUOUS<O> ? 0 : first_k)] : ~0U;
  }
  GEMMJIT_INLINE bool is_stored(u32 source) const { return source < static_cast<u32>(args.shape.gather_from); }
};

// Programmatic dependent launch. A kernel may start while the one before it runs, and reads and writes no global memory
// until this returns.
GEMMJIT_INLINE void wait_for_earlier_kernels() {
#if defined(__CUDACC_RTC__) && GEMMJIT_ARCH >= 0x90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The next kernel starts once a thread of each workgroup has come here. That is after the wait, so that at most one
// waits.
GEMMJIT_INLINE void let_next_kernel_in() {
#if defined(__CUDACC_RTC__) && GEMMJIT_ARCH >= 0x90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace gemmjit::kernel
