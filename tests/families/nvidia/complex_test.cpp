// Complex products on Hopper.
#include "cases.hpp"
#include "simulated.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

TEST_CASE("complex cases: each is right, also where the terms cannot hold the sums") {
  Simulated gpu("h100");
  constexpr std::array data{integer_data, gemmjit::random_data, not_finite_data};
  for (const ProblemLine& line : lines_of("complex.txt"))
    gpu.check(nth(line.range, 0), parse_plan(line.plan), exact_form, {line.alpha, line.beta}, data);
}
