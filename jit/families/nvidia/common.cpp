#include "jit/families/nvidia/common.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace gemmjit::nvidia {
namespace {

constexpr int h100_units = 132;
constexpr int64_t largest_index = int64_t{1} << 30;  // the kernels count rows and tiles in 32 bits, with room to spare

int64_t matrices(const Problem& p, const Side& side) { return side.operand.stride == 0 ? 1 : p.batch; }

int64_t scratch_bytes(const Problem& p, const Plan& plan) {
  const Packed b = packed(p, plan, side_b(p, plan));
  return b.offset + b.bytes;
}

}  // namespace

double operand_bytes(const Problem& p, const Side& side) {
  return static_cast<double>(side.rows * side.bytes) * static_cast<double>(p.k) *
         static_cast<double>(matrices(p, side));
}

bool scratch_fits(const Problem& p, const Plan& plan) {
  // Rough sizes first, so that the exact ones cannot overflow.
  if (!partials_fit(p, plan)) return false;
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) {
    if (side.packed && operand_bytes(p, side) > max_scratch_bytes) return false;
  }
  return scratch_bytes(p, plan) <= scratch_room(p);
}

// If A stays in the L2 cache, whole columns of tiles keep D's stores together. Else the tiles in flight form a square.
int raster_rows(const Problem& p, const Target& target, const Plan& plan) {
  // In a tall batch each matrix's first column of tiles would all wait for memory, so there A must be smaller still.
  const bool is_tall_batch = p.batch > 1 && p.ragged == Ragged::none && p.a.stride != 0 && p.m > p.n;
  const int64_t cached_bytes = (int64_t{target.card->l2_mib} << 20) / (is_tall_batch ? 25 : 5);
  constexpr int64_t largest_group = 4096;
  const int height = plan.tile_m * plan.cluster_m;
  const int64_t tiles_m = ceil_div(p.m, height);
  if (static_cast<double>(p.m * typical_k(p)) * side_a(p, plan).bytes_per_value() <= static_cast<double>(cached_bytes))
    return static_cast<int>(std::min(tiles_m, largest_group));
  const double side = std::sqrt(1.0 * target.units * plan.tile_m * plan.tile_n);
  // Neighbours then share A, which costs less than asking for it from all over the card while it is on its way.
  if (p.m > typical_n(p) && static_cast<double>(typical_n(p)) < side) return 1;
  const int64_t groups = std::max<int64_t>(1, std::llround(static_cast<double>(p.m) / side));
  return static_cast<int>(ceil_div(tiles_m, groups));
}

bool has_small_indices(const Problem& p) { return std::max({p.m, p.n, p.k}) <= largest_index; }

Plan oriented(int swap, int tile_x, int tile_y, int tile_k, int waves_x, int waves_y) {
  if (swap != 0)
    return {.tile_m = tile_y, .tile_n = tile_x, .tile_k = tile_k, .waves_m = waves_y, .waves_n = waves_x, .swap = 1};
  return {.tile_m = tile_x, .tile_n = tile_y, .tile_k = tile_k, .waves_m = waves_x, .waves_n = waves_y};
}

int64_t tile_count(const Problem& p, const Plan& plan) {
  return round_up(ceil_div(p.m, plan.tile_m), plan.cluster_m) * plan.cluster_n *
         typical_tiles_across(p, plan.tile_n * plan.cluster_n);
}

int64_t most_tiles(const Problem& p, const Plan& plan) {
  return round_up(ceil_div(p.m, plan.tile_m), plan.cluster_m) * plan.cluster_n *
         most_tiles_across(p, plan.tile_n * plan.cluster_n);
}

int sums_bytes(const Problem& p, const Plan& plan) {
  return plan.waves_k * plan.tile_n * (plan.tile_m * size_of(accumulator(p)) + 16 * pieces_of(p));
}

int inbox_bytes(const Problem& p, const Plan& plan) {
  constexpr int largest_tile = 12 << 10, barrier = 16;
  const int tile = plan.tile_m * plan.tile_n * size_of(accumulator(p));
  const int rounding = 16 * most_in_cluster * pieces_of(p);  // of the shares to equal counts of runs
  return plan.in_cluster != 0 && tile <= largest_tile ? barrier + tile + rounding : 0;
}

void add_with_splits(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan, int least_steps) {
  if (!has_small_indices(p)) return;
  plan.raster = raster_rows(p, target, plan);
  plans.push_back(plan);
  const int64_t tiles = tile_count(p, plan);
  const int64_t steps = typical_steps(p, plan.tile_k);
  const auto add = [&](int64_t split, int in_cluster) {
    plan.split_k = static_cast<int>(split);
    plan.in_cluster = in_cluster;
    if (split > 1 && split <= steps) plans.push_back(plan);
  };
  // A split is worth a look if the tiles alone leave compute units idle, and if it is not far from the finest.
  const int64_t finest = std::min({int64_t{most_in_cluster}, steps / least_steps, 2 * target.units / tiles});
  for (const int split : {2, 3, 4, 5, 6, 8}) {
    if (split <= finest && 4 * split > finest && may_cluster(p, target)) add(split, 1);
  }
  // Through scratch memory, any count will do: take those that fill one, two or three waves.
  int64_t last = 1;
  for (int64_t waves = 1; waves <= 3; ++waves) {
    const int64_t split =
        std::min(waves * target.units / tiles, steps / (int64_t{may_cluster(p, target) ? 4 : 2} * least_steps));
    if (split > last) add(split, 0);
    last = std::max(last, split);
  }
}

