// Kernels that can serve a problem although they were compiled for another.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "src/kernel_supply.hpp"

namespace gemmjit {

// Those of `kernels` that can compute the problem, each restated for it, fastest predicted first.
std::vector<KernelSpec> stand_ins(const Problem& problem, const Target& target, std::span<const KernelSpec> kernels);

// How much slower than a problem's own plan, by the cost model, a twin may be.
constexpr double twin_allowance = 1.15;

// The planner's other plans that give the bits of the spec's and are nearly as fast, fastest first. Taking one that has
// an open kernel already is what keeps a sweep of shapes from compiling a kernel for every plan.
std::vector<Plan> twins(const KernelSpec& spec);

// An open kernel that serves the problem and, as far as the planner has one, any other sizes and alignments of its
// kind.
std::optional<KernelSpec> general_kernel(const Problem& problem, const Target& target);

}  // namespace gemmjit
