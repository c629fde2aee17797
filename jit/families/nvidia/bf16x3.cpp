// templates/nvidia/bf16x3.cuh: f32 as three bf16 terms on Hopper's tensor cores.
#include <algorithm>

#include "jit/families/nvidia/cost/estimates.hpp"
#include "jit/families/nvidia/pipeline.hpp"

namespace gemmjit::nvidia {
namespace {

int depth(const Problem& p) { return 32 / parts_of(p); }

Needs needs(const Problem& p, const Plan& plan) {
  const Side y = side_y(p, plan);
  const int wide = y.tile / y.pieces;
  constexpr int fragments = 24;
  return {.consumer_registers = (sums_per_thread(plan) + 16) * parts_of(p) + wide / 2 + fragments + 4,
          .instruction_registers = wide / 2 + 30,
          .converter_registers = 32 + 8 * parts_of(p) * static_cast<int>(ceil_div(wide, 32 * parts_of(p))),
          .y_bytes = y.tile * 32 * 2 * terms};
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (!is_hopper(target) || !prefers_terms(p, target)) return plans;
  const auto add = [&](const Plan& plan) { add_pipeline_plans(plans, p, target, plan, needs(p, plan)); };
  for (const int swap : {0, 1}) {
    for (const int x : {64, 128, 256}) {
      if (x > 64 && !is_needed(x / 2, swap != 0 ? typical_n(p) : p.m)) break;
      int previous = 0;
      for (const int y : {16, 32, 48, 64, 80, 96, 104, 112, 128}) {
        if (!is_needed(previous, swap != 0 ? p.m : typical_n(p))) break;
        previous = y;
        add(oriented(swap, x, y, depth(p), x == 64 ? 1 : 2));
      }
    }
  }
  return plans;
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (!allows_terms(p)) return "bf16x3 takes f32 and c32 that are not strict";
  if (const auto reason = hopper_refusal(p, target, plan); !reason.empty()) return reason;
  const Side y = side_y(p, plan);
  if (y.waves != 1 || y.tile > 160 || side_x(p, plan).waves > 2)
    return "one or two consumers take all the columns of the instruction, up to 160";
  if (plan.tile_k != depth(p)) return "a stage is 32 deep, or 16 for c32";
  return pipeline_refusal(p, target, plan, needs(p, plan));
}

std::string definitions(const Problem& p, const Plan& plan) {
  return pipeline_definitions(p, plan, needs(p, plan)) +
         wgmma_definitions(side_y(p, plan).tile / side_y(p, plan).pieces, 1, "k16.f32.bf16.bf16", true, ", 1, 1, 0");
}

}  // namespace

extern const Family bf16x3_family{"bf16x3",
                                  "nvidia/bf16x3.cuh",
                                  pipeline_knobs,
                                  candidates,
                                  refusal,
                                  with<needs, bf16x3_estimate>,
                                  with<needs, pipeline_schedule>,
                                  definitions,
                                  with<needs, pipeline_variants>};

}  // namespace gemmjit::nvidia
