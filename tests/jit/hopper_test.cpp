// What can be known of the Hopper kernels without a GPU. tests/measure/gpu runs them.
#include <doctest/doctest.h>

#include "jit/compile/compiler.hpp"
#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "tools/cache/resources.hpp"

namespace gemmjit {

TEST_CASE("each way of loading, multiplying and storing compiles with nothing in local memory") {
  const Target target = parse_target("h100");
  Compiler compiler;
  try {
    compiler.identify(target.vendor, target.arch);
  } catch (const Error& error) {
    MESSAGE("skipped: ", std::string(error.what()));
    return;
  }
  size_t count = 0;
  for (const char* text : {
           "m=4096 n=4096 k=1024 type=f16 op=TN plan=wgmma,tile=128x256x64,stages=4,waves=2x1x1,cluster=2x1",
           "m=4096 n=1920 k=1024 type=bf16 bias=f32 activation=gelu plan=wgmma,tile=128x192x64,stages=5,waves=2x1x1",
           "m=196 n=512 k=256 type=f16 op=NT plan=wgmma,tile=200x128x64,stages=3,waves=1x2x1,swap=1",
           "m=333 n=77 k=999 type=f16 plan=wgmma,tile=64x80x64,stages=4,split=3,incluster=1,pack=2",
           "m=2048 n=512 k=512 a_type=e4m3 b_type=f16 plan=wgmma,tile=128x128x64,stages=4,waves=2x1x1",
           "m=2048 n=512 k=512 type=e4m3 op=TN plan=wgmma,tile=128x160x128,stages=4,waves=2x1x1",
           "m=1031 n=1031 k=1031 type=f32 op=NT plan=bf16x3,tile=96x128x32,stages=5,waves=1x2x1,swap=1",
           "m=512 n=512 k=4096 type=f64 plan=fma,tile=128x64x16,stages=4,split=4,waves=1x2x1",
           "m=1280 n=512 k=5120 type=bf16 plan=wgmma,tile=64x64x64,stages=7,split=2,incluster=1,cluster=1x4",
           "m=3480 n=1665 k=16 type=bf16 plan=wgmma,tile=192x128x16,stages=4,waves=1x2x1,swap=1,copy=3,bycolumns=1",
           "m=33 n=9 k=777 type=f32 op=TN plan=direct,tile=16x8x32,stages=2,waves=1x1x8",
           "m=768 n=99 k=2 type=bf16 plan=thin,tile=256x4x2,waves=32x4x1",
       }) {
    INFO(std::string(text));
    const ProblemLine line = parse_line(text);
    const Problem problem = nth(line.range, 0);
    const Plan plan = parse_plan(line.plan);
    REQUIRE(refusal(problem, target, plan).empty());
    const Source source = render(problem, target, plan, forms.at(count++ % forms.size()));
    CHECK(resources_of(compiler.compile(source).code, source.name).scratch_bytes == 0);
  }
}

}  // namespace gemmjit
