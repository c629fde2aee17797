// Which form a shape gets, and how many kernels a sweep of shapes then takes. Nothing is compiled.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "src/shape_history.hpp"
#include "src/stand_in.hpp"

namespace gemmjit {
namespace {

size_t kernels_for(const char* line, const Target& target) {
  const ProblemRange range = parse_range(line);
  std::vector<int64_t> order(count(range));
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  ShapeHistory history;
  std::set<std::string> names;
  std::vector<KernelSpec> open;
  for (const int64_t index : order) {
    const Problem problem = nth(range, index);
    const Plan plan = choose_plan(problem, target);
    const auto is_loaded = [&](Form form) { return names.contains(kernel_name(problem, plan, form)); };
    if (std::ranges::any_of(forms, is_loaded)) continue;
    const Form form = history.form_for(problem);
    if (!twins({problem, target, plan}, open, std::max(form, Form::open_n)).empty()) continue;
    names.insert(kernel_name(problem, plan, form));
    if (form != Form::exact) open.push_back({problem, target, plan, form});
  }
  return names.size();
}

Problem shape(int64_t m, int64_t n) { return canonical({.m = m, .n = n, .k = 64}); }

KernelSpec planned(const std::string& line, const Target& target) {
  const Problem problem = parse_problem(line);
  return {problem, target, choose_plan(problem, target)};
}

}  // namespace

TEST_CASE("three shapes of a weight are exact, and sixteen weights of a kind") {
  ShapeHistory history;
  for (const int64_t n : {1, 2, 3, 1}) CHECK(history.form_for(shape(1, n)) == Form::exact);
  CHECK(history.form_for(shape(1, 4)) == Form::open_n);
  for (int64_t m = 2; m <= 16; ++m) CHECK(history.form_for(shape(m, 1)) == Form::exact);
  CHECK(history.form_for(shape(17, 1)) == Form::open);
  CHECK(history.form_for(shape(16, 2)) == Form::exact);
  CHECK(history.form_for(parse_problem("m=17 n=1 k=64 type=f16")) == Form::exact);
}

TEST_CASE("a sweep of shapes takes a bounded count of kernels") {
  for (const std::string name : {"h100", "mi300x"}) {
    CAPTURE(name);
    const Target target = parse_target(name);
    CHECK(kernels_for("m=4096 n=1..4096 k=4096 type=bf16 op=TN", target) <= 24);
    CHECK(kernels_for("m=1024 n=1..4096 k=4096 type=bf16 op=TN", target) <= 24);
    CHECK(kernels_for("m=128 n=128 k=64 batch=1..4096 type=bf16 op=TN", target) <= 96);
    CHECK(kernels_for("m=1..4096 n=m k=128 type=bf16 op=TN", target) <= 96);
    CHECK(kernels_for("m=1024 n=1024 k=1..4096 type=bf16 op=TN", target) <= 96);
  }
}

TEST_CASE("the general kernel stands in for any sizes and alignments of its kind, and for no other kind") {
  for (const std::string name : {"h100", "mi300x", "gfx1031@20"}) {
    CAPTURE(name);
    const Target target = parse_target(name);
    const auto general = general_kernel(planned("m=4096 n=8 k=4096 type=bf16 op=TN", target));
    REQUIRE(general.has_value());
    const auto serves = [&](const char* line) {
      return !stand_ins(planned(line, target), std::span(&*general, 1)).empty();
    };
    CHECK(serves("m=1 n=1 k=8 type=bf16 op=TN"));
    CHECK(serves("m=8192 n=8192 k=8192 type=bf16 op=TN"));
    CHECK(serves("m=33 n=65 k=127 batch=9 type=bf16 op=TN align=2"));
    CHECK(!serves("m=64 n=64 k=64 type=bf16 op=NN"));
    CHECK(!serves("m=64 n=64 k=64 type=bf16 op=TN activation=relu"));
  }
}

TEST_CASE("with batch_invariant the general kernel keeps the weight's order, and one that does not is no stand-in") {
  for (const std::string name : {"h100", "mi300x", "gfx1100"}) {
    const Target target = parse_target(name);
    for (const std::string weight : {"m=4096 k=4096 type=bf16", "m=40 k=24 type=f16", "m=768 k=3072 type=f32"}) {
      INFO(weight, " on ", name);
      const auto own = [&](int n) {
        return planned(weight + " op=TN batch_invariant=1 n=" + std::to_string(n), target);
      };
      const auto general = general_kernel(own(8));
      REQUIRE(general.has_value());
      KernelSpec split = *general;
      split.plan.split_k = 2;
      for (const int n : {1, 77, 8192}) {
        const std::vector<KernelSpec> able = stand_ins(own(n), std::vector{split, *general});
        REQUIRE(able.size() == 1);
        CHECK(refusal(able[0].problem, target, able[0].plan).empty());
      }
    }
  }
}

}  // namespace gemmjit
