// templates/nvidia/mma.cuh: every type on the cards that have mma.sync and cp.async but no wgmma.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "jit/families/nvidia/block.hpp"
#include "jit/families/nvidia/cost/estimates.hpp"

namespace gemmjit::nvidia {
namespace {

constexpr int chunk_bytes = 8192;
constexpr std::tuple tf32_instruction{16, 8, 8};

// A round's k, of which a stage has a whole number.
int round_depth(const Problem& p) {
  if (is_eight_bit(p)) return promotes(p) ? 128 : 64;
  return size_of(p.b.type) >= 4 ? 128 / size_of(p.b.type) : p.a_format != WeightFormat::none ? 64 : 32;
}

int stage_bytes(const Problem& p, const Plan& plan) {
  int64_t bytes = 0;
  for (const Side& side : {side_a(p, plan), side_b(p, plan)})
    bytes += side.pieces * round_up(staged(p, plan, side).bytes(), 1024);
  return static_cast<int>(bytes);
}

// The block scales that a side's tile has in a step, if templates/nvidia/load/scales.cuh finds them few, and else 0.
int few_scales(const Problem& p, const Side& side) {
  const int block = (side.is_a ? p.scale_a : p.scale_b).block.rows;
  const int rows = side.tile / side.pieces;
  if (block == 0) return 1;
  const int run = block % rows == 0 ? rows : std::max(rows & -rows, 32);
  // Where a gate's halves start hangs on m, which an open kernel does not know.
  const bool starts_evenly = side.is_a ? p.gate != Gate::halves : p.ragged != Ragged::n && !side.gathered;
  const int stored = side.is_a && p.gate == Gate::interleaved ? 2 * run : run;
  return rows % run == 0 && block % stored == 0 && starts_evenly ? rows / run : 0;
}

// For the block scales of fp8 sums.
int promotion_registers(const Problem& p, const Plan& plan) {
  if (!has_block_scales(p)) return 0;
  const Side y = side_y(p, plan);
  const int few = few_scales(p, y);
  const int of_y = few != 0 ? (4 * few - 2) * y.pieces : y.tile / 4 + 4 * static_cast<int>(ceil_div(y.tile, 32));
  return std::min(8, 4 * slabs_of(side_x(p, plan))) + of_y - 2;
}

// Besides the sums, and what any kernel needs.
int multiplying_registers(const Problem& p, const Plan& plan) {
  const int slabs = slabs_of(side_x(p, plan));
  const int ahead = 4 * std::min(4, 1 + warp_rows(side_y(p, plan)) / 16);  // Y's parts in flight
  if (widens(p)) return widening_registers(p, plan) + ahead + 20;
  if (promotes(p))
    return (has_block_scales(p) ? 56 : 32) * slabs + 44 + promotion_registers(p, plan);  // they may be widened
  if (plan.terms != 0) return 24 * slabs + 32 * parts_of(p) + 12;
  if (in_tf32(plan)) return (staged_k_major(p, side_x(p, plan)) ? 10 : 36) * slabs + ahead + 8;
  if (size_of(p.a.type) >= 4) return (8 * slabs + 20) * parts_of(p);
  return (staged_k_major(p, side_x(p, plan)) ? 8 : 10) * slabs + ahead;
}

Footprint footprint(const Problem& p, const Plan& plan) {
  const int consumers = plan.waves_m * plan.waves_n;
  const int loading = (std::min(p.a.align, p.b.align) < 4 ? 24 : 0) + (p.gather != Gather::none ? 16 : 0);
  const int sums = sums_per_thread(plan) * size_of(accumulator(p)) / 4;
  const int needed = sums + std::max(multiplying_registers(p, plan) + loading, 36 + 2 * epilogue_registers(p)) + 32;
  const int mending = plan.terms == 0 ? 0 : std::min(p.a.align, p.b.align) < 16 ? 184 : 168;
  // The compiler wants some to spare, and has them wherever no more blocks are to fit.
  return {.threads = consumers * warpgroup,
          .registers = std::max({needed, std::min(needed + 16, 248), mending}),
          .shared_bytes = std::max(plan.stages * stage_bytes(p, plan), consumers * 2 * chunk_bytes)};
}

bool takes_tf32(const Problem& p, const Plan& plan) {
  const Side y = side_y(p, plan);
  return allows_tf32(p) && plan.terms == 0 && warp_rows(y) >= 16 * y.pieces;
}

// The tile with the deepest pipelines that leave room for one block on a compute unit, and for two.
void add_tile(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan) {
  // Packing pays for what several tiles read.
  const auto is_reread = [&](const Side& side) { return side.operand.align < 4 && readers(p, plan, side) > 2; };
  plan.pack = forced_pack(p) | (is_reread(side_a(p, plan)) ? 1 : 0) | (is_reread(side_b(p, plan)) ? 2 : 0);
  if (!scratch_fits(p, plan)) plan.pack = forced_pack(p);
  if (takes_tf32(p, plan) && target.card->matrix_flops > 2 * target.card->fma_flops) {
    std::tie(plan.mma_m, plan.mma_n, plan.mma_k) = tf32_instruction;
  } else {
    plan.terms = prefers_terms(p, target) ? 1 : 0;
  }
  const int bytes = stage_bytes(p, plan);
  const int most = static_cast<int>(std::clamp<int64_t>(step_count(p, plan) + 1, 2, bytes <= 16384 ? 6 : 4));
  int last = 0;
  for (const int room : {target.architecture->unit_shared_kib / 2 - 1, target.architecture->block_shared_kib}) {
    plan.stages = std::min(most, room * 1024 / bytes);
    if (plan.stages >= 2 && std::exchange(last, plan.stages) != plan.stages) add_with_splits(plans, p, target, plan, 2);
  }
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (!has_mma_sync(target) || is_hopper(target) || !has_small_indices(p)) return plans;
  struct Shape {
    int x, y, waves_x, waves_y;
  };
  for (const int swap : {0, 1}) {
    if (widens(p) && (swap == 0) != (size_of(p.b.type) == 2)) continue;
    const auto [rows_x, rows_y] = swap != 0 ? std::pair{typical_n(p), p.m} : std::pair{p.m, typical_n(p)};
    for (const Shape s : {Shape{64, 8, 1, 1},    Shape{64, 16, 1, 1},   Shape{64, 32, 1, 1},   Shape{64, 64, 1, 1},
                          Shape{64, 128, 1, 2},  Shape{128, 8, 2, 1},   Shape{128, 16, 2, 1},  Shape{128, 16, 1, 1},
                          Shape{128, 32, 1, 1},  Shape{128, 64, 1, 1},  Shape{128, 64, 2, 1},  Shape{128, 128, 1, 1},
                          Shape{128, 128, 1, 2}, Shape{128, 128, 2, 1}, Shape{192, 64, 1, 1},  Shape{192, 128, 1, 2},
                          Shape{256, 64, 1, 1},  Shape{256, 128, 1, 2}, Shape{256, 128, 2, 1}, Shape{320, 64, 1, 1},
                          Shape{320, 128, 1, 2}}) {
      if ((s.x > 128 && !is_needed(s.x - 64, rows_x)) || (s.y > 16 && !is_needed(s.y / 2, rows_y))) continue;
      const bool goes_deep = s.y <= 32 && !is_fp4(p.a_format);  // whose many scales would not fit in registers
      const int deepest = round_depth(p) * (size_of(p.b.type) >= 4 || promotes(p) ? 1 : goes_deep ? 4 : 2);
      for (int depth = std::max(round_depth(p), deepest / 2); depth <= deepest; depth *= 2)
        add_tile(plans, p, target, oriented(swap, s.x, s.y, depth, s.waves_x, s.waves_y));
    }
  }
  return plans;
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (is_hopper(target)) return "on sm_90a the other families are faster";
  if (const auto reason = common_refusal(p, target, plan); !reason.empty()) return reason;
  if (const auto reason = operands_refusal(p, plan); !reason.empty()) return reason;
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  if (plan.waves_k != 1 || x.waves * y.waves > 2) return "a block has one or two warpgroups, and none along K";
  if (x.tile % (64 * x.waves * x.pieces) != 0 || y.tile % (8 * y.waves * y.pieces) != 0 ||
      !std::has_single_bit(static_cast<unsigned>(y.tile)))
    return "a warpgroup takes a multiple of 64 rows by a power of two from 8, of the gate and of the up if there are "
           "such";
  if (plan.terms != 0 && !allows_terms(p)) return "terms are for f32 that is not strict";
  if (const std::tuple mma{plan.mma_m, plan.mma_n, plan.mma_k};
      mma != std::tuple{0, 0, 0} && (mma != tf32_instruction || !takes_tf32(p, plan)))
    return "mma=16x8x8 is for f32 with precision=tf32, without terms, where a warpgroup takes 16 columns or more";
  const bool is_one_round = size_of(p.b.type) >= 4 || promotes(p);
  if (is_one_round ? plan.tile_k != round_depth(p)
                   : plan.tile_k < round_depth(p) || !std::has_single_bit(static_cast<unsigned>(plan.tile_k)))
    return "a stage is 128 bytes deep for fp8 and from f32 up, and else a power of two from 32 (64 for i8 and 4 bits)";
  if (plan.in_cluster != 0) return "the parts of K meet in scratch memory, not in a cluster";
  if (plan.stages < 2) return "the pipeline needs two stages or more";
  return one_tile_refusal(target, footprint(p, plan));
}

std::string definitions(const Problem& p, const Plan& plan) {
  const Footprint block = footprint(p, plan);
  return common_definitions(plan, plan.terms != 0, std::min(resident_blocks(block), 512 / block.threads)) +
         fmt::format(
             "constexpr bool HAS_LOADER = false;\n"
             "constexpr int STAGE_BYTES = {}, STORE_BYTES = {}, CHUNK_BYTES = {};\n"
             "constexpr int LOADER_REGISTERS = 0, CHUNK_Y = 0, COPY = 0, TEAMS = 1, TMA_ROWS = 1, SCALE_BYTES = 0;\n",
             stage_bytes(p, plan), 2 * chunk_bytes, chunk_bytes);
}

}  // namespace

extern const Family mma_family{"mma",
                               "nvidia/mma.cuh",
                               "tile stages split group waves swap pack terms mma",
                               candidates,
                               refusal,
                               with<footprint, mma_estimate>,
                               with<footprint, one_tile_schedule>,
                               definitions};

}  // namespace gemmjit::nvidia
