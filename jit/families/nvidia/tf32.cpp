// templates/nvidia/tf32.cuh: f32 rounded to TF32 on Hopper's tensor cores.
#include "jit/families/nvidia/block.hpp"
#include "jit/families/nvidia/cost/estimates.hpp"

namespace gemmjit::nvidia {
namespace {

constexpr int line_depth = 32;

bool is_read_in_place(const Side& side) { return by_tma(side) && (side.k_major || side.packed); }

Needs needs(const Problem& p, const Plan& plan) {
  const Side x = side_x(p, plan);
  Side y = side_y(p, plan);
  y.packed = y.copied = false;
  const int fragments = is_read_in_place(x) ? 0 : slabs_of(x) * plan.tile_k / 2 + 8;
  return {.consumer_registers = sums_per_thread(plan) + fragments + 32,
          .instruction_registers = y.tile / y.pieces / 2 + 30,
          .holds_chunks = true,
          .packed = is_read_in_place(y) ? 0 : 2 - plan.swap};
}

void add_tiles(std::vector<Plan>& plans, const Problem& p, const Target& target, int swap) {
  const auto [rows_x, rows_y] = swap != 0 ? std::pair{typical_n(p), p.m} : std::pair{p.m, typical_n(p)};
  struct Rows {
    int tile, waves, previous;
  };
  int previous = 0;
  for (const int y : {8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256}) {
    // A wider tile is no use if there would be as many.
    if (previous != 0 && ceil_div(rows_y, previous) == ceil_div(rows_y, y)) continue;
    previous = y;
    for (const Rows x : {Rows{64, 1, 0}, Rows{128, 1, 64}, Rows{128, 2, 64}, Rows{192, 3, 128}, Rows{256, 2, 128}}) {
      if (!is_needed(x.previous, rows_x)) break;
      // A small tile's stage is over so soon that waiting for it counts.
      const int deepest = typical_k(p) >= 256 && x.tile * y <= 64 * 64 ? 2 * line_depth : line_depth;
      for (int depth = line_depth; depth <= deepest; depth *= 2) {
        Plan plan = oriented(swap, x.tile, y, depth, x.waves);
        plan.family = &tf32_family;
        add_pipeline_plans(plans, p, target, plan, needs(p, plan));
      }
    }
  }
}

std::vector<Plan> candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  if (!is_hopper(target) || !allows_tf32(p)) return plans;
  for (const int swap : {0, 1}) add_tiles(plans, p, target, swap);
  return plans;
}

std::string_view refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (!allows_tf32(p)) return "tf32 takes f32 with precision=tf32";
  if (const auto reason = hopper_refusal(p, target, plan); !reason.empty()) return reason;
  const Side y = side_y(p, plan);
  if (y.waves != 1 || plan.waves_k != 1 || y.tile > 256)
    return "every consumer takes all of K and all the columns of the instruction, up to 256";
  if (plan.tile_k != line_depth && plan.tile_k != 2 * line_depth) return "a stage is 32 or 64 deep";
  if (!is_read_in_place(y)) return "TMA must load the instruction's B side, K-major: pack it, or change swap";
  return pipeline_refusal(p, target, plan, needs(p, plan));
}

Estimate estimate(const Problem& p, const Target& target, const Plan& plan) {
  return tf32_estimate(p, target, plan, needs(p, plan), !is_read_in_place(side_x(p, plan)));
}

std::string definitions(const Problem& p, const Plan& plan) {
  const Side y = side_y(p, plan);
  return pipeline_definitions(p, plan, needs(p, plan)) +
         wgmma_definitions(y.tile / y.pieces, 1, "k8.f32.tf32.tf32", !is_read_in_place(side_x(p, plan)), ", 1, 1");
}

}  // namespace

extern const Family tf32_family{"tf32",
                                "nvidia/tf32.cuh",
                                "tile stages split incluster group waves cluster swap pack copy bycolumns pingpong",
                                candidates,
                                refusal,
                                estimate,
                                with<needs, pipeline_schedule>,
                                definitions,
                                with<needs, pipeline_variants>};

}  // namespace gemmjit::nvidia
