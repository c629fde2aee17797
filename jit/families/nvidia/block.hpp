// How a block of a persistent kernel divides its registers and shared memory.
#pragma once

#include <algorithm>
#include <bit>

#include "jit/families/nvidia/pipeline.hpp"

namespace gemmjit::nvidia {

// templates/nvidia/load/swizzle.cuh
struct Swizzled {
  int outer;
  int span;
  int panels;
  [[nodiscard]] int bytes() const { return panels * outer * span; }
};

inline Swizzled swizzled(int element, int inner, int outer) {
  const int span = std::clamp(static_cast<int>(std::bit_ceil(static_cast<unsigned>(inner * element))), 32, 128);
  return {outer, span, static_cast<int>(ceil_div(int64_t{inner} * element, span))};
}

inline bool by_tma(const Side& side) {
  return side.packed || (side.operand.align == 16 && !side.copied && !side.gathered);
}

inline bool copies(const Problem& p, const Plan& plan) { return !by_tma(side_a(p, plan)) || !by_tma(side_b(p, plan)); }

inline bool staged_k_major(const Problem& p, const Side& side) {
  return side.k_major || (side.packed && turns(p, side));
}

// Of each piece.
inline Swizzled staged(const Problem& p, const Plan& plan, const Side& side) {
  const int rows = side.tile / side.pieces / side.rows_in_element;
  const int depth = plan.tile_k / side.k_in_element;
  return staged_k_major(p, side) ? swizzled(side.bytes, depth, rows) : swizzled(side.bytes, rows, depth);
}

inline int slabs_of(const Side& x) { return x.tile / x.waves / 64; }

// A consumer's registers for two rounds of widened fragments and their scales.
int widening_registers(const Problem& p, const Plan& plan);

// The rows of a side that share a scale in a stage of fp8 operands, or 0 if it has none.
int scale_run(const Problem& p, const Side& side);
// Fewer do if a gate's second half starts within such a run. That hangs on m, which an open kernel does not know.
int shortest_scale_run(const Problem& p, const Side& side);
int scale_bytes(const Problem& p, const Plan& plan);

struct Block {
  int consumers = 0;  // of one tile
  int threads = 0;
  int stage_bytes = 0;
  int chunk_y = 0;  // rows of Y in a chunk of D that TMA stores; 0 if the threads store D
  int chunks = 0;   // of each output, for each consumer
  int chunk_bytes = 0;
  int chunk_buffers = 0;
  int held_chunks = 0;      // that wait in registers
  int staged_chunks = 0;    // of each staged input, that a stage holds for each consumer; 0 if none is staged
  bool rolled = false;      // whether a loop finishes the chunks
  bool by_columns = false;  // templates/nvidia/store/column_store.cuh
  int store_bytes = 0;      // a consumer's shared memory for D
  int inbox = 0;            // where it starts; 0 if it has none
  int shared_bytes = 0;
  int resident = 1;        // blocks that fit on a compute unit
  int register_share = 1;  // the same, as far as the compiler is told
  int loader_registers = 0;
  int consumer_registers = 0;
  int needed_registers = 0;  // by a consumer
};

// Whether templates/nvidia/store/column_store.cuh can serve the plan, whatever D's alignment.
bool can_store_columns(const Problem& p, const Plan& plan);

Block block_of(const Problem& p, const Plan& plan, const Needs& needs);

// What templates/nvidia/store/held_vectors.cuh loads ahead: as many of the epilogue's vectors as there are registers
// for.
std::vector<Role> held_vectors(const Problem& p, const Plan& plan, const Needs& needs, const Block& block);

// The depths of pipeline that fill half of a compute unit's shared memory (0 if two blocks would not fit), or all of
// it.
struct Depths {
  int half, whole;
};

Depths pipeline_depths(const Problem& p, const Plan& plan, const Needs& needs);

// Over a long run, blocks that mostly stream an operand and D drift apart, and memory serves their scattered requests
// more slowly. Then each takes only this many tiles, and the GPU deals out fresh blocks in order. 0: blocks stay to the
// end.
int64_t tiles_dealt(const Problem& p, const Target& target, const Plan& plan, const Block& block);

// The lines of an operand that one request to TMA brings.
int requested_lines(const Problem& p, const Plan& plan, const Needs& needs, const Side& side);

}  // namespace gemmjit::nvidia
