// Checks the entrants of a case, then times them beside the vendor's libraries and the floor.
#pragma once

#include <map>

#include "tools/bench/sweep.hpp"
#include "tools/check/campaign.hpp"

namespace gemmjit {

struct BenchOptions {
  bool peer = true;      // and the floor
  bool between = false;  // also time each side with a plain kernel between calls
  int held_units = 0;    // that another kernel keeps from both sides
  Data data = random_data;
};

// Each entry is one kernel, except in the cases that have a sweep: their one entry is its distinct kernels.
Examiner bench_examiner(const BenchOptions& options, std::map<size_t, Sweep> sweeps = {});

}  // namespace gemmjit
