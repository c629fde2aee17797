#include <algorithm>
#include <set>

#include "../compile/support.hpp"
#include "jit/problem_text.hpp"
#include "tools/bench/plot.hpp"
#include "tools/bench/random_problems.hpp"
#include "tools/bench/stopwatch.hpp"
#include "tools/bench/sweep.hpp"

namespace gemmjit::testing {
namespace {

Score score(const std::string& problem, double us, double vendor_us, int64_t calls = 1) {
  return {problem, calls, {.us = us, .vendor_us = vendor_us, .floor_us = us / 2}, us};
}

Problem nearest_to(const Problem& problem) { return peer_problems(problem).front().problem; }

}  // namespace

TEST_CASE("a verdict has the geometric mean, the total by call counts, the worst and the failed") {
  const std::string text = verdict({"suite", {score("fast", 1, 8), score("slow", 10, 5, 10), score("broken", 0, 0)}});
  CHECK(contains(text, "suite: 2 timed, 1 FAILED"));
  CHECK(contains(text, "2.000 geometric mean of 2; 0.574 in total time"));
  CHECK(contains(text, "worst         0.500 slow"));
  CHECK(contains(text, "ours / floor  2.000"));
}

TEST_CASE("a step of the card's clock in any turn leaves the ratio of two sides as it is") {
  for (int step = 0; step < 21; ++step) {
    CAPTURE(step);
    Lap ours;
    Lap theirs;
    Lap failed;
    int turn = 0;
    const auto slowing = [&] { return turn++ < step ? 1 : 1.1; };
    take_turns({{&ours, [&] { ours.us.push_back(100 * slowing()); }},
                {&theirs, [&] { theirs.us.push_back(103 * slowing()); }},
                {&failed, slowing}},
               10);
    CHECK(theirs.median() / ours.median() == doctest::Approx(1.03));
    CHECK(ours.median() == doctest::Approx(105).epsilon(0.05));
  }
}

TEST_CASE("a plot has a bar for each figure, and a file's name is only text in it") {
  const std::string svg =
      plot({{"<script>&\xff.txt", {score("a<b", 1, 3), score("no peer", 1, 0), score("", 0, 0)}}}, "");
  CHECK(contains(svg, "<title>3.00: a&#60;b</title>"));
  CHECK(contains(svg, "<title>2.00: no peer</title>"));
  CHECK(contains(svg, "&#60;script&#62;&#38;?.txt: 3.00"));
  CHECK(!contains(svg, "nan"));
  CHECK(!contains(plot({}, ""), "nan"));
}

TEST_CASE("random problems follow their seed, and cover the types, transposes and sizes") {
  const std::vector<Problem> problems = random_problems(1, 200);
  CHECK(problems == random_problems(1, 200));
  CHECK(problems != random_problems(2, 200));
  std::set<std::tuple<Type, bool, bool>> kinds;
  std::vector<int64_t> sizes;
  for (const Problem& p : problems) {
    kinds.emplace(p.a.type, p.trans_a, p.trans_b);
    sizes.insert(sizes.end(), {p.m, p.n, p.k});
  }
  CHECK(kinds.size() == 12);
  std::ranges::sort(sizes);
  CHECK(sizes.front() == 1);
  CHECK(sizes.back() <= 16384);
  CHECK(sizes[300] == doctest::Approx(128).epsilon(0.4));
  CHECK(std::ranges::count_if(sizes, [](int64_t size) { return size % 2 == 1; }) == doctest::Approx(150).epsilon(0.2));
  CHECK(std::ranges::count_if(problems, [](const Problem& p) { return p.batch > 1; }) > 20);
}

TEST_CASE("fp8 times f16 is set against the f16 product of its shape") {
  CHECK(nearest_to(parse_problem("m=64 n=8 k=40 a_type=e4m3 b_type=f16 op=TN scale_a=vector")) ==
        parse_problem("m=64 n=8 k=40 type=f16 op=TN"));
  const Problem both = parse_problem("m=64 n=8 k=32 type=e4m3 op=TN");
  CHECK(nearest_to(both) == both);
}

TEST_CASE("a fused problem is set against the bare GEMM, and all of its operands count as bytes") {
  const Problem fused = parse_problem(
      "m=64 n=8 k=32 batch=2 type=bf16 bias=bf16 gate=separate epilogue='d = gate * up + r; s = sum(d)' "
      "inputs=r:matrix:f32 outputs=s:row:f32");
  CHECK(nearest_to(fused) == parse_problem("m=64 n=8 k=32 batch=2 type=bf16"));
  CHECK(least_bytes(fused, false) == 2 * (2 * 64 * 32 + 2 * 32 * 8 + (2 + 4) * 32 * 8) + 2 * 64 + 4 * 32);
  CHECK(nearest_to(parse_problem("m=64 n=8 k=32 type=e4m3 d_type=e4m3 op=TN epilogue=2*x")) ==
        parse_problem("m=64 n=8 k=32 type=e4m3 op=TN"));
}

TEST_CASE("groups are set against an even batch of the busy ones, and only those count as bytes") {
  const Problem forward = parse_problem("m=64 n=8 k=32 type=bf16 op=TN groups=128 gather=1 gather_from=1 bias=bf16");
  CHECK(nearest_to(forward) == parse_problem("m=64 n=1 k=32 batch=8 type=bf16 op=TN"));
  CHECK(peer_problems(forward).front().product == "bare GEMM, no gather, even batch of the busy groups");
  CHECK(least_bytes(forward, false) == 8 * 2 * (64 * 32 + 64) + 2 * 32 + 2 * 64 * 8 + 4 * 128 + 4 * 8);
  CHECK(operations(forward) == 2 * 64 * 8 * 32);

  const Problem gradient = parse_problem("m=64 n=32 k=400 type=f16 op=NT groups=16 ragged=k");
  CHECK(peer_problems(gradient, Routing::sparse).front().problem ==
        parse_problem("m=64 n=32 k=200 batch=2 type=f16 op=NT"));
  CHECK(least_bytes(gradient, false, Routing::sparse) == 2 * (400 * (64 + 32) + 16 * 64 * 32) + 4 * 16);
  CHECK(nearest_to(parse_problem("m=64 n=8 k=32 batch=5 pointers=1")) == parse_problem("m=64 n=8 k=32 batch=5"));
}

TEST_CASE("quantised problems are set against the vendor's nearest product, by name") {
  for (const std::string weights :
       {"a_format=awq", "a_format=gptq g_idx=1", "a_format=mxfp4", "a_type=e4m3 scale_a=128x128"}) {
    const std::vector<PeerProblem> all = peer_problems(parse_problem("m=64 n=8 k=256 type=bf16 op=TN " + weights));
    REQUIRE(all.size() == 1);
    CHECK(all[0].problem == parse_problem("m=64 n=8 k=256 type=bf16 op=TN"));
    CHECK(all[0].product == "all in bf16");
  }
  const std::string fp8 = "m=256 n=8 k=640 type=e4m3 op=TN ";
  const std::vector<PeerProblem> all = peer_problems(parse_problem(fp8 + "scale_a=128x128 scale_b=1x128"));
  REQUIRE(all.size() == 2);
  CHECK(all[0].problem == parse_problem(fp8 + "scale_a=128x128 ld_scale_a=8 scale_b=1x128 ld_scale_b=1"));
  CHECK(all[0].product == "block-scaled fp8");
  CHECK(all[1].problem == parse_problem(fp8 + "scale_a=scalar scale_b=scalar"));
  CHECK(peer_problems(parse_problem(fp8 + "scale_a=64x64")).front().product == "per-tensor fp8");
  CHECK(nearest_to(parse_problem("m=64 n=8 k=32 type=i8 d_type=bf16 op=TN scale_a=vector scale_b=vector")) ==
        parse_problem("m=64 n=8 k=32 type=i8 op=TN"));
  CHECK(nearest_to(parse_problem("m=64 n=8 k=64 type=bf16 op=TN groups=4 a_format=mxfp4 gate=separate epilogue=gate*up "
                                 "routing=even"))
            .a.type == Type::bf16);
}

TEST_CASE("a sweep has a call for each problem, and few kernels") {
  KernelSupply supply({.cache = "off"});
  const Sweep sweep = sweep_of(parse_range("m=1024 n=0..1024:8 k=1024 type=bf16"), parse_target("sm_90a"), {}, supply);
  CHECK(sweep.size() == 128);
  CHECK(std::ranges::count(sweep, Form::open_n, &KernelSpec::form) == 128);
  const Entry kernels = distinct_kernels(sweep);
  CHECK(kernels.size() < 32);
  CHECK(kernels.back().problem.n == 1024);
}

}  // namespace gemmjit::testing
