// templates/nvidia/fma.cuh: strict f32 and c32, and f64 and c64.
#include "jit/families/nvidia/cost/estimates.hpp"
#include "jit/families/nvidia/pipeline.hpp"

namespace gemmjit::nvidia {
namespace {

bool takes(const Problem& p) { return size_of(p.b.type) >= 4; }
int depth(const Problem& p) { return 128 / size_of(p.a.type); }

Needs needs(const Problem& p, const Plan& plan) {
  const Side x = side_x(p, plan);
  return {.consumer_registers = sums_per_thread(plan) * x.bytes / 4 + (x.tile / x.waves / 8 + 16) * parts_of(p) + 28};
}

// With each count of consumers that suits the tile.
void add_tile(std::vector<Plan>& plans, const Problem& p, const Target& target, int swap, int x, int y) {
  const auto add = [&](int consumers) {
    for (int deep = 1; deep <= (part_of(p.a.type) == Type::f64 && p.k >= 256 ? 2 : 1); ++deep) {
      const Plan plan = oriented(swap, x, y, deep * depth(p), 1, consumers);
      add_pipeline_plans(plans, p, target, plan, needs(p, plan));
    }
  };
  if (p.a.type == Type::c64 && x * y >= 8192 && (swap != 0 || x > 64)) return;  // these would spill
  if (p.a.type != Type::c64 || y > 16) add(2);
  if (y == 96 && (x > 64 || p.a.type == Type::c64)) add(3);
  if (p.a.type == Type::c64 && x * y > 2048) return;  // two such blocks would leave their loaders too few registers
  if (y <= 64 || (x == 128 && part_of(p.a.type) == Type::f32)) add(1);
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (!is_hopper(target) || !takes(p) || prefers_terms(p, target)) return plans;
  for (const int swap : {0, 1}) {
    for (const int x : {64, 128, 192, 256}) {
      if (!is_needed(x - 64, swap != 0 ? typical_n(p) : p.m)) break;
      int previous = 0;
      for (const int y : {16, 32, 64, 96, 128}) {
        if (!is_needed(previous, swap != 0 ? p.m : typical_n(p))) break;
        previous = y;
        add_tile(plans, p, target, swap, x, y);
      }
    }
  }
  return plans;
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (!takes(p)) return "fma takes f32, f64 and the complex types";
  if (const auto reason = hopper_refusal(p, target, plan); !reason.empty()) return reason;
  if (plan.tile_k != depth(p) && (part_of(p.a.type) != Type::f64 || plan.tile_k != 2 * depth(p)))
    return "a stage is 128 bytes deep, or 256 in double precision";
  const Side y = side_y(p, plan);
  const int line = y.tile / y.pieces / y.waves * y.bytes;
  if (!y.k_major && y.waves > 1 && line % 128 != 0 && 128 % line != 0)
    return "the consumers' columns would share a swizzled panel unevenly";
  return pipeline_refusal(p, target, plan, needs(p, plan));
}

std::string definitions(const Problem& p, const Plan& plan) { return pipeline_definitions(p, plan, needs(p, plan)); }

}  // namespace

extern const Family fma_family{"fma",
                               "nvidia/fma.cuh",
                               pipeline_knobs,
                               candidates,
                               refusal,
                               with<needs, fma_estimate>,
                               with<needs, pipeline_schedule>,
                               definitions,
                               with<needs, pipeline_variants>};

}  // namespace gemmjit::nvidia
