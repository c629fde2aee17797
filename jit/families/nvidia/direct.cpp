// templates/nvidia/direct.cuh: small and skinny problems by mma.sync, loaded straight into registers.
#include <algorithm>
#include <bit>

#include "jit/families/nvidia/cost/estimates.hpp"
#include "jit/families/nvidia/one_tile.hpp"

namespace gemmjit::nvidia {
namespace {

bool takes(const Problem& p) { return !in_terms(p) || allows_terms(p); }

// Registers for one step of a warp's operand.
int step_registers(const Problem& p, const Side& side, const Plan& plan) {
  const int rows = warp_rows(side) / 8 / side.pieces;
  const int depth = plan.tile_k / 4;
  if (side.is_a && has_codes(p)) return side.pieces * rows * depth / 8 + scale_loads(p, plan);
  return side.pieces * static_cast<int>(side.k_major ? rows * ceil_div(int64_t{depth} * side.bytes, 4)
                                                     : depth * ceil_div(int64_t{rows} * side.bytes, 4));
}

Footprint footprint(const Problem& p, const Plan& plan) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  const int sums = warp_rows(x) * warp_rows(y) / 32;
  const int loaded = step_registers(p, x, plan) + step_registers(p, y, plan);
  const int arranged = (warp_rows(y) + 16) * plan.tile_k / 32 *
                       (in_terms(p)    ? 6 * parts_of(p)
                        : has_codes(p) ? 2
                                       : std::max(2, widest(p))) /
                       4;
  return {.threads = 32 * plan.waves_m * plan.waves_n * plan.waves_k,
          .registers = std::max(64, sums * size_of(accumulator(p)) / 4 + plan.stages * loaded + arranged +
                                        (has_codes(p) ? 48 : 36)) +
                       epilogue_registers(p),
          .shared_bytes = sums_bytes(p, plan) + inbox_bytes(p, plan)};
}

// A warp's rows of X and Y, and the block's warps along each and along K.
struct Shape {
  int x, y, waves_x, waves_y, waves_k;
};

// 4-bit weights beside a few tokens. Each warp reads all the tokens, so it takes as many rows as fill the card.
std::vector<Plan> candidates_with_codes(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (typical_n(p) > 32 && p.k > 1024) return plans;
  const int tokens = typical_n(p) > 8 ? 16 : 8;
  for (const int rows : {16, 32, 64}) {
    for (const auto& [waves_x, waves_k] : {std::pair{1, 4}, {1, 8}, {1, 16}, {2, 4}, {4, 2}}) {
      Plan plan = oriented(0, rows * waves_x * (p.a_format == WeightFormat::awq ? pieces_of(p) : 1), tokens,
                           p.a_format == WeightFormat::awq ? 64 : 128, waves_x);
      plan.waves_k = waves_k;
      if (!is_needed(waves_k / 4 * plan.tile_k, p.k)) continue;
      const int step = step_registers(p, side_x(p, plan), plan) + step_registers(p, side_y(p, plan), plan);
      plan.stages = p.k <= int64_t{plan.tile_k} * waves_k ? 1 : std::clamp(96 / step, 2, 4);
      add_with_splits(plans, p, target, plan, waves_k);
    }
  }
  return plans;
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (has_mma_sync(target) && has_codes(p)) return candidates_with_codes(p, target);
  if (!has_mma_sync(target) || is_quantised(p) || (in_terms(p) && !prefers_terms(p, target))) return plans;
  const int depth = std::max({64 / widest(p), instruction_depth(p), p.a.type == Type::f32 && p.k > 16 ? 32 : 0});
  for (const int swap : {0, 1}) {
    for (const Shape s :
         {Shape{16, 8, 1, 1, 1},  Shape{16, 8, 1, 1, 4},  Shape{16, 8, 1, 1, 8},  Shape{16, 8, 1, 1, 16},
          Shape{16, 8, 2, 2, 1},  Shape{16, 16, 1, 1, 4}, Shape{16, 16, 1, 1, 8}, Shape{16, 16, 2, 2, 1},
          Shape{16, 16, 2, 1, 2}, Shape{16, 32, 1, 1, 8}, Shape{32, 8, 1, 1, 8},  Shape{32, 8, 4, 1, 1},
          Shape{32, 16, 1, 1, 4}, Shape{32, 16, 1, 1, 8}, Shape{32, 16, 2, 2, 1}, Shape{32, 16, 2, 4, 1},
          Shape{32, 32, 1, 1, 4}, Shape{32, 32, 1, 1, 8}, Shape{32, 32, 2, 2, 1}, Shape{64, 8, 1, 1, 8},
          Shape{64, 16, 1, 1, 8}, Shape{64, 32, 1, 1, 4}, Shape{64, 32, 2, 2, 1}}) {
      Plan plan = oriented(swap, s.x * s.waves_x, s.y * s.waves_y, depth, s.waves_x, s.waves_y);
      plan.waves_k = s.waves_k;
      const Side x = side_x(p, plan);
      const Side y = side_y(p, plan);
      if ((x.tile > 16 * x.pieces && !is_needed(x.tile / 2, typical_rows(p, x))) ||
          (y.tile > 8 * y.pieces && !is_needed(y.tile / 2, typical_rows(p, y))))
        continue;
      if (!is_needed(s.waves_k / 4 * depth, typical_k(p))) continue;
      // As many steps in flight as 64 registers hold; a block with no warps along K is for a short K.
      plan.stages =
          std::clamp(64 / (step_registers(p, x, plan) + step_registers(p, y, plan)), 1, s.waves_k == 1 ? 2 : 8);
      if (typical_k(p) <= int64_t{depth} * s.waves_k) plan.stages = 1;
      add_with_splits(plans, p, target, plan, std::max(1, s.waves_k / 2));
    }
  }
  return plans;
}

std::string_view codes_refusal(const Problem& p, const Plan& plan) {
  if (p.g_idx.exists() || p.scale_a.block.depth % 8 != 0) return "direct needs each eight k to share a scale";
  if (plan.tile_k < 32) return "a step of 4-bit weights is 32 deep or more";
  if (p.a_format == WeightFormat::awq && warp_rows(side_a(p, plan)) < 64 * pieces_of(p))
    return "a warp takes 64 rows of AWQ's weights or more";
  return operands_refusal(p, plan);
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (!takes(p)) return "direct takes no strict f32";
  if (is_quantised(p) && !has_codes(p)) return "of quantised operands, this family takes only 4-bit weights";
  if (const auto reason = has_codes(p) ? codes_refusal(p, plan) : ""; !reason.empty()) return reason;
  if (const auto reason = common_refusal(p, target, plan); !reason.empty()) return reason;
  for (const Side& side : {side_x(p, plan), side_y(p, plan)}) {
    if (side.tile % side.waves != 0 || warp_rows(side) < 8 * side.pieces ||
        !std::has_single_bit(static_cast<unsigned>(warp_rows(side))))
      return "a warp takes a power of two of rows, from 8";
  }
  if (warp_rows(side_x(p, plan)) < 16 * side_x(p, plan).pieces)
    return "a warp takes 16 rows or more on the instruction's A side";
  if (plan.tile_k < instruction_depth(p) || !std::has_single_bit(static_cast<unsigned>(plan.tile_k)) ||
      (in_terms(p) && plan.tile_k > 32)) {
    return "a step is a power of two of instructions deep, and at most 32 for f32";
  }
  return one_tile_refusal(target, footprint(p, plan));
}

std::string definitions(const Problem& p, const Plan& plan) {
  return one_tile_definitions(p, plan, footprint(p, plan), in_terms(p));
}

}  // namespace

extern const Family direct_family{"direct",
                                  "nvidia/direct.cuh",
                                  "tile stages split incluster group waves swap",
                                  candidates,
                                  refusal,
                                  with<footprint, direct_estimate>,
                                  with<footprint, one_tile_schedule>,
                                  definitions};

}  // namespace gemmjit::nvidia
