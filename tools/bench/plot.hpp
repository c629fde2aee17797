#pragma once

#include <string>
#include <vector>

#include "tools/bench/verdict.hpp"

namespace gemmjit {

// An SVG with a bar for each problem: above, the peer's time over ours; below, ours over the floor.
std::string plot(const std::vector<Suite>& suites, const std::string& caption);

}  // namespace gemmjit
