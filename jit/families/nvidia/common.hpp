// What the NVIDIA families share: operands as sides, the ways of splitting K, and scratch memory.
#pragma once

#include <string>
#include <vector>

#include "jit/families/split_k.hpp"
#include "jit/quantised.hpp"

namespace gemmjit::nvidia {

extern const Family tf32_family;

constexpr int warpgroup = 128;

inline bool is_hopper(const Target& target) { return target.architecture->generation == Generation::hopper; }

inline bool has_mma_sync(const Target& target) { return target.architecture->generation >= Generation::ampere; }

// And with them, launches that start before the last one ends.
inline bool has_clusters(const Target& target) { return target.architecture->generation >= Generation::hopper; }

// A cluster starts only when one group of units has room for all of it, which may be when the other work ends.
inline bool may_cluster(const Problem& p, const Target& target) { return has_clusters(target) && p.units == 0; }

// The bf16 terms of an f32, and the products of them that are taken.
constexpr int terms = 3, term_products = 6;

inline bool allows_terms(const Problem& p) {
  return part_of(p.a.type) == Type::f32 && p.precision != Precision::strict;
}

// Whether f32 goes through the tensor cores as products of bf16 terms: where the card does that faster than FMA.
inline bool prefers_terms(const Problem& p, const Target& target) {
  return allows_terms(p) && target.card->matrix_flops > term_products * target.card->fma_flops;
}

inline bool allows_tf32(const Problem& p) { return p.a.type == Type::f32 && p.precision == Precision::tf32; }

// The mma family names that instruction in a knob.
inline bool in_tf32(const Plan& plan) { return plan.family == &tf32_family || plan.mma_k == 8; }

// A or B as rows of length k. X is the one on the matrix instruction's A side and Y the other.
struct Side {
  bool is_a;
  Operand operand;
  int bytes;  // of an element
  int64_t rows;
  bool k_major;
  int tile;
  int waves;
  int sharers;  // blocks that load its tiles together
  bool packed;
  bool copied;
  bool gathered;
  bool rounded;                               // to TF32
  int pieces = 1;                             // that share its rows and its tile equally
  int rows_in_element = 1, k_in_element = 1;  // 4-bit weights are stored as words

