// Epilogues on the paths of an H100 that random plans seldom take, and at the edges of its own conversions.
#include "cases.hpp"
#include "epilogue_values.hpp"
#include "random_problems.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

TEST_CASE("fused cases: each is right, in place too") {
  for (const ProblemLine& line : lines_of("fused.txt")) {
    const Plan plan = parse_plan(line.plan);
    Simulated gpu(shrunk(parse_target("h100"), plan));
    gpu.check(nth(line.range, 0), plan, exact_form, {line.alpha, 0, true});
    if (line.beta != 0.0) gpu.check(nth(line.range, 0), plan, exact_form, {line.alpha, line.beta, true});
  }
}

TEST_CASE("fused cases: between them they take every way to store") {
  std::string sources;
  for (const ProblemLine& line : lines_of("fused.txt")) {
    sources += render(nth(line.range, 0), parse_target("h100"), parse_plan(line.plan), Form::exact).text;
  }
  const auto has_value = [&](const std::string& name, bool is_zero) {
    for (size_t at = sources.find(name); at != std::string::npos; at = sources.find(name, at + 1)) {
      if ((sources[at + name.size()] == '0') == is_zero) return true;
    }
    return false;
  };
  for (const char* name : {" CHUNK_Y = ", " HELD_CHUNKS = ", " STAGED_CHUNKS = ", " PACK = "}) {
    CHECK_MESSAGE((has_value(name, true) && has_value(name, false)), std::string(name));
  }
  for (const char* text :
       {"BY_COLUMNS = true", "TEAMS = 2", "StagedOperands = List<operand::extra0, operand::extra1>"}) {
    CHECK_MESSAGE(contains(sources, text), std::string(text));
  }
}

TEST_CASE("an H100's conversions of fp8 and its functions are right at every edge") {
  Simulated gpu("h100");
  for (const char* line : fp8_lines) {
    gpu.check(parse_problem(line), parse_plan("wgmma,tile=128x64x64,stages=3,waves=2x1x1"), exact_form, {}, every_edge);
  }
  for (const std::string& line : function_lines("f32")) {
    gpu.check(parse_problem(line), parse_plan("portable,tile=16x16x32"), exact_form, {}, every_edge);
  }
}

TEST_CASE("an H100's reductions take extremes, and give the same bits in any order of workgroups") {
  Simulated gpu("h100");
  const Problem problem = parse_problem(reductions_line("f16"));
  for (const char* plan : {"wgmma,tile=64x32x64,stages=3", "wgmma,tile=64x32x64,stages=3,split=2"}) {
    // The simulator changes the order from launch to launch.
    const std::vector<Prepared> kernels(
        3, gpu.rig().context().prepare({problem, gpu.target(), parse_plan(plan), Form::exact}));
    CHECK(gpu.failure(problem, kernels, {}, extremes) == "");
  }
}
