// Sizes and values that have broken other GEMM libraries, and code that small random problems seldom reach.
#include "hazards.hpp"

#include <limits>

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

// A line as `gemmjit check -e` takes it.
void check_line(std::string_view target, std::string_view text) {
  const ProblemLine line = parse_line(text);
  Simulated(target).check(nth(line.range, 0), parse_plan(line.plan), exact_form, {line.alpha, line.beta});
}

}  // namespace

TEST_CASE("tails, scalars and long offsets: wgmma") { check_sizes({"h100", "wgmma,tile=64x64x64,stages=2"}); }
TEST_CASE("tails, scalars and long offsets: direct") {
  check_sizes({"h100", "direct,tile=32x16x32,stages=2,waves=1x1x2"});
}

TEST_CASE("TMA takes offsets beyond 32 bits") {
  check_line("h100",
             "m=72 n=72 k=72 batch=2 type=bf16 stride_a=4294967296 stride_b=4294967296 stride_c=4294967296 "
             "stride_d=4294967296 beta=1 plan=wgmma,tile=64x64x64,stages=2");
}

TEST_CASE("the planner's kernels serve the least sizes and large ones") {
  Simulated gpu("h100");
  check_planned(gpu, "m=3 n=1 k=5 type=f16 align=2", exact_form, {.beta = 2});
  check_planned(gpu, "m=3 n=3 k=0 type=f16 align=2", exact_form, {.beta = 2});
  check_planned(gpu, "m=4096 n=4096 k=1024 type=bf16 op=TN", exact_form);
  check_planned(gpu, "m=262272 n=256 k=48 type=bf16", exact_form);
}

TEST_CASE("C comes through the pipeline, and another tile follows it") {
  for (const char* line :
       {"m=264 n=420 k=200 type=bf16 ldc=272 alpha=0.5 beta=2 "
        "plan=wgmma,tile=128x208x64,stages=4,waves=2x1x1,cluster=2x1",
        "m=264 n=220 k=72 type=bf16 alpha=0 beta=2 plan=wgmma,tile=128x208x64,stages=2,waves=2x1x1,copy=1",
        "m=264 n=100 k=72 type=f32 beta=2 plan=bf16x3,tile=256x96x32,stages=3,waves=2x1x1",
        "m=136 n=136 k=72 type=f64 beta=2 plan=fma,tile=128x128x16,stages=4,waves=1x2x1"}) {
    check_line("sm_90a@2", line);
  }
}

TEST_CASE("unaligned columns that lie end to end are stored in bulk") {
  check_line("sm_90a@1",
             "m=196 n=400 k=72 batch=2 type=f16 op=NT plan=wgmma,tile=200x192x32,stages=6,waves=1x3x1,swap=1");
}

TEST_CASE("unaligned columns are stored whole, wherever in a cache line they start") {
  for (const char* line : {"m=289 n=70 k=9 type=f32 plan=bf16x3,tile=128x64x32,stages=4",
                           "m=257 n=70 k=24 type=f16 op=TN plan=wgmma,tile=256x64x32,stages=4,copy=3",
                           "m=259 n=70 k=40 ldd=264 type=bf16 op=TN plan=wgmma,tile=136x64x64,stages=3,bycolumns=1",
                           "m=131 n=70 k=20 type=f64 plan=fma,tile=32x128x16,stages=3"}) {
    check_line("h100", fmt::format("{},swap=1", line));
  }
}

TEST_CASE("a long K: f32 sums in three levels, and more splits than one lane adds up") {
  check_line("h100", "m=70 n=30 k=6500 type=f32 op=TN plan=bf16x3,tile=64x32x32,stages=4");
  check_line("h100", "m=37 n=9 k=5000 type=f16 plan=direct,tile=16x16x32,stages=2,split=150");
}

TEST_CASE("a cluster's sums give the same bits through an inbox as without room for one") {
  Simulated gpu("h100");
  const Problem problem = parse_problem("m=70 n=21 k=1500 type=bf16 op=TN bias=bf16");
  std::vector<uint64_t> bits;
  for (const int stages : {4, 9}) {
    const Plan plan = parse_plan(fmt::format("wgmma,tile=64x32x64,stages={},split=3,incluster=1", stages));
    const KernelSpec spec{problem, gpu.target(), plan};
    const bool has_inbox =
        render(problem, gpu.target(), plan, Form::exact).text.find("INBOX = 0;") == std::string::npos;
    CHECK(has_inbox == (stages == 4));
    const Prepared kernel = gpu.rig().context().prepare(spec);
    const Operands operands(gpu.rig(), problem, {});
    Trial trial(gpu.rig(), operands, {}, gemmjit::random_data);
    const Finding finding = trial.judge([&] { launch(kernel, trial.arguments(), gpu.rig().stream()); });
    CHECK(finding.failure == "");
    bits.push_back(finding.checksum);
  }
  CHECK(bits[0] == bits[1]);
}

