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

TEST_CASE("quantised cases: a block with many short tiles of 4-bit weights, whose inputs take stages too") {
  Simulated("sm_90a@1")
      .check(parse_problem("m=512 n=64 k=128 type=f16 op=TN a_format=gptq epilogue='r + x' inputs=r:matrix:f32"),
             parse_plan("wgmma,tile=128x64x64,stages=9,pingpong=1"), exact_form);
}
