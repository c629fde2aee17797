#include "src/stand_in.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "src/shape_history.hpp"

namespace gemmjit {
namespace {

constexpr std::array operands{&Problem::a, &Problem::b, &Problem::c, &Problem::d};

std::optional<KernelSpec> restate(const KernelSpec& own, const KernelSpec& kernel) {
  Problem problem = own.problem;
  if (kind_of(problem) != kind_of(kernel.problem)) return std::nullopt;
  // A kernel serves operands that are better aligned than it expects.
  for (const auto operand : operands) {
    if ((problem.*operand).align < (kernel.problem.*operand).align) return std::nullopt;
    (problem.*operand).align = (kernel.problem.*operand).align;
  }
  if (kernel.form == Form::open_n && weight_of(problem) != weight_of(kernel.problem)) return std::nullopt;
  // The planner's `refusal` would work out the order to keep anew for each kernel.
  if (keeps_order(problem) && !adds_alike(kernel.plan, own.plan)) return std::nullopt;
  if (!kernel.plan.family->refusal(problem, own.target, kernel.plan).empty()) return std::nullopt;
  return KernelSpec{problem, own.target, kernel.plan, kernel.form};
}

// How much slower a twin may be, by the cost model, for a weight that has so many open kernels.
double allowance(double kernels) { return std::min(1.05 + 0.0015 * kernels * kernels, 1.5); }

}  // namespace

std::vector<KernelSpec> stand_ins(const KernelSpec& own, std::span<const KernelSpec> kernels) {
  std::multimap<double, KernelSpec> by_time;
  for (const KernelSpec& kernel : kernels) {
    if (const auto spec = restate(own, kernel)) {
      by_time.emplace(estimate(spec->problem, spec->target, spec->plan).us, *spec);
    }
  }
  std::vector<KernelSpec> specs;
  specs.reserve(by_time.size());
  for (auto& [us, spec] : by_time) specs.push_back(std::move(spec));
  return specs;
}

std::vector<KernelSpec> twins(const KernelSpec& spec, std::span<const KernelSpec> kernels, Form widest) {
  const Problem weight = weight_of(spec.problem);
  const Problem kind = kind_of(spec.problem);
  double of_weight = 0;
  std::vector<KernelSpec> alike;
  for (KernelSpec kernel : kernels) {
    if (kernel.form == Form::open_n && weight_of(kernel.problem) == weight) ++of_weight;
    if (kernel.form == Form::open && kind_of(kernel.problem) == kind) of_weight += 1.0 / 8;  // it serves many weights
    // An open kernel that splits K takes the count of splits as an argument.
    if (kernel.plan.split_k > 1 && spec.plan.split_k > 1) kernel.plan.split_k = spec.plan.split_k;
    if (kernel.form <= widest && adds_alike(kernel.plan, spec.plan)) alike.push_back(kernel);
  }
  const double most_us = allowance(of_weight) * estimate(spec.problem, spec.target, spec.plan).us;
  std::vector<KernelSpec> able = stand_ins(spec, alike);
  std::erase_if(able, [&](const KernelSpec& twin) {
    return twin.problem != spec.problem || estimate(twin.problem, twin.target, twin.plan).us > most_us;
  });
  return able;
}

std::optional<KernelSpec> general_kernel(const KernelSpec& own) try {
  Problem general = kind_of(own.problem);
  general.m = general.n = general.k = 1023;
  general.batch = 1;
  // The order to keep depends on m and k.
  if (keeps_order(general)) std::tie(general.m, general.k) = std::tie(own.problem.m, own.problem.k);
  for (const auto operand : operands) (general.*operand).align = size_of((general.*operand).type);
  general = canonical(general);
  for (const Candidate& candidate : candidates(general, own.target)) {
    // One that needs scratch memory would be refused for large problems.
    if (candidate.plan.split_k > 1 || schedule(general, own.target, candidate.plan).scratch_bytes > 0) continue;
    KernelSpec spec{general, own.target, candidate.plan, Form::open};
    if (restate(own, spec)) return spec;
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // no plan keeps that order for so many columns
}

}  // namespace gemmjit
