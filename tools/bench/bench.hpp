// Checks the entrants of a case, then times them beside the vendor's libraries and the floor.
#pragma once

#include "tools/check/campaign.hpp"

namespace gemmjit {

struct BenchOptions {
  bool peer = true;  // and the floor
  Data data = random_data;
};

// Each entry is one kernel.
Examiner bench_examiner(const BenchOptions& options);

}  // namespace gemmjit
