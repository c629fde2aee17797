// Sizes and values that have broken other GEMM libraries. In each check an operand ends where its memory ends, and
// padding, C when beta is 0, and A and B when alpha is 0, are all NaN.
#pragma once

#include <vector>

#include "simulated.hpp"

namespace gemmjit::testing {

struct Kernel {
  std::string_view target;
  std::string_view plan;
};

// Tails, scalars and offsets beyond 32 bits, for a plan that takes unaligned f16.
void check_sizes(const Kernel& kernel);

void check_planned(Simulated& gpu, std::string_view line, std::span<const Form> in_forms, const Call& call = {});

// Multiplies the values, as the first k of A's rows, by one. K has a tail, so that they also meet the kernel's zeros.
std::vector<double> times_one(Simulated& gpu, const Plan& plan, Type type, const std::vector<double>& values,
                              std::string_view keys = "");

}  // namespace gemmjit::testing
