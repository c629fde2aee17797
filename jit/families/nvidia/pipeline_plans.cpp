// The plans of the persistent families that are worth an estimate.
#include <array>

#include "jit/families/nvidia/block.hpp"

namespace gemmjit::nvidia {
namespace {

// With fewer steps than this, a block does not earn what splitting K costs.
int least_steps(const Problem& p) { return size_of(p.a.type) >= 4 ? 2 : 3; }

// Sharing loads pays where tiles are many and K is long, unless splitting into bf16 terms takes longer anyway, or the
// blocks would wait for each other's gathers.
bool may_share(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  return needs.converter_registers == 0 && p.gather == Gather::none && typical_k(p) > 128 &&
         std::min(plan.tile_m, plan.tile_n) >= 32 && 2 * tile_count(p, plan) > target.units;
}

// Whether a larger tile would surely do better.
bool is_too_small(const Problem& p, const Target& target, const Plan& plan) {
  const Side x = side_x(p, plan);
  const Side y = side_y(p, plan);
  if (tile_count(p, plan) <= int64_t{2} * target.units || y.tile >= typical_rows(p, y)) return false;
  return y.tile < 64 ||
         (typical_k(p) >= 1024 && x.tile < typical_rows(p, x) &&
          x.tile * y.tile * size_of(p.a_format != WeightFormat::none ? p.b.type : p.a.type) < 128 * 96 * 2);
}

constexpr std::array<std::pair<int, int>, 7> sharings{{{2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {2, 4}, {4, 2}}};

bool fills_cluster(const Problem& p, const Plan& plan) {
  return p.m > int64_t{plan.tile_m} * (plan.cluster_m - 1) &&
         typical_n(p) > int64_t{plan.tile_n} * (plan.cluster_n - 1);
}

// Blocks that split K ask the L2 cache for more than any others, since their tiles are small or their neighbours idle.
bool may_share_and_split(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  return needs.holds_chunks && !copies(p, plan) && typical_k(p) >= 1024 && std::min(plan.tile_m, plan.tile_n) >= 48 &&
         2 * tile_count(p, plan) <= target.units;
}

// Gives a plan that shares loads the finest split of K that stays within one wave. Returns whether there is any.
bool split_finely(const Problem& p, const Target& target, Plan& plan) {
  const int64_t tiles = tile_count(p, plan);
  const int64_t steps = typical_steps(p, plan.tile_k) / least_steps(p);
  const int64_t most = plan.in_cluster != 0 ? most_in_cluster / (plan.cluster_m * plan.cluster_n) : steps / 4;
  plan.split_k = static_cast<int>(std::min({target.units / tiles, steps, most}));
  while (plan.split_k > 1 && tiles * plan.split_k > usable_units(target, plan, 1)) --plan.split_k;
  plan.raster = raster_rows(p, target, plan);
  return plan.split_k > 1 && fills_cluster(p, plan);
}

void add_shared_splits(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan) {
  for (const auto& [m, n] : sharings) {
    plan.cluster_m = m;
    plan.cluster_n = n;
    for (plan.in_cluster = 0; plan.in_cluster <= 1 && m * n < most_in_cluster; ++plan.in_cluster) {
      if (split_finely(p, target, plan)) plans.push_back(plan);
    }
  }
}

// Where columns of D start in the middle of sectors, each of TMA's short lines writes parts of two.
bool may_store_columns(const Problem& p, const Plan& plan) {
  return p.d.align == 16 && p.d.ld * size_of(p.d.type) % 32 != 0 && typical_k(p) <= 1024 && can_store_columns(p, plan);
}

// The operands whose lines straddle cache lines, which takes TMA up to three times as long.
int worth_copying(const Problem& p, const Plan& plan, const Needs& needs) {
  const auto straddles = [&](const Side& side) {
    return side.operand.align == 16 && !side.packed && !side.gathered && side.sharers == 1 &&
           side.bytes_per_value() >= 1 && side.operand.ld * side.bytes % 128 != 0;
  };
  return !needs.holds_chunks ? 0 : (straddles(side_a(p, plan)) ? 1 : 0) | (straddles(side_b(p, plan)) ? 2 : 0);
}

void add_shared_loads(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan) {
  for (const auto& [m, n] : sharings) {
    plan.cluster_m = m;
    plan.cluster_n = n;
    // Larger clusters leave compute units unused, which only a single wave can afford.
    if (m * n > 2 && tile_count(p, plan) > target.units) continue;
    plan.raster = raster_rows(p, target, plan);
    if (fills_cluster(p, plan)) plans.push_back(plan);
  }
}

// The likeliest way for two blocks to share loads. Only TMA can bring an operand to both.
Plan paired(const Problem& p, const Target& target, Plan plan) {
  const bool can_share_a = by_tma(side_a(p, plan)) && typical_n(p) > plan.tile_n;
  const bool can_share_b = by_tma(side_b(p, plan)) && p.m > plan.tile_m;
  const bool shares_a = can_share_a && (plan.tile_m > plan.tile_n || plan.raster == 1 || !can_share_b);
  (shares_a ? plan.cluster_n : plan.cluster_m) = 2;
  plan.raster = raster_rows(p, target, plan);
  return plan;
}

// Adds to each plan its versions for lines that straddle sectors.
void add_straddling(std::vector<Plan>& plans, const Problem& p, const Needs& needs) {
  for (size_t i = 0, listed = plans.size(); i < listed; ++i) {
    if (may_store_columns(p, plans[i])) plans.emplace_back(Plan(plans[i])).by_columns = 1;
  }
  for (size_t i = 0, listed = plans.size(); i < listed; ++i) {
    const int worth = worth_copying(p, plans[i], needs);
    for (int copy = 1; copy <= worth; ++copy) {
      if ((copy & ~worth) == 0) plans.emplace_back(Plan(plans[i])).copy = copy;
    }
  }
}

// If each block has a second tile, ping-pong hides the pause between two, and the search for a group. It hides an
// expression's arithmetic too, but not so well as to pay for a small tile. Teams of two get through more of that.
bool may_play_ping_pong(const Problem& p, const Target& target, const Plan& plan, const Needs& needs) {
  const int team = plan.waves_m * plan.waves_n * plan.waves_k;
  const int shorter = std::min(plan.tile_m, plan.tile_n);
  // With a shorter k the stores set the pace, and a larger tile leaves no registers.
  const bool suits_plain = is_sixteen_bit(p) && p.k >= 256 && shorter >= 96 && sums_per_thread(plan) <= 192;
  const bool may_gain = p.ragged != Ragged::none ? team == 1 && p.gather == Gather::none
                        : p.epilogue             ? team <= 2 && shorter >= 128
                                                 : team == 1 && suits_plain;
  return may_gain && needs.holds_chunks && plan.split_k == 1 && tile_count(p, plan) > target.units;
}

// Gives a plan the likeliest split of K to fill the card.
void split_to_fill(const Problem& p, const Target& target, Plan& plan) {
  const int64_t tiles = tile_count(p, plan);
  const int64_t finest = typical_steps(p, plan.tile_k) / least_steps(p);
  const int64_t filling = target.units / tiles;
  plan.in_cluster = may_cluster(p, target) && filling >= 2 && (filling <= 12 || finest <= 32) ? 1 : 0;
  if (plan.in_cluster != 0) {
    plan.split_k = static_cast<int>(std::min({filling, finest, int64_t{most_in_cluster}}));
    while (plan.split_k == 7 || (plan.split_k > 2 && tiles * plan.split_k > usable_units(target, plan, 1)))
      --plan.split_k;
  } else {
    plan.split_k = static_cast<int>(std::min((filling >= 2 ? 1 : 3) * target.units / tiles, finest / 4));
  }
}

std::vector<Plan> with_stages(const Problem& p, const std::vector<Plan>& splits, const Needs& needs) {
  std::vector<Plan> plans;
  for (Plan split : splits) {
    const Depths depths = pipeline_depths(p, split, needs);
    for (const int stages : {depths.half, depths.half < 8 ? depths.whole : 0}) {
      split.stages = stages;
      if (stages != 0) plans.push_back(split);
    }
  }
  return plans;
}

}  // namespace

void add_pipeline_plans(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan,
                        const Needs& needs) {
  if (needs.consumer_registers > 240 || !has_small_indices(p) || is_too_small(p, target, plan)) return;
  const int64_t tiles = tile_count(p, plan);
  const int64_t steps = typical_steps(p, plan.tile_k);
  plan.raster = raster_rows(p, target, plan);
  // Packing pays for what several tiles read.
  const auto is_reread = [&](const Side& side, int64_t rows, int tile) {
    return side.operand.align < 4 && rows > int64_t{2} * tile && steps > 1;
  };
  const int forced = forced_pack(p) | needs.packed;
  plan.pack = forced | (is_reread(side_a(p, plan), typical_n(p), plan.tile_n) ? 1 : 0) |
              (is_reread(side_b(p, plan), p.m, plan.tile_m) ? 2 : 0);
  if (plan.pack != forced && !scratch_fits(p, plan)) plan.pack = forced;
  const auto add = [&] {
    const Depths depths = pipeline_depths(p, plan, needs);
    plan.stages = depths.half >= 4 || depths.half >= step_count(p, plan) ? depths.half : depths.whole;
    plans.push_back(plan);
  };
  add();
  if (may_play_ping_pong(p, target, plan, needs)) {
    plan.ping_pong = 1;
    add();
    plan.ping_pong = 0;
  }
  const bool shares = may_share(p, target, plan, needs);
  if (shares && tiles <= target.units) add_shared_loads(plans, p, target, plan);
  if (shares && tiles > target.units) plans.push_back(paired(p, target, plans.back()));
  plan.by_columns = may_store_columns(p, plan) ? 1 : 0;
  plan.copy = worth_copying(p, plan, needs);
  if (plan.by_columns != 0 || plan.copy != 0) add();
  plan.by_columns = plan.copy = 0;
  split_to_fill(p, target, plan);
  if (plan.split_k > 1) add();
  // Clusters may leave many units idle, which a long K cannot afford.
  if (const int64_t filling = target.units / tiles;
      plan.in_cluster != 0 && plan.split_k < filling && steps >= 16 * filling) {
    plan.in_cluster = 0;
    plan.split_k = static_cast<int>(filling);
    add();
  }
  if (5 * tiles > target.units && may_share_and_split(p, target, plan, needs))
    add_shared_splits(plans, p, target, plan);
}

std::vector<Plan> pipeline_variants(const Problem& p, const Target& target, Plan plan, const Needs& needs) {
  plan.split_k = plan.cluster_m = plan.cluster_n = 1;
  plan.in_cluster = plan.by_columns = plan.copy = plan.ping_pong = 0;
  const int forced = forced_pack(p) | needs.packed;
  const int possible =
      forced | (p.a.align < 16 || p.gather == Gather::a ? 1 : 0) | (p.b.align < 16 || p.gather == Gather::b ? 2 : 0);
  // Packing one operand of two pays only if it is the smaller.
  const int larger = p.m * (p.a.stride == 0 ? 1 : p.batch) > p.n * (p.b.stride == 0 ? 1 : p.batch) ? 1 : 2;
  std::vector<Plan> splits;
  for (plan.pack = forced; plan.pack <= possible; ++plan.pack) {
    if ((plan.pack & ~possible) != 0 || (plan.pack & forced) != forced) continue;
    if (possible == 3 && forced == 0 && plan.pack == larger) continue;
    add_with_splits(splits, p, target, plan, least_steps(p));
    if (may_share(p, target, plan, needs)) add_shared_loads(splits, p, target, plan);
    if (may_share_and_split(p, target, plan, needs)) add_shared_splits(splits, p, target, plan);
  }
  add_straddling(splits, p, needs);
  for (size_t i = 0, listed = splits.size(); i < listed; ++i) {
    if (may_play_ping_pong(p, target, splits[i], needs)) splits.emplace_back(Plan(splits[i])).ping_pong = 1;
  }
  return with_stages(p, splits, needs);
}

}  // namespace gemmjit::nvidia
