// Integer results are exact, and then saturate.
#include <fmt/core.h>

#include <limits>

#include "simulated.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

constexpr double most = std::numeric_limits<int32_t>::max();
constexpr double least = std::numeric_limits<int32_t>::min();

// The rows of D for B all 127, and rows of A that are all 127, all -128, and 127 for half of k and then -127.
std::vector<double> rows_of(Simulated& gpu, const Problem& p, const Plan& plan, const Call& call = {}, double c = 0) {
  const Prepared kernel = gpu.rig().context().prepare({p, gpu.target(), plan, Form::open});
  const Operands operands(gpu.rig(), p, {.scratch_bytes = kernel.schedule.scratch_bytes});
  const auto set = [&](Role role, int64_t at, double value) {
    operands.matrix(role).store(at, encode(operands.matrix(role).format, value));
  };
  for (int64_t i = 0; i < p.k; ++i) {
    set(Role::a, i, 127);
    set(Role::a, p.k + i, -128);
    set(Role::a, 2 * p.k + i, i < p.k / 2 ? 127 : -127);
    set(Role::b, i, 127);
  }
  for (int64_t row = 0; row < p.m; ++row) set(Role::c, row, c);
  kernel::Arguments arguments = operands.arguments();
  set_scalars(arguments, call.alpha, call.beta);
  launch(kernel, arguments, gpu.rig().stream());
  gpu.rig().wait();
  const helper::Matrix& d = operands.matrix(Role::d);
  return {d.value(0), d.value(1), d.value(2)};
}

}  // namespace

TEST_CASE("i8 sums that pass 32 bits saturate, and those that come back are exact") {
  const Problem problem = parse_problem("m=3 n=1 k=280000 type=i8 op=TN");
  for (const auto& [target, plan] : {std::pair{"gfx942", "skinny,tile=16x16x256,split=3,waves=1x1x8,mma=16x16x32"},
                                     {"h100", "direct,tile=16x8x256,split=3,incluster=1,waves=1x1x2"},
                                     {"gfx1031", "portable,tile=16x16x32"}}) {
    Simulated gpu(target);
    CHECK(rows_of(gpu, problem, parse_plan(plan)) == std::vector{most, least, 0.0});
  }
}

TEST_CASE("the integer epilogue is exact, and saturates") {
  Simulated gpu("gfx1031");
  const Problem problem = parse_problem("m=3 n=1 k=16 type=i8 op=TN");
  const Plan plan = parse_plan("portable,tile=16x16x32");
  CHECK(rows_of(gpu, problem, plan, {.alpha = 1e6}) == std::vector{most, least, 0.0});
  CHECK(rows_of(gpu, problem, plan, {.alpha = 1e6, .beta = -1e6}, 16 * 127 * 127) == std::vector{0.0, least, least});
  CHECK(rows_of(gpu, problem, plan, {.alpha = least, .beta = least}, least) == std::vector{most, most, most});
}

TEST_CASE("no plan lets a workgroup's integer sums overflow") {
  for (const char* name : {"h100", "mi300x", "rx7900xtx", "a100"}) {
    for (const char* sizes : {"m=32 n=32 k=200000", "m=4096 n=4096 k=131072", "m=16384 n=16384 k=300000"}) {
      const Problem problem = parse_problem(fmt::format("{} type=i8 op=TN", sizes));
      for (const auto& [plan, estimate] : candidates(problem, parse_target(name))) {
        const int64_t steps = (problem.k + plan.tile_k - 1) / plan.tile_k;
        const int64_t longest = (steps + plan.split_k - 1) / plan.split_k * plan.tile_k;
        const bool is_short = longest * 128 * 128 <= most;
        CHECK_MESSAGE((is_short || plan.family->name == "portable"), to_string(plan));
      }
    }
  }
  CHECK(choose_plan(parse_problem("m=16384 n=16384 k=300000 type=i8 op=TN"), parse_target("h100")).family->name ==
        "wgmma");
}
