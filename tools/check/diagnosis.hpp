#pragma once

#include <string>

#include "tools/check/helpers/reference.cuh"

namespace gemmjit {

// A few lines on wrong elements: how many, where in D, where in their tiles, and some of their values.
std::string diagnosis(const helper::Tally& tally, int64_t compared, const helper::Point& tile);

}  // namespace gemmjit