TEST_CASE("an inbox takes shares that are uneven or empty, and both pieces of a gate") {
  for (const char* line :
       {"m=5 n=1 k=999 type=f16 op=TN plan=thin,tile=4x2x64,stages=3,waves=1x2x16,split=8,incluster=1",
        "m=70 n=9 k=500 type=bf16 op=TN gate=halves epilogue='d = silu(gate) * up' "
        "plan=direct,tile=32x8x32,waves=1x1x2,split=7,incluster=1",
        "m=130 n=90 k=1024 type=bf16 op=TN plan=wgmma,tile=64x48x64,stages=3,split=3,incluster=1,cluster=1x2"}) {
    check_line("h100", line);
  }
}

TEST_CASE("thin stores each element once where its lanes follow the cache lines of odd columns") {
  for (const char* line : {"m=291 n=37 k=3 batch=2 beta=2 bias=f32", "m=33 n=5 k=2 op=TN ldd=47 type=f16 d_type=f32",
                           "m=582 n=9 k=3 gate=halves epilogue='d = silu(gate) * up'"}) {
    check_line("h100", fmt::format("{} plan=thin,tile=256x16x4,waves=32x4x1", line));
  }
}

TEST_CASE("ping-pong adds C to a tile that its registers cannot take at once") {
  for (const char* plan : {"tile=128x184x64,stages=4", "tile=192x128x64,stages=3,swap=1"})
    check_line("sm_90a@2", fmt::format("m=392 n=380 k=72 type=bf16 op=TN beta=2 plan=wgmma,{},pingpong=1", plan));
}

TEST_CASE("f32 keeps infinity, its greatest value and its least") {
  using Limits = std::numeric_limits<float>;
  const std::vector<double> values{Limits::infinity(), Limits::max(), 1.2345678e-36F, Limits::denorm_min()};
  Simulated gpu("h100");
  for (const char* plan : {"bf16x3,tile=64x32x32,stages=2", "direct,tile=16x8x16"}) {
    CAPTURE(plan);
    CHECK((times_one(gpu, parse_plan(plan), Type::f32, values) == values));
  }
}

TEST_CASE("f32 sums that overflow the terms, or meet an infinity, are mended in every layout of sums") {
  Simulated gpu("h100");
  for (const std::string text : {"m=131 n=70 k=99 op=NT plan=bf16x3,tile=256x96x32,stages=2,waves=2x1x1",
                                 "m=72 n=68 k=200 op=TN plan=bf16x3,tile=40x64x32,stages=2,split=2,incluster=1,swap=1",
                                 "m=37 n=19 k=301 op=NN plan=direct,tile=64x16x32,split=2,waves=1x1x4"}) {
    CAPTURE(text);
    const ProblemLine line = parse_line(text);
    const Problem problem = nth(line.range, 0);
    const Prepared kernel = gpu.rig().context().prepare({problem, gpu.target(), parse_plan(line.plan)});
    const Operands operands(gpu.rig(), problem, {.scratch_bytes = kernel.schedule.scratch_bytes});
    for (const Data& data : {huge_data, not_finite_data}) {
      Trial trial(gpu.rig(), operands, {}, data);
      CHECK(trial.judge([&] { launch(kernel, trial.arguments(), gpu.rig().stream()); }).failure == "");
    }
  }
}

TEST_CASE("tf32 rounds to the nearest, and on a tie to the even one, by TMA and in registers") {
  using Limits = std::numeric_limits<float>;
  const std::vector<double> values{2047, 2049, 2051, -2049.25, 4095, 0x1.008p-127, Limits::max(), -Limits::infinity()};
  const std::vector<double> rounded{2047, 2048, 2052, -2050, 4096, 0x1.008p-127, Limits::infinity(), values.back()};
  Simulated gpu("h100");
  for (const std::string knob : {"", ",copy=1"}) {
    const Plan plan = parse_plan("tf32,tile=64x8x32,stages=2" + knob);
    CHECK((times_one(gpu, plan, Type::f32, values, "lda=12 ldb=12 precision=tf32") == rounded));
  }
}

TEST_CASE("tf32 keeps to its bound on any data, and over a long K") {
  const ProblemLine line =
      parse_line("m=72 n=20 k=3200 op=NT precision=tf32 plan=tf32,tile=64x24x64,stages=3,pack=2,pingpong=1");
  constexpr std::array sets{integer_data, wide_data, huge_data, not_finite_data, positive_data};
  Simulated("sm_90a@1").check(nth(line.range, 0), parse_plan(line.plan), exact_form, {}, sets);
}

TEST_CASE("a constant operand, and no other, is loaded before the wait for the kernel before") {
  check_line("sm_90a@2",
             "m=264 n=200 k=136 type=bf16 op=TN beta=2 constant=both plan=wgmma,tile=64x64x64,stages=4,cluster=1x2");
  Simulated gpu("h100");
  Problem problem = parse_problem("m=72 n=16 k=712 type=bf16 op=TN constant=b");
  const Plan plan = parse_plan("wgmma,tile=64x16x64,stages=4,waves=1x1x2,split=2");
  const Prepared kernel = gpu.rig().context().prepare({problem, gpu.target(), plan});
  CHECK(gpu.failure(problem, {&kernel, 1}) == "");
  CHECK(gpu.failure(problem, {&kernel, 1}, {.alpha = 0, .beta = 1}) == "");
  problem.constant = Constant::a;
  CHECK(contains(gpu.failure(problem, {&kernel, 1}), "before it has waited for the previous kernel"));
}
