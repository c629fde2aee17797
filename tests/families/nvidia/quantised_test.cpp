// The ways of widening and scaling that random problems seldom reach.
#include "cases.hpp"
#include "hazards.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

TEST_CASE("quantised cases: each is right") {
  Simulated gpu("h100");
  for (const ProblemLine& line : lines_of("quantised.txt"))
    gpu.check(nth(line.range, 0), parse_plan(line.plan), exact_form);
}
