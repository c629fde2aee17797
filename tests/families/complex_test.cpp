// Complex products on AMD's matrix instructions.
#include "simulated.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

TEST_CASE("complex: the tiled and the skinny family are right in either type") {
  Simulated gpu("gfx942");
  for (const auto& [line, plan] :
       {std::pair{"m=70 n=37 k=45 type=c32 op=CC", "mfma,tile=64x32x16,stages=2,waves=2x2x1,mma=16x16x4"},
        {"m=70 n=37 k=45 type=c64 op=NR", "mfma,tile=32x32x8,waves=2x2x1,mma=16x16x4,split=2"},
        {"m=40 n=9 k=301 type=c32 op=CN", "skinny,tile=16x16x32,waves=1x1x4,mma=16x16x4"}}) {
    gpu.check(parse_problem(line), parse_plan(plan), open_form, {.alpha = {0.5, -1}, .beta = {-2, 0.25}});
  }
}

TEST_CASE("complex: the check tells a conjugate from the number itself") {
  Simulated gpu("gfx1100");
  const Problem problem = parse_problem("m=20 n=9 k=12 type=c32 op=CN");
  const Prepared kernel = gpu.rig().context().prepare({problem, gpu.target(), choose_plan(problem, gpu.target())});
  CHECK(gpu.failure(problem, {&kernel, 1}) == "");
  CHECK(gpu.failure(parse_problem("m=20 n=9 k=12 type=c32 op=TN"), {&kernel, 1}) != "");
}
