#include "jit/families/hopper/one_tile.hpp"

#include <algorithm>
#include <cmath>

#include "jit/families/hopper/costs.hpp"

namespace gemmjit::hopper {

void add_loads(WarpWork& work, const Side& side, int rows, int depth, int run, int lane_elements) {
  const int run_bytes = run * side.bytes;
  const int pieces = run_bytes == 16 && side.operand.align == 2 ? 5 : std::max(1, run_bytes / side.operand.align);
  const int64_t rows_inside = std::min<int64_t>(rows, side.rows);
  const int64_t lines = side.k_major ? rows_inside : depth;
  const int64_t line_bytes = (side.k_major ? depth : rows_inside) * side.bytes;
  work.sectors += static_cast<double>(pieces * lines * ceil_div(line_bytes, 32));
  work.issue += cost::direct_load * pieces * lane_elements / run;
}

int resident_blocks(const WarpWork& work) {
  const int by_registers = 65536 / (work.threads * static_cast<int>(round_up(work.registers, 8)));
  return std::clamp(std::min({by_registers, most_shared_bytes / (work.shared_bytes + 1024), 1024 / work.threads}), 1,
                    16);
}

std::string_view one_tile_refusal(const Plan& plan, const WarpWork& work) {
  if (plan.pack != 0 || plan.cluster_m * plan.cluster_n != 1) return "this family neither packs nor shares loads";
  if (work.threads % 32 != 0 || work.threads > 1024) return "a block is whole warps, up to 1024 threads";
  if (work.registers > std::min(248, 65536 / work.threads)) return "the tile and stages need too many registers";
  if (work.shared_bytes > most_shared_bytes) return "the sums need too much shared memory";
  return {};
}

Estimate one_tile_estimate(const Problem& p, const Target& target, const Plan& plan, const WarpWork& work) {
  const int resident = resident_blocks(work);
  const int64_t blocks = tile_count(p, plan) * plan.split_k;
  const int64_t blocks_each = ceil_div(blocks, usable_units(target, plan, resident));
  const auto waves = static_cast<double>(ceil_div(blocks_each, resident));
  const double warps = work.threads / 32.0;
  const int64_t steps = ceil_div(step_count(p, plan), work.k_stride);

  const double runs = 1.0 * plan.tile_m * static_cast<double>(std::min<int64_t>(plan.tile_n, p.n)) / 4;
  const double passes = work.shared_bytes == 0 ? 0 : std::ceil(runs / work.threads);
  const double meeting =
      passes * (cost::direct_store * (1 + 1.0 / std::min(4, store_width(p))) + cost::direct_layer * plan.waves_k);
  const double issue = (static_cast<double>(steps) * work.issue + work.store_issue) * cost::cycle;
  // One block from start to end, and what all of a compute unit's blocks ask of its schedulers and its L1 cache.
  const double chain =
      static_cast<double>(ceil_div(steps, plan.stages)) * cost::direct_latency + issue * cost::direct_lone + meeting;
  const double schedulers =
      static_cast<double>(blocks_each) * (warps / 4 * (issue + meeting / 4) + cost::direct_per_block);
  const double cache =
      static_cast<double>(blocks_each * steps) * warps * work.sectors * cost::direct_sector * cost::cycle;
  const double memory = memory_us(p, target, plan, plan.tile_k * work.k_stride, cost::direct_short_lines);

  const double busy = overlapped({schedulers, cache});
  const double us = overlapped({waves * chain, cost::direct_latency + busy, cost::direct_latency + memory});
  return {.us = cost::direct_launch + us + surrounding_us(p, plan),
          .bound = waves * chain > std::max(busy, memory) ? "latency"
                   : busy > memory                        ? "compute"
                                                          : "memory",
          .tile_use = tile_use(p, plan),
          .wave_fill = static_cast<double>(blocks) / static_cast<double>(blocks_each * target.units),
          .occupancy = resident};
}

Schedule one_tile_schedule(const Problem& p, const Plan& plan, const WarpWork& work) {
  return surround(p, plan,
                  {.grid = {static_cast<uint32_t>(tile_count(p, plan) * plan.split_k), 1, 1},
                   .threads = static_cast<uint32_t>(work.threads),
                   .shared_bytes = static_cast<uint32_t>(work.shared_bytes)});
}

}  // namespace gemmjit::hopper
