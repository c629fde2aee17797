#include <fmt/core.h>

#include <algorithm>

#include "cases.hpp"
#include "suite.hpp"

namespace gemmjit::testing {
namespace {

// The ways in which the plans of one family run different code.
std::vector<std::string> traits_of(const Plan& plan) {
  const std::string family(plan.family->name);
  std::vector<std::string> traits{family + (plan.swap != 0 ? " swapped" : "")};
  if (plan.split_k > 1) traits.push_back(family + (plan.in_cluster != 0 ? " split in a cluster" : " split"));
  if (plan.pack != 0) traits.push_back(family + " packed");
  if (plan.cluster_m * plan.cluster_n > 1) traits.push_back(traits.back() + " sharing loads");
  if (plan.copy != 0) traits.push_back(family + " copying");
  if (plan.by_columns != 0) traits.push_back(family + " by columns");
  if (plan.family->name == "wgmma" && plan.tile_k < 64)
    traits.push_back(fmt::format("{} {} deep", family, plan.tile_k));
  return traits;
}

// Adds the best plans that together have every trait that any candidate has. Returns their families.
std::set<std::string_view> add_every_trait(Cases& cases, std::initializer_list<std::string_view> lines, Call call) {
  std::set<std::string> traits;
  std::set<std::string_view> names;
  for (const std::string_view line : lines) {
    const Problem problem = parse_problem(line);
    std::vector<Plan> plans;
    for (const Candidate& candidate : candidates(problem, target())) {
      const size_t before = traits.size();
      for (const std::string& trait : traits_of(candidate.plan)) traits.insert(trait);
      if (traits.size() == before) continue;
      plans.push_back(candidate.plan);
      names.insert(candidate.plan.family->name);
    }
    cases.add(problem, plans, call);
  }
  return names;
}

// Multiplies one operand by the identity again and again, as a graph. Each link reads what the last one wrote, which
// was poison until then, and all share one scratch.
void check_chain(CaseRun& run, bool through_a) {
  constexpr int64_t links = 8;
  Rig& rig = run.rig();
  const Problem& p = run.problem();
  const Operands operands(rig, p, {.scratch_bytes = run.scratch_bytes(), .least_aligned = false});
  const Data data = through_a ? Data{"chain in A", helper::Pattern::uniform, helper::Pattern::identity, true}
                              : Data{"chain in B", helper::Pattern::identity, helper::Pattern::uniform, true};
  Trial trial(rig, operands, {}, data);
  const int64_t bytes = (p.m * p.n * size_of(p.d.type) / 256 + 1) * 256;
  const Owned between = rig.borrow(links * bytes);
  const auto chain = [&](const Prepared& kernel) {
    kernel::Arguments x = trial.arguments();
    for (int64_t link = 0; link <= links; ++link) {
      x.d = link < links ? static_cast<char*>(between.get()) + link * bytes : trial.arguments().d;
      launch(kernel, x, rig.stream());
      (through_a ? x.a : x.b) = x.d;
    }
  };
  for (Entrant& entrant : run.entrants()) {
    if (entrant.failed()) continue;
    const Prepared& kernel = entrant.kernels.front();
    Owned graph;
    judge(run, trial, entrant, kernel, links, [&] {
      rig.device().fill(between.get(), 0xff, links * bytes, rig.stream());
      graph = rig.device().capture(rig.stream(), [&] { chain(kernel); });
      rig.device().replay(graph.get(), rig.stream());
    });
  }
}

}  // namespace

TEST_CASE("hazards: every family is right on the sizes and values that broke other libraries" * needs_gpu()) {
  Cases cases;
  for (const ProblemLine& line : lines_of("hazards.txt")) {
    const Problem problem = nth(line.range, 0);
    if (!is_empty(problem)) cases.add(problem, best_of_each_family(problem), {line.alpha, line.beta});
  }
  cases.run();
}

TEST_CASE("types: each type and epilogue is right in every family that can be chosen for it" * needs_gpu()) {
  Cases cases;
  for (const ProblemLine& line : lines_of("types.txt")) {
    std::set<const Family*> seen;
    for (const int64_t k : {line.range.sizes[2].first, int64_t{12}}) {  // some families are only for a short k
      const Problem problem =
          with_sizes(line.range.pattern, {line.range.sizes[0].first, line.range.sizes[1].first, k, 1});
      std::vector<Plan> plans = best_of_each_family(problem);
      std::erase_if(plans, [&](const Plan& plan) { return !seen.insert(plan.family).second; });
      cases.add(problem, plans, {line.alpha, line.beta});
    }
  }
  cases.run();
}

TEST_CASE("forms: the three forms of every kind of plan give equal bits" * needs_gpu()) {
  Cases cases({forms.begin(), forms.end()});
  // Tiles are stored by other code when there is no C to read.
  for (const Call call : {Call{.alpha = 0.5}, Call{.alpha = 0.5, .beta = 2}}) {
    const std::set<std::string_view> names =
        add_every_trait(cases,
                        {"m=392 n=264 k=1096 type=bf16 op=NT", "m=197 n=75 k=333 batch=2 type=f16 op=TN",
                         "m=1096 n=520 k=2168 type=bf16", "m=200 n=520 k=16 type=f16 op=TN",
                         "m=196 n=520 k=200 batch=70 type=f16 op=NT", "m=200 n=136 k=1100 type=f32 op=TT",
                         "m=131 n=70 k=267 batch=3 type=f32", "m=200 n=72 k=1100 type=f32 op=NT precision=strict",
                         "m=131 n=70 k=99 precision=strict", "m=392 n=264 k=1096 precision=tf32"},
                        call);
    if (target().arch == "sm_90a") {
      CHECK(names == std::set<std::string_view>{"bf16x3", "direct", "fma", "portable", "tf32", "thin", "wgmma"});
    }
  }
  for (const char* file : {"hopper.txt", "complex.txt", "quantised.txt"}) {
    for (const ProblemLine& line : lines_of(file)) {
      if (target().arch == "sm_90a") cases.add(nth(line.range, 0), {parse_plan(line.plan)}, {line.alpha, line.beta});
    }
  }
  cases.run();
}

TEST_CASE("order: plans that add alike give equal bits, whatever their tiles" * needs_gpu()) {
  Cases cases;
  for (const char* type : {"bf16", "e4m3", "f32", "f32 precision=strict", "f64", "c32", "c64"}) {
    const Problem problem = parse_problem(fmt::format("m=2064 n=1552 k=1104 op=TN type={}", type));
    const std::vector<Candidate> all = candidates(problem, target());
    std::vector<Plan> plans;
    std::set<std::pair<int, int>> tiles;
    for (const auto& [plan, estimate] : all) {
      if (plans.size() < 8 && adds_alike(problem, plan, all.front().plan) &&
          tiles.emplace(plan.tile_m, plan.tile_n).second)
        plans.push_back(plan);
    }
    cases.add(problem, plans);
    if (target().arch == "sm_90a") CHECK(plans.size() > 1);
  }
  if (target().arch == "sm_90a") {  // these take instructions of different depths
    cases.add(parse_problem("m=1040 n=528 k=1104 type=f64"), {parse_plan("fma,tile=128x64x32,stages=4,waves=1x2x1"),
                                                              parse_plan("fma,tile=64x64x32,stages=4,waves=1x2x1")});
  }
  cases.run([](CaseRun& run) {
    const Operands operands(run.rig(), run.problem(), {.scratch_bytes = run.scratch_bytes()});
    Trial trial(run.rig(), operands, run.call(), normal_data);
    std::optional<uint64_t> first;
    for (Entrant& entrant : run.entrants()) {
      if (entrant.failed()) continue;
      const Prepared& kernel = entrant.kernels.front();
      const auto compute = [&] { launch(kernel, trial.arguments(), run.rig().stream()); };
      const uint64_t bits = judge(run, trial, entrant, kernel, 1, compute).checksum;
      if (bits != first.value_or(bits)) entrant.result.failure += "its bits are not those of the first plan";
      first = first.value_or(bits);
    }
  });
}

TEST_CASE("mma: each way of loading, multiplying and storing, which Hopper runs as an older card" * needs_gpu()) {
  if (target().architecture->generation < Generation::ampere) return;
  std::vector<Target> cards{target()};
  if (target().arch == "sm_90a")
    cards = {parse_target("a100/" + to_string(target())), parse_target("rtx4090/" + to_string(target()))};
  for (const Target& card : cards) {
    Cases cases({card, gpu().value().rig}, {Form::exact, Form::open});  // NOLINT(bugprone-unchecked-optional-access)
    for (const ProblemLine& line : lines_of("mma.txt"))
      cases.add(nth(line.range, 0), {parse_plan(line.plan)}, {line.alpha, line.beta});
    cases.run();
  }
}

TEST_CASE("chains: a GEMM sees all of the output of the one before it" * needs_gpu()) {
  Cases cases;
  add_every_trait(cases,
                  {"m=520 n=520 k=520 type=bf16", "m=259 n=259 k=259 type=f16", "m=56 n=56 k=56 type=f16",
                   "m=264 n=264 k=264 type=f32", "m=264 n=264 k=264 type=f32 precision=strict"},
                  {});
  cases.run([](CaseRun& run) {
    check_chain(run, true);
    check_chain(run, false);
  });
}

}  // namespace gemmjit::testing
