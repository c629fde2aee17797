#include "src/supply/substitutes.hpp"

#include <algorithm>
#include <tuple>

#include "jit/epilogue/reductions.hpp"
#include "jit/error.hpp"
#include "jit/planner.hpp"

namespace gemmjit {
namespace {

std::optional<KernelSpec> restate(const KernelSpec& own, const KernelSpec& kernel) {
  Problem problem = own.problem;
  const auto constants = kernel.form == Form::open ? kind_of : weight_of;
  if (constants(problem) != constants(kernel.problem)) return std::nullopt;
  // A kernel serves operands that are better aligned than it expects.
  for (const Role role : roles) {
    if (problem[role].align < kernel.problem[role].align) return std::nullopt;
    problem[role].align = kernel.problem[role].align;
  }
  // The planner's `refusal` would work out the order to keep anew for each kernel.
  if (keeps_order(problem) && !adds_alike(problem, kernel.plan, own.plan)) return std::nullopt;
  if (!family_refusal(problem, own.target, kernel.plan).empty()) return std::nullopt;
  return KernelSpec{problem, own.target, kernel.plan, kernel.form};
}

double predicted_us(const KernelSpec& kernel) { return estimate(kernel.problem, kernel.target, kernel.plan).us; }

// How much slower an equivalent may be, by the cost model, for a weight that has so many open kernels.
double allowance(double kernels) { return std::min(1.05 + 0.0015 * kernels * kernels, 1.6); }

}  // namespace

Problem kind_of(Problem problem) {
  problem.m = problem.n = problem.k = problem.batch = problem.gather_from = 0;
  for (const Role role : roles) {
    Operand& operand = problem[role];
    // Every form knows whether the blocks along k lie side by side.
    operand = {
        .type = operand.type, .span = operand.span, .block = operand.block, .inc = std::min<int64_t>(operand.inc, 2)};
  }
  // These only rule plans out: a kernel is the same whichever it was first compiled for.
  if (problem.precision == Precision::strict) problem.precision = Precision::standard;
  problem.batch_invariant = false;
  problem.units = 0;
  // Nor does it depend on what the epilogue calls things.
  if (problem.epilogue) problem.epilogue = Epilogue({.text = problem.epilogue->digest});
  return problem;
}

Problem weight_of(Problem problem) {
  Problem weight = kind_of(problem);
  weight.m = problem.m;
  if (problem.ragged != Ragged::k) weight.k = problem.k;
  for (const Role role : roles)
    weight[role].ld = has_ragged_rows(problem, role) || problem[role].span == Span::own ? 0 : problem[role].ld;
  if (problem.trans_b && problem.ragged != Ragged::k) weight.b.ld = 0;
  return weight;
}

std::vector<KernelSpec> fallbacks(const KernelSpec& own, std::span<const KernelSpec> kernels) {
  std::vector<std::pair<double, KernelSpec>> timed;
  for (const KernelSpec& kernel : kernels) {
    if (const auto restated = restate(own, kernel)) timed.emplace_back(predicted_us(*restated), *restated);
  }
  std::ranges::stable_sort(timed, {}, [](const auto& each) { return each.first; });
  std::vector<KernelSpec> specs(timed.size());
  std::ranges::transform(timed, specs.begin(), [](const auto& each) { return each.second; });
  return specs;
}

std::vector<KernelSpec> equivalents(const KernelSpec& own, std::span<const KernelSpec> kernels, Form widest) {
  const Problem weight = weight_of(own.problem);
  const Problem kind = kind_of(own.problem);
  double of_weight = 0;
  std::vector<KernelSpec> alike;
  for (KernelSpec kernel : kernels) {
    if (kernel.form == Form::open_n && weight_of(kernel.problem) == weight) ++of_weight;
    if (kernel.form == Form::open && kind_of(kernel.problem) == kind) of_weight += 1.0 / 8;  // it serves many weights
    // An open kernel that splits K takes the count of splits as an argument.
    if (kernel.plan.split_k > 1 && own.plan.split_k > 1) kernel.plan.split_k = own.plan.split_k;
    if (kernel.form <= widest && adds_alike(own.problem, kernel.plan, own.plan)) alike.push_back(kernel);
  }
  const double most_us = allowance(of_weight) * predicted_us(own);
  std::vector<KernelSpec> able = fallbacks(own, alike);
  std::erase_if(able,
                [&](const KernelSpec& each) { return each.problem != own.problem || predicted_us(each) > most_us; });
  return able;
}

std::vector<KernelSpec> close_equivalents(const KernelSpec& own, std::span<const KernelSpec> kernels) {
  constexpr double margin = 1.03;
  std::vector<KernelSpec> able = equivalents(own, kernels, Form::open_n);
  std::erase_if(able, [&](const KernelSpec& each) {
    return predicted_us(each) > margin * predicted_us(own) || (needs_scratch(each) && !needs_scratch(own));
  });
  return able;
}

std::optional<KernelSpec> general_kernel(const KernelSpec& own) try {
  Problem general = kind_of(own.problem);
  general.precision = own.problem.precision;
  general.batch_invariant = own.problem.batch_invariant;
  general.units = own.problem.units;
  general.epilogue = own.problem.epilogue;
  general.n = general.k = 1023;
  general.m = general.gate == Gate::none ? 1023 : 1022;
  if (general.a_format != WeightFormat::none) general.m = general.k = 992;  // whole words and blocks
  general.batch = 1;
  // The order to keep depends on m and k.
  if (keeps_order(general)) std::tie(general.m, general.k) = std::tie(own.problem.m, own.problem.k);
  for (const Role role : roles) general[role].align = size_of(general[role].type);
  general = canonical(general);
  for (const Candidate& candidate : candidates(general, own.target)) {
    KernelSpec spec{general, own.target, candidate.plan, Form::open};
    // One that needs scratch memory would be refused for large problems.
    if (spec.plan.split_k == 1 && !needs_scratch(spec) && restate(own, spec)) return spec;
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // no plan keeps that order for so many columns
}

bool needs_scratch(const KernelSpec& kernel) {
  return schedule(kernel.problem, kernel.target, kernel.plan).scratch_bytes > reduction_bytes(kernel.problem);
}

std::optional<Plan> plan_without_scratch(const Problem& problem, const Target& target) {
  for (const Candidate& candidate : candidates(problem, target)) {
    if (!needs_scratch({problem, target, candidate.plan})) return candidate.plan;
  }
  return std::nullopt;
}

}  // namespace gemmjit
