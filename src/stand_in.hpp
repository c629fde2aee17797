// Kernels that can serve a problem although they were compiled for another.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "src/kernel_supply.hpp"

namespace gemmjit {

// Those of `kernels` that can serve in the place of a problem's own, each restated for it, fastest predicted first.
std::vector<KernelSpec> stand_ins(const KernelSpec& own, std::span<const KernelSpec> kernels);

// Those of `kernels`, up to the `widest` form, that give the bits of the spec's plan and are nearly as fast, each
// restated for its problem, fastest predicted first. Taking one keeps a sweep of shapes from compiling every plan.
std::vector<KernelSpec> twins(const KernelSpec& spec, std::span<const KernelSpec> kernels, Form widest);

// An open kernel that serves the problem and, as far as the planner has one, any other sizes and alignments of its
// kind. With `batch_invariant`, those are the sizes whose sums keep the same order.
std::optional<KernelSpec> general_kernel(const KernelSpec& own);

}  // namespace gemmjit
