#include "jit/planner.hpp"

#include <algorithm>
#include <tuple>

#include "jit/epilogue/reductions.hpp"
#include "jit/error.hpp"
#include "jit/families/split_k.hpp"

namespace gemmjit {
namespace {

// A family sees only the part of the card that a problem may count on, and `units` only if that is not all of it.
template <typename Ask>
auto on_its_units(const Problem& problem, const Target& target, Ask ask) {
  if (problem.units == 0) return ask(problem, target);
  Problem sharing = problem;
  Target part = target;
  if (problem.units < target.units) {
    part.units = static_cast<int>(problem.units);
  } else {
    sharing.units = 0;
  }
  return ask(sharing, part);
}

bool is_faster(const Candidate& first, const Candidate& second) { return first.estimate.us < second.estimate.us; }

bool same_tile(const Plan& first, const Plan& second) {
  const auto tile = [](const Plan& plan) {
    return std::tie(plan.family, plan.tile_m, plan.tile_n, plan.tile_k, plan.waves_m, plan.waves_n, plan.waves_k,
                    plan.mma_m, plan.swap);
  };
  return tile(first) == tile(second);
}

// Gives a plan as many parts of K as its integer sums need. Returns whether that made it one that can run.
bool split_further(const Problem& problem, const Target& target, Plan& plan) {
  const int64_t least = least_split(problem, plan);
  if (least <= plan.split_k || least > 4096) return false;
  plan.split_k = static_cast<int>(least);
  if (!partials_fit(problem, plan)) plan.in_cluster = 1;
  return !has_foreign_knob(plan) && plan.family->refusal(problem, target, plan).empty();
}

enum class Keep { all, best_of_a_tile };

// Every family's candidates, then the variants of the most promising.
std::vector<Candidate> listed(const Problem& problem, const Target& target, Keep keep) {
  std::vector<Candidate> all;
  const auto add = [&](const Family* family, std::vector<Plan> plans) {
    for (Plan& plan : plans) {
      plan.family = family;
      if (!family->refusal(problem, target, plan).empty() && !split_further(problem, target, plan)) continue;
      const Candidate candidate{plan, family->estimate(problem, target, plan)};
      if (keep == Keep::all || all.empty() || !same_tile(all.back().plan, plan)) {
        all.push_back(candidate);
      } else if (is_faster(candidate, all.back())) {
        all.back() = candidate;
      }
    }
  };
  for (const Family* family : families()) add(family, family->candidates(problem, target));

  constexpr size_t promising_tiles = 6;
  std::vector<const Candidate*> order;
  for (const Candidate& candidate : all) {
    if (candidate.plan.family->variants != nullptr) order.push_back(&candidate);
  }
  std::ranges::stable_sort(order, {}, [](const Candidate* c) { return c->estimate.us; });
  std::vector<Plan> tiles;
  const auto is_listed = [&](const Plan& plan) {
    return std::ranges::any_of(tiles, [&](const Plan& tile) { return same_tile(tile, plan); });
  };
  for (size_t i = 0; i < order.size() && tiles.size() < promising_tiles; ++i) {
    if (!is_listed(order[i]->plan)) tiles.push_back(order[i]->plan);
  }
  std::erase_if(all, [&](const Candidate& c) { return is_listed(c.plan); });
  for (const Plan& tile : tiles) add(tile.family, tile.family->variants(problem, target, tile));
  return all;
}

std::vector<Candidate> considered(const Problem& problem, const Target& target, Keep keep) {
  return on_its_units(problem, target, [&](const Problem& p, const Target& part) { return listed(p, part, keep); });
}

std::vector<Candidate> ranked(const Problem& problem, const Target& target) {
  std::vector<Candidate> all = considered(problem, target, Keep::all);
  std::ranges::stable_sort(all, is_faster);
  return all;
}

// The plan whose order of summation a batch-invariant problem keeps to. It is chosen with everything that follows n
// held fixed, and does not split K, which would stop fitting in scratch memory as n grows.
Plan invariant_anchor(Problem problem, const Target& target) {
  constexpr int64_t usual_n = 2048;
  problem.n = usual_n;
  problem.batch = 1;
  problem.units = 0;
  for (const Role role : roles) {
    Operand& operand = problem[role];
    operand.stride = 0;
    if (operand.span == Span::matrix)
      operand = {.type = operand.type, .ld = round_up(extent_of(problem, role).rows, 16)};
  }
  const std::vector<Candidate> all = ranked(problem, target);
  // With a sum no other plan adds alike, so this one has to serve the alignments that other n bring.
  for (Operand* operand : {&problem.b, &problem.d}) operand->align = size_of(operand->type);
  for (const Candidate& candidate : all) {
    Plan anchor = candidate.plan;
    anchor.cluster_m = anchor.cluster_n = 1;  // shared loads would not serve every alignment
    if (anchor.split_k == 1 && (!has_sum(problem) || family_refusal(problem, target, anchor).empty())) return anchor;
  }
  throw Error(Cause::unsupported, "no batch-invariant kernel serves this problem");
}

}  // namespace

// Integer sums are the same in any order.
bool keeps_order(const Problem& problem) { return problem.batch_invariant && accumulator(problem) != Type::i32; }

bool adds_alike(const Problem& problem, const Plan& first, const Plan& second) {
  if (has_sum(problem)) {
    Plan other = second;
    std::tie(other.raster, other.cluster_m, other.cluster_n) = std::tie(first.raster, first.cluster_m, first.cluster_n);
    return first == other;
  }
  const auto order = [&](const Plan& plan) {
    // Where a staggered element starts in K depends on which tile it is in. fma orders c64's products by side.
    return std::tuple(plan.family, plan.tile_k, plan.split_k, plan.in_cluster, plan.waves_k, plan.mma_m, plan.mma_n,
                      plan.mma_k, plan.mma_products, plan.terms, plan.stagger_m, plan.stagger_m > 1 ? plan.tile_m : 0,
                      plan.stagger_n, plan.stagger_n > 1 ? plan.tile_n : 0,
                      problem.a.type == Type::c64 && plan.family->name == "fma" ? plan.swap : 0);
  };
  return order(first) == order(second);
}

std::vector<Candidate> candidates(const Problem& problem, const Target& target) {
  std::vector<Candidate> all = ranked(problem, target);
  if (keeps_order(problem)) {
    const Plan anchor = invariant_anchor(problem, target);
    std::erase_if(all, [&](const Candidate& c) { return !adds_alike(problem, c.plan, anchor); });
    if (all.empty() && family_refusal(problem, target, anchor).empty()) {
      all.push_back({anchor, estimate(problem, target, anchor)});
    }
  }
  if (all.empty()) {
    throw Error(Cause::unsupported, problem.batch_invariant ? "no batch-invariant kernel serves this problem"
                                                            : "no kernel serves this problem");
  }
  return all;
}

Plan choose_plan(const Problem& problem, const Target& target) {
  if (!keeps_order(problem)) {
    const std::vector<Candidate> all = considered(problem, target, Keep::best_of_a_tile);
    if (!all.empty()) return std::ranges::min_element(all, is_faster)->plan;
  }
  return candidates(problem, target).front().plan;
}

std::string_view refusal(const Problem& problem, const Target& target, const Plan& plan) {
  if (plan.tile_m < 1 || plan.tile_n < 1 || plan.tile_k < 1) return "the plan names no tile";
  if (has_foreign_knob(plan)) return "it turns a knob that its family lacks";
  if (keeps_order(problem) && !adds_alike(problem, plan, invariant_anchor(problem, target))) {
    return "it does not add in the order that batch_invariant keeps to";
  }
  return family_refusal(problem, target, plan);
}

std::string_view family_refusal(const Problem& problem, const Target& target, const Plan& plan) {
  return on_its_units(problem, target,
                      [&](const Problem& p, const Target& part) { return plan.family->refusal(p, part, plan); });
}

Estimate estimate(const Problem& problem, const Target& target, const Plan& plan) {
  return on_its_units(problem, target,
                      [&](const Problem& p, const Target& part) { return plan.family->estimate(p, part, plan); });
}

Schedule schedule(const Problem& problem, const Target& target, const Plan& plan) {
  Schedule launches = on_its_units(
      problem, target, [&](const Problem& p, const Target& part) { return plan.family->schedule(p, part, plan); });
  add_reductions(launches, problem);
  return launches;
}

}  // namespace gemmjit
