// A kernel family: one template in templates/ and one file in jit/families/ that knows its limits and its costs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/plan.hpp"
#include "jit/problem.hpp"
#include "jit/schedule.hpp"
#include "jit/target.hpp"

namespace gemmjit {

// What the cost model expects of a plan.
struct Estimate {
  double us = 0;
  std::string_view bound;  // what limits it: "compute", "memory" or "latency"
  double tile_use = 1;     // the share of computed elements that lie inside D
  double wave_fill = 1;    // the share of workgroup slots that have work, over all waves
  int occupancy = 1;       // workgroups resident on one compute unit
};

struct Family {
  std::string_view name;
  std::string_view file;   // its template, relative to templates/
  std::string_view knobs;  // those that it has, as plans spell them
  // Plans worth considering. The planner drops those that `refusal` rules out.
  std::vector<Plan> (*candidates)(const Problem&, const Target&);
  // Why this plan, which may come from a user, cannot compute this problem; empty if it can.
  std::string_view (*refusal)(const Problem&, const Target&, const Plan&);
  Estimate (*estimate)(const Problem&, const Target&, const Plan&);
  Schedule (*schedule)(const Problem&, const Target&, const Plan&);
  // Further lines for the block of constants, if any. They may not depend on what an open form leaves open.
  std::string (*definitions)(const Problem&, const Plan&) = nullptr;
  // Every plan with a candidate's tile, where those are too many to list: the planner asks only for the best tiles'.
  std::vector<Plan> (*variants)(const Problem&, const Target&, const Plan&) = nullptr;
  bool is_tuned = true;  // for some GPU, and not only a last resort
};

std::span<const Family* const> families();

}  // namespace gemmjit
