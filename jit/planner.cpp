#include "jit/planner.hpp"

#include <algorithm>
#include <tuple>

#include "jit/error.hpp"
#include "jit/integers.hpp"

namespace gemmjit {
namespace {

std::vector<Candidate> ranked(const Problem& problem, const Target& target) {
  std::vector<Candidate> all;
  for (const Family* family : families()) {
    for (Plan& plan : family->candidates(problem, target)) {
      plan.family = family;
      if (family->refusal(problem, target, plan).empty())
        all.push_back({plan, family->estimate(problem, target, plan)});
    }
  }
  std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.estimate.us < b.estimate.us; });
  return all;
}

// The plan whose order of summation a batch-invariant problem keeps to. It is chosen with everything that follows n
// held fixed, and does not split K, which would stop fitting in scratch memory as n grows.
Plan invariant_anchor(Problem problem, const Target& target) {
  constexpr int64_t typical_n = 512;
  problem.n = typical_n;
  problem.batch = 1;
  problem.a = {.type = problem.a.type, .ld = round_up(extent_a(problem).rows, 16)};
  problem.b = {.type = problem.b.type, .ld = round_up(extent_b(problem).rows, 16)};
  problem.c = {.type = problem.c.type, .ld = round_up(problem.m, 16)};
  problem.d = {.type = problem.d.type, .ld = problem.c.ld};
  const std::vector<Candidate> all = ranked(problem, target);
  const auto whole = std::find_if(all.begin(), all.end(), [](const Candidate& c) { return c.plan.split_k == 1; });
  if (whole == all.end()) throw Error(Cause::unsupported, "no batch-invariant kernel serves this problem");
  return whole->plan;
}

}  // namespace

bool adds_alike(const Plan& first, const Plan& second) {
  const auto order = [](const Plan& plan) {
    return std::tie(plan.family, plan.tile_k, plan.split_k, plan.in_cluster, plan.waves_k, plan.mma_m, plan.mma_n, plan.mma_k, plan.mma_blocks);
  };
  return order(first) == order(second);
}

std::vector<Candidate> candidates(const Problem& problem, const Target& target) {
  std::vector<Candidate> all = ranked(problem, target);
  if (problem.batch_invariant) {
    const Plan anchor = invariant_anchor(problem, target);
    std::erase_if(all, [&](const Candidate& c) { return !adds_alike(c.plan, anchor); });
    if (all.empty() && anchor.family->refusal(problem, target, anchor).empty()) {
      all.push_back({anchor, estimate(problem, target, anchor)});
    }
  }
  if (all.empty()) {
    throw Error(Cause::unsupported, problem.batch_invariant ? "no batch-invariant kernel serves this problem"
                                                            : "no kernel serves this problem");
  }
  return all;
}

Plan choose_plan(const Problem& problem, const Target& target) { return candidates(problem, target).front().plan; }

std::string_view refusal(const Problem& problem, const Target& target, const Plan& plan) {
  if (plan.tile_m < 1 || plan.tile_n < 1 || plan.tile_k < 1) return "the plan names no tile";
  if (problem.batch_invariant && !adds_alike(plan, invariant_anchor(problem, target))) {
    return "it does not add in the order that batch_invariant keeps to";
  }
  return plan.family->refusal(problem, target, plan);
}

Estimate estimate(const Problem& problem, const Target& target, const Plan& plan) {
  return plan.family->estimate(problem, target, plan);
}

Schedule schedule(const Problem& problem, const Target& target, const Plan& plan) {
  return plan.family->schedule(problem, target, plan);
}

}  // namespace gemmjit
