// Plants faults in the real MFMA kernel, to show that a check in the simulator would catch them.
#include "simulated.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

// What the check says of the kernel once `right` has become `wrong` in its source.
std::string failure_with(const std::string& right, const std::string& wrong) {
  Simulated gpu("gfx942");
  const Problem problem = parse_problem("m=40 n=40 k=100 type=f16 op=TN");
  const Plan plan = parse_plan("mfma,tile=32x32x32,stages=2,waves=2x2x1,mma=16x16x16");
  Source source = render(problem, gpu.target(), plan, Form::exact);
  const size_t at = source.text.find(right);
  REQUIRE(at != std::string::npos);
  source.text.replace(at, right.size(), wrong);

  Device& device = gpu.rig().device();
  const Prepared kernel{.device = &device,
                        .plan = plan,
                        .shape = arguments(problem, plan).shape,
                        .schedule = schedule(problem, gpu.target(), plan),
                        .functions = {device.function(gpu.rig().context().build(source), source.name, 0)}};
  return gpu.failure(problem, {&kernel, 1});
}

}  // namespace

TEST_CASE("the kernel passes with nothing planted") { CHECK(failure_with("", "") == ""); }

TEST_CASE("a missing barrier is caught") {
  const std::string failure = failure_with("lds_barrier();\n      last.multiply(sums);", "last.multiply(sums);");
  CHECK_MESSAGE(contains(failure, "a barrier is missing"), failure);
}

TEST_CASE("an over-read is caught, though it changes no result") {
  const std::string failure = failure_with("line = lesser(line, last_line);", "line = lesser(line, last_line + 1);");
  CHECK_MESSAGE(contains(failure, "reads 16 bytes out of bounds"), failure);
}

TEST_CASE("a wrong lane layout is caught") {
  const std::string failure = failure_with("GEMMJIT_GFX12 ? 8 : 4;", "GEMMJIT_GFX12 ? 8 : 2;");
  CHECK_MESSAGE(contains(failure, "integers data"), failure);
}
