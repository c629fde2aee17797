// What the Hopper cost model must get right whatever its constants are fitted to.
#include <doctest/doctest.h>

#include <algorithm>

#include "jit/planner.hpp"
#include "jit/problem_text.hpp"

namespace gemmjit {
namespace {

double chosen_us(const std::string& line, const Target& target) {
  return candidates(parse_problem(line), target).front().estimate.us;
}

}  // namespace

TEST_CASE("large problems are expected to take a little longer than each card's own rates allow") {
  for (const std::string name : {"h100", "h100-pcie", "h20", "sm_90a@60"}) {
    CAPTURE(name);
    const Target target = parse_target(name);
    const double cycles = 2.0 * 8192 * 8192 * 8192 / target.units / target.card->megahertz;
    for (const auto& [line, least_us] :
         {std::pair{"m=8192 n=8192 k=8192 type=bf16 op=TN", cycles / target.card->matrix_flops},
          {"m=8192 n=8192 k=8192 type=f32 precision=strict", cycles / target.card->fma_flops},
          {"m=65536 n=1 k=8192 type=bf16 op=TN", 2.0 * 65536 * 8192 / target.bytes_per_us()}}) {
      CAPTURE(std::string(line));
      CHECK(chosen_us(line, target) > least_us);
      CHECK(chosen_us(line, target) < 1.6 * least_us);
    }
  }
}

TEST_CASE("every Hopper family pays for an epilogue's instructions and bytes") {
  const Target target = parse_target("h100");
  const auto us = [&](const std::string& line, const char* plan) {
    const Problem problem = parse_problem("m=2048 n=2048 k=256 " + line);
    REQUIRE(refusal(problem, target, parse_plan(plan)).empty());
    return estimate(problem, target, parse_plan(plan)).us;
  };
  for (const char* plan : {"wgmma,tile=128x128x64,stages=4", "wgmma,tile=128x128x64,stages=4,split=2,incluster=1",
                           "direct,tile=64x64x32,waves=2x2x1", "thin,tile=128x16x4,waves=16x8x1"}) {
    CAPTURE(std::string(plan));
    CHECK(us("type=bf16 activation=gelu", plan) > us("type=bf16", plan));
    CHECK(us("type=bf16 d_type=f32", plan) > us("type=bf16", plan));
  }
}

TEST_CASE("the planner weighs the plans that only some shapes need") {
  const auto lists = [](const std::string& line, const auto& is_wanted) {
    return std::ranges::any_of(candidates(parse_problem(line), parse_target("h100")), is_wanted, &Candidate::plan);
  };
  const auto plays_ping_pong = [](const Plan& plan) { return plan.ping_pong != 0; };
  CHECK(lists("m=6000 n=7000 k=640 type=bf16", plays_ping_pong));
  CHECK(!lists("m=1024 n=1024 k=640 type=bf16", plays_ping_pong));  // no block has a second tile

  const auto divides_y = [](const Plan& plan) { return plan.tile_m == 192 && plan.tile_n == 208 && plan.waves_n == 2; };
  CHECK(lists("m=2304 n=2288 k=2048 type=bf16 op=NN", divides_y));
  CHECK(!lists("m=2304 n=2288 k=2048 type=bf16 op=NT", divides_y));

  const auto is_thin = [](const Plan& plan) { return plan.family->name == "thin"; };
  CHECK(lists("m=9000 n=2 k=7000 type=f32", is_thin));
  CHECK(lists("m=1 n=9000 k=7000 type=f64 op=NT", is_thin));
  CHECK(lists("m=1 n=9000 k=2000 type=c64", is_thin));
  CHECK(!lists("m=65536 n=4 k=32768 type=f32 op=NT", is_thin));  // its threads' sums would be too long
  CHECK(!lists("m=1 n=9000 k=7000 type=f32 batch_invariant=1", is_thin));
}

}  // namespace gemmjit