std::string_view common_refusal(const Problem& p, const Target& target, const Plan& plan) {
  if (!has_mma_sync(target)) return "this family needs sm_80 or later";
  if (plan.in_cluster != 0 && !has_clusters(target)) return "this card has no clusters";
  if (p.k == 0) return "this family needs a k above 0";
  if (!has_small_indices(p)) return "this family takes sizes up to 2^30";
  if (plan.tile_m > 512 || plan.tile_n > 512 || plan.tile_k > 512 || plan.waves_k > 256 || plan.waves_m > 256 ||
      plan.waves_n > 256 || plan.stages > 32) {
    return "the tile, or the count of waves or stages, is too large";
  }
  if (plan.tile_m % (pieces_of(p) * plan.waves_m) != 0) return "the waves do not share the tile's rows evenly";
  if (int64_t{plan.cluster_m} * plan.cluster_n > most_in_cluster) return "at most eight blocks share their loads";
  if (most_tiles(p, plan) > largest_index / plan.split_k) return "this family takes up to 2^30 tiles";
  if (p.units != 0 && cluster_size(plan) > 1) return "on a shared card, a cluster may wait for the other work to end";
  if (plan.in_cluster != 0 && (plan.split_k < 2 || cluster_size(plan) > most_in_cluster))
    return "a cluster that splits K has from 2 to 8 blocks";
  for (const Side& side : {side_a(p, plan), side_b(p, plan)}) {
    if (side.packed &&
        (turns(p, side) ? p.ragged == Ragged::k || side.gathered : has_ragged_rows(p, side.is_a ? Role::a : Role::b)))
      return "packing cannot align the starts of groups, nor transpose what it gathers";
  }
  if (plan.pack != 0 && !scratch_fits(p, plan)) return "it would need over 256 MiB of scratch memory";
  return split_refusal(p, plan);
}

std::string_view operands_refusal(const Problem& p, const Plan& plan) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  if (widens(p) && y.bytes != 2) return "the narrower operand must be on the side that is widened: change swap";
  if (p.a_format != WeightFormat::none && x.packed) return "4-bit weights are read where they lie";
  if (has_rows_together(p.a_format) && (p.gate == Gate::interleaved || (p.gate == Gate::halves && p.m % 64 != 0)))
    return "these weights' gate and up do not lie in whole packets of their own";
  if (promotes(p) && (p.scale_a.block.depth | p.scale_b.block.depth) % 128 != 0)
    return "fp8 sums are scaled only after every 128 of k";
  if (is_eight_bit(p) && !((x.k_major || x.packed) && (y.k_major || y.packed)))
    return "an 8-bit operand that is not K-major must be packed";
  return {};
}

Packed packed(const Problem& p, const Plan& plan, const Side& side) {
  Packed result{.k_major = side.k_major || turns(p, side), .offset = partial_bytes(p, plan)};
  if (!side.is_a) result.offset += packed(p, plan, side_a(p, plan)).bytes;
  if (!side.packed) return result;
  const int64_t rows = side.rows / side.pieces;
  result.pitch = round_up((result.k_major ? p.k : rows) * side.bytes, 16);
  if (result.pitch > 512) result.pitch = round_up(result.pitch, 128);
  result.matrix = result.pitch * (result.k_major ? rows : p.k);
  result.piece = round_up(result.matrix * matrices(p, side), 256);
  result.bytes = side.pieces * result.piece;
  return result;
}

Schedule surround(const Problem& p, const Target& target, const Plan& plan, Launch main) {
  Schedule schedule{.scratch_bytes = scratch_bytes(p, plan)};
  if (plan.pack != 0) {
    constexpr int64_t block_bytes = int64_t{256} * 4 * 16;
    const auto blocks = [&](const Side& side) {
      return side.pieces * ceil_div(packed(p, plan, side).piece, block_bytes);
    };
    const auto grid = static_cast<uint32_t>(blocks(side_a(p, plan)) + blocks(side_b(p, plan)));
    schedule.launches.push_back(
        {.suffix = "_pack", .grid = {grid, 1, 1}, .threads = 256, .starts_early = has_clusters(target)});
  }
  main.starts_early = has_clusters(target);
  main.cluster = cluster_size(plan);
  schedule.launches.push_back(std::move(main));
  add_reduction(schedule, p, target, plan);
  return schedule;
}

std::string common_definitions(const Plan& plan, bool in_terms, int resident, int inbox) {
  return fmt::format(
      "#define GEMMJIT_PACKS {:d}\nconstexpr bool IN_TERMS = {}, IN_TF32 = {};\nconstexpr int RESIDENT = {}, INBOX = "
      "{};\n",
      plan.pack != 0, in_terms, in_tf32(plan), resident, inbox);
}

int usable_units(const Target& target, const Plan& plan, int resident) {
  // What the driver's occupancy query gives on an H100, by the cluster's size, for one block a unit and for more.
  constexpr std::array<int, most_in_cluster> alone{132, 132, 117, 120, 110, 102, 105, 120};
  constexpr std::array<int, most_in_cluster> together{132, 132, 118, 124, 117, 117, 112, 120};
  const int size = cluster_size(plan);
  return std::max(size, (resident == 1 ? alone : together).at(size - 1) * target.units / h100_units);
}

}  // namespace gemmjit::nvidia
