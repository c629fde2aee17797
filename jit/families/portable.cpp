// Plans for templates/portable/portable.cuh, which takes any problem on any GPU.
#include <algorithm>
#include <bit>

#include "jit/families/split_k.hpp"
#include "jit/families/tiled.hpp"

namespace gemmjit {
namespace {

constexpr int threads = 256;
constexpr int max_shared_bytes = 48 << 10;
constexpr int64_t max_workgroups = int64_t{1} << 22;  // AMD allows under 2^32 threads; the kernel loops over the rest

bool is_power_of_two_in(int value, int least, int most) {
  return value >= least && value <= most && std::has_single_bit(static_cast<unsigned>(value));
}

int sum_registers(const Problem& p, const Plan& plan) {
  return plan.tile_m * plan.tile_n / threads * size_of(accumulator(p)) / 4;
}

std::vector<Plan> portable_candidates(const Problem& p, const Target& target) {
  std::vector<Plan> plans;
  for (const auto& [m, n] : {std::pair{128, 128}, {64, 64}, {16, 16}, {128, 16}, {16, 128}}) {
    add_with_splits(plans, {.tile_m = m == 16 && p.gate != Gate::none ? 32 : m, .tile_n = n, .tile_k = 16, .raster = 8},
                    p, target);
  }
  return plans;
}

std::string_view portable_refusal(const Problem& p, const Target& /*target*/, const Plan& plan) {
  if (!is_power_of_two_in(plan.tile_m, 16, 128) || !is_power_of_two_in(plan.tile_n, 16, 128) ||
      !is_power_of_two_in(plan.tile_k, 16, 32)) {
    return "its tile must be powers of two, from 16x16x16 to 128x128x32";
  }
  if (p.gate != Gate::none && plan.tile_m < 32) return "with a gate its tile has 32 rows or more";
  if (sum_registers(p, plan) > 64) return "the tile's sums do not fit in registers";
  if ((plan.tile_m + plan.tile_n + 4 + 4 * pieces_of(p)) * plan.tile_k * size_of(accumulator(p)) > max_shared_bytes) {
    return "the tile does not fit in shared memory";
  }
  const bool sums_in_64_bits = plan.tile_m * plan.tile_n <= 64 * 64 && plan.split_k == 1;
  return sums_in_64_bits ? "" : split_refusal(p, plan);
}

Estimate portable_estimate(const Problem& p, const Target& target, const Plan& plan) {
  // A thread's instructions for each k: its multiply-adds, and a charge for each element that the workgroup loads,
  // shares and reads back. On an H100 the largest tile comes to 20 TFLOP/s.
  constexpr double instructions_per_line = 0.14;
  const double sums = 1.0 * plan.tile_m * plan.tile_n / threads;
  const double instructions =
      parts_of(p) * (sum_registers(p, plan) + instructions_per_line * (plan.tile_m + plan.tile_n));
  const double instruction_us = threads / (0.27 * target.card->fma_flops * target.card->megahertz);
  const TileCost cost{.step_us = plan.tile_k * instructions * instruction_us,
                      .step_latency_us = 0.7,
                      .store_us = (100 + 10 * sums) * instruction_us,
                      .occupancy = std::clamp(128 / sum_registers(p, plan), 1, 6),
                      .launch_us = target.vendor == Vendor::amd ? 4.0 : 2.0,
                      .bytes_per_us = 0.7 * target.bytes_per_us()};
  return tiled_estimate(p, target, plan, cost);
}

Schedule portable_schedule(const Problem& p, const Target& target, const Plan& plan) {
  return tiled_schedule(p, target, plan, threads, max_workgroups);
}

}  // namespace

extern const Family portable_family{.name = "portable",
                                    .file = "portable/portable.cuh",
                                    .knobs = "tile split group",
                                    .candidates = portable_candidates,
                                    .refusal = portable_refusal,
                                    .estimate = portable_estimate,
                                    .schedule = portable_schedule,
                                    .is_tuned = false};

}  // namespace gemmjit
