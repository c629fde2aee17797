// What the families share in which a block takes one tile.
#pragma once

#include <algorithm>

#include "jit/epilogue/reductions.hpp"
#include "jit/families/nvidia/common.hpp"

namespace gemmjit::nvidia {

// Bytes of the larger of the operands' elements.
inline int widest(const Problem& p) { return std::max(size_of(p.a.type), size_of(p.b.type)); }

// For `direct`: whether it splits f32 into bf16 terms, its instruction's k, and the rows that a warp takes.
inline bool in_terms(const Problem& p) { return part_of(p.a.type) == Type::f32; }

inline int instruction_depth(const Problem& p) {
  if (part_of(p.a.type) == Type::f64) return 8;
  return p.a.type == Type::i8 ? 32 : 16;
}

inline int warp_rows(const Side& side) { return side.tile / side.waves; }

inline bool has_codes(const Problem& p) { return p.a_format != WeightFormat::none; }

// The scales and the words of zero points that a lane of `direct` loads in a step, as templates/nvidia/load/codes.cuh
// has it.
inline int scale_loads(const Problem& p, const Plan& plan) {
  const int rows = warp_rows(side_a(p, plan)) / 8;
  const bool by_rows = has_rows_together(p.a_format);
  const int run = by_rows ? 8 : std::min(plan.tile_k / 4, 32);
  const int span = std::min<int>(p.scale_a.block.depth & -p.scale_a.block.depth, plan.tile_k);
  const int granule = std::max(1, span >= 4 * run ? span / 4 : std::min(span, run));
  const int zeros = !p.zeros.exists() ? 0 : by_rows ? std::max(pieces_of(p), rows / 4) : rows;
  return plan.tile_k / 4 / granule * (rows + zeros);
}

// What an expression needs for a run of sums.
inline int epilogue_registers(const Problem& p) {
  if (!p.epilogue) return 0;
  const auto operands = static_cast<int>(p.epilogue->inputs.size() + 3 * p.epilogue->outputs.size());
  return 8 + 4 * operands;
}

// What a block takes of a compute unit.
struct Footprint {
  int threads = 0;
  int registers = 0;  // of each thread
  int shared_bytes = 0;
};

// Whether `thin`'s threads store their own sums. Else those meet in shared memory.
inline bool stores_own(const Plan& plan) { return plan.waves_k == 1 && plan.split_k == 1; }

// Whether such a warp follows the cache lines of D's columns, as FOLLOWS_LINES in its template.
inline bool follows_lines(const Problem& p, const Plan& plan) {
  return plan.waves_m == 32 && store_width(p) * neighbours_of(p) == 1 && size_of(p.d.type) == 4 &&
         reduction_bytes(p) == 0;
}

// The rows of a column that it stores without a break.
inline int own_piece(const Problem& p, const Plan& plan) {
  if (follows_lines(p, plan)) return plan.tile_m;
  return std::min(plan.tile_m, std::min(32, plan.waves_m) * store_width(p) * neighbours_of(p));
}

// Blocks that the compiler is to leave room for on a compute unit.
int resident_blocks(const Footprint& block);

// For the kernels in which an inbox, if any, follows the sums.
std::string one_tile_definitions(const Problem& p, const Plan& plan, const Footprint& block, bool in_terms);
std::string_view one_tile_refusal(const Target& target, const Footprint& block);
Schedule one_tile_schedule(const Problem& p, const Target& target, const Plan& plan, const Footprint& block);

}  // namespace gemmjit::nvidia
