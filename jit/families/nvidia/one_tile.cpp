#include "jit/families/nvidia/one_tile.hpp"

#include <algorithm>

namespace gemmjit::nvidia {

int resident_blocks(const Footprint& block) {
  const int by_registers = 65536 / (block.threads * static_cast<int>(round_up(block.registers, 8)));
  return std::clamp(std::min({by_registers, most_shared_bytes / (block.shared_bytes + 1024), 1024 / block.threads}), 1,
                    16);
}

std::string one_tile_definitions(const Problem& p, const Plan& plan, const Footprint& block, bool in_terms) {
  return common_definitions(plan, in_terms, resident_blocks(block),
                            inbox_bytes(p, plan) != 0 ? sums_bytes(p, plan) : 0);
}

std::string_view one_tile_refusal(const Target& target, const Footprint& block) {
  if (block.threads % 32 != 0 || block.threads > 1024) return "a block is whole warps, up to 1024 threads";
  if (block.registers > std::min(248, 65536 / block.threads)) return "the tile and stages need too many registers";
  if (block.shared_bytes > target.architecture->block_shared_kib * 1024)
    return "the block needs too much shared memory";
  return {};
}

Schedule one_tile_schedule(const Problem& p, const Target& target, const Plan& plan, const Footprint& block) {
  return surround(p, target, plan,
                  {.grid = {static_cast<uint32_t>(most_tiles(p, plan) * plan.split_k), 1, 1},
                   .threads = static_cast<uint32_t>(block.threads),
                   .shared_bytes = static_cast<uint32_t>(block.shared_bytes)});
}

}  // namespace gemmjit::nvidia