  [[nodiscard]] double bytes_per_value() const { return 1.0 * bytes / (rows_in_element * k_in_element); }
};

inline Side side_a(const Problem& p, const Plan& plan) {
  return {true,
          p.a,
          size_of(p.a.type),
          p.m,
          p.trans_a && !has_rows_together(p.a_format),
          plan.tile_m,
          plan.waves_m,
          plan.cluster_n,
          (plan.pack & 1) != 0,
          (plan.copy & 1) != 0,
          p.gather == Gather::a,
          in_tf32(plan),
          pieces_of(p),
          p.a_format == WeightFormat::awq ? 8 : 1,
          p.a_format != WeightFormat::none && p.a_format != WeightFormat::awq ? 8 : 1};
}

inline Side side_b(const Problem& p, const Plan& plan) {
  return {false,
          p.b,
          size_of(p.b.type),
          p.n,
          !p.trans_b,
          plan.tile_n,
          plan.waves_n,
          plan.cluster_m,
          (plan.pack & 2) != 0,
          (plan.copy & 2) != 0,
          p.gather == Gather::b,
          in_tf32(plan)};
}

inline Side side_x(const Problem& p, const Plan& plan) { return plan.swap != 0 ? side_b(p, plan) : side_a(p, plan); }
inline Side side_y(const Problem& p, const Plan& plan) { return plan.swap != 0 ? side_a(p, plan) : side_b(p, plan); }

// A plan with its tile and waves given by side.
Plan oriented(int swap, int tile_x, int tile_y, int tile_k, int waves_x, int waves_y = 1);

inline bool is_eight_bit(const Problem& p) { return size_of(p.a.type) == 1 && size_of(p.b.type) == 1; }
inline bool is_sixteen_bit(const Problem& p) { return size_of(p.a.type) == 2 && size_of(p.b.type) == 2; }

// Whether packing transposes a side: the tensor cores take 8-bit and TF32 operands only K-major.
inline bool turns(const Problem& p, const Side& side) { return !side.k_major && (is_eight_bit(p) || side.rounded); }

// Whether wgmma widens an fp8 or 4-bit operand in registers, and whether it moves fp8 sums out of the tensor cores.
inline bool widens(const Problem& p) { return size_of(p.a.type) != size_of(p.b.type); }
inline bool promotes(const Problem& p) { return is_fp8(p.a.type) && is_fp8(p.b.type); }

inline int64_t typical_rows(const Problem& p, const Side& side) { return side.is_a ? p.m : typical_n(p); }

// They differ only with a ragged n.
int64_t tile_count(const Problem& p, const Plan& plan);
int64_t most_tiles(const Problem& p, const Plan& plan);

// The tiles of D that read each of a side's tiles.
inline int64_t readers(const Problem& p, const Plan& plan, const Side& side) {
  return side.is_a ? ceil_div(p.ragged == Ragged::n ? ceil_div(p.n, p.batch) : p.n, plan.tile_n)
                   : ceil_div(p.m, plan.tile_m);
}

// K tiles for each block.
inline int64_t step_count(const Problem& p, const Plan& plan) {
  return ceil_div(std::max<int64_t>(typical_steps(p, plan.tile_k), 1), plan.split_k);
}

// Shared memory for a tile of sums, in a layer for each wave along K.
int sums_bytes(const Problem& p, const Plan& plan);

// What templates/nvidia/store/inbox.cuh would take beside them. 0 if no cluster splits K, or if the tile is so large
// that its sums take as long to cross either way.
int inbox_bytes(const Problem& p, const Plan& plan);

constexpr int most_shared_bytes = 227 * 1024;

// Whether a tile is worth trying for so many rows: the one before it in the list would not cover them.
inline bool is_needed(int previous_tile, int64_t rows) { return previous_tile < rows; }

constexpr int most_in_cluster = 8;

// Whether a tile's sums meet in shared memory. A persistent kernel's block then has that one tile.
inline bool sums_meet(const Plan& plan) { return plan.in_cluster != 0 || plan.waves_k > 1; }

inline int cluster_size(const Plan& plan) {
  return (plan.in_cluster != 0 ? plan.split_k : 1) * plan.cluster_m * plan.cluster_n;
}

double operand_bytes(const Problem& p, const Side& side);
bool has_small_indices(const Problem& p);
bool scratch_fits(const Problem& p, const Plan& plan);

// The rows of tiles to walk together.
int raster_rows(const Problem& p, const Target& target, const Plan& plan);

// Appends the plan with its tile order set, and again with each split of K that helps to fill the card and leaves a
// block `least_steps`.
void add_with_splits(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan, int least_steps);

std::string_view common_refusal(const Problem& p, const Target& target, const Plan& plan);
inline std::string_view hopper_refusal(const Problem& p, const Target& target, const Plan& plan) {
  return is_hopper(target) ? common_refusal(p, target, plan) : "this family needs sm_90a";
}

// What the tensor cores ask of narrow operands that come through shared memory. They take 8-bit ones only K-major.
std::string_view operands_refusal(const Problem& p, const Plan& plan);
inline int forced_pack(const Problem& p) { return is_eight_bit(p) ? (p.trans_a ? 0 : 1) | (p.trans_b ? 2 : 0) : 0; }

// An operand that the first launch copies to scratch memory, as templates/nvidia/load/pack.cuh lays it out.
struct Packed {
  bool k_major;
  int64_t pitch;   // bytes in a line
  int64_t matrix;  // bytes in a matrix
  int64_t piece;   // bytes from one piece to the next
  int64_t bytes;
  int64_t offset;  // in scratch memory
};
Packed packed(const Problem& p, const Plan& plan, const Side& side);

// The main launch, between those that pack the operands and add up the partial sums.
Schedule surround(const Problem& p, const Target& target, const Plan& plan, Launch main);

std::string common_definitions(const Plan& plan, bool in_terms, int resident, int inbox = 0);

// Compute units that clusters of this size can use: a cluster cannot span two of the card's uneven groups.
int usable_units(const Target& target, const Plan& plan, int resident);

// Makes an entry of a Family from a function that also takes what the family `asks` of a block.
template <auto asks, auto function>
auto with(const Problem& p, const Target& target, const Plan& plan) {
  return function(p, target, plan, asks(p, plan));
}

}  // namespace gemmjit::nvidia
