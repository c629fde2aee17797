// Reads back what `bench --json` printed, so that a verdict or a plot can be made away from the GPU.
#pragma once

#include <functional>
#include <string>

#include "tools/bench/verdict.hpp"

namespace gemmjit {

struct SavedResult {
  Score score;
  std::string file;  // the workload that it came from
  std::string target;
  std::string vendor;
  int rank = 0;  // among the plans of its problem
};

// Throws an Error (bad usage) that names the file if it is anything else.
void read_saved_results(const std::string& path, const std::function<void(const SavedResult&)>& visit);

}  // namespace gemmjit
