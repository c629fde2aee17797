// The host's side of templates/common/split_k.cuh.
#pragma once

#include "jit/family.hpp"
#include "jit/integers.hpp"

namespace gemmjit {

inline bool partials_fit(const Problem& p, const Plan& plan) {
  return plan.split_k == 1 || p.m * p.n * p.batch <= max_scratch_bytes / size_of(accumulator(p)) / plan.split_k;
}

// Appends the launch that adds up the partial sums, if K is split. They must fit.
inline void add_reduction(Schedule& schedule, const Problem& p, const Plan& plan) {
  if (plan.split_k == 1) return;
  constexpr uint32_t threads = 256;
  const int64_t elements = p.m * p.n * p.batch;
  schedule.scratch_bytes = round_up(elements * plan.split_k * size_of(accumulator(p)), 256);
  schedule.launches.push_back(
      {.suffix = "_reduce", .grid = {static_cast<uint32_t>(ceil_div(elements, threads)), 1, 1}, .threads = threads});
}

}  // namespace gemmjit
