// The families' kernels, as the real compilers build them for every architecture that we know a card of.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "../compile/real_compilers.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "tools/audit/audit.hpp"
#include "tools/bench/hold.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

// Among them they reach every family. Each kernel takes the next that suits it, so all are met on some architecture.
constexpr std::array problems{
    "m=4096 n=4096 k=4096 type=bf16 op=TN", "m=1280 n=8 k=5120 type=bf16 op=TN",
    "m=2048 n=2048 k=8192 type=f32 op=NN",  "m=3072 n=512 k=768 type=f16 op=NT bias=f16 activation=gelu",
    "m=64 n=16 k=16384 type=f16 op=TN",     "m=1024 n=1024 k=1024 type=f64 op=TN",
    "m=4096 n=2048 k=2 type=f32 op=NT",     "m=2048 n=2048 k=2048 type=e4m3 op=TN scale_a=scalar scale_b=scalar",
    "m=33 n=9 k=777 type=f32 op=TN",        "m=1031 n=515 k=1027 type=f16 op=NN",
    "m=2048 n=2048 k=2048 type=i8 op=TN",   "m=1024 n=2048 k=512 type=f32 op=TT precision=strict",
    "m=768 n=99 k=3 type=bf16 op=NN",
};

struct Choice {
  Problem problem;
  Plan plan;
  bool is_planners = false;
};

// The problems for which the planner chooses the family. If there are none, the family's best plans for any.
std::vector<Choice> choices_for(const Family* family, const Target& target) {
  std::vector<Choice> choices;
  for (const char* line : problems) {
    Problem problem = parse_problem(line);
    if (family->name == "tf32" && problem.a.type == Type::f32) problem.precision = Precision::tf32;
    const std::vector<Candidate> all = candidates(problem, target);
    const auto best = std::ranges::find(all, family, [](const Candidate& one) { return one.plan.family; });
    if (best != all.end()) choices.push_back({problem, best->plan, best == all.begin()});
  }
  if (std::ranges::any_of(choices, &Choice::is_planners)) {
    std::erase_if(choices, [](const Choice& choice) { return !choice.is_planners; });
  }
  return choices;
}

void check_audit(Compiler& compiler, const Target& target, const Choice& choice, Form form) {
  INFO(fmt::format("{}, {} form: {} plan={}", to_string(target), name_of(form), to_string(choice.problem),
                   to_string(choice.plan)));
  const Audit found =
      audit(compiler, render(choice.problem, target, choice.plan, form), schedule(choice.problem, target, choice.plan));
  CHECK(fmt::to_string(fmt::join(found.faults, "; ")) == "");
  if (choice.is_planners) CHECK(fmt::to_string(fmt::join(found.spills, "; ")) == "");
}

// Each family that serves the architectures, in each form or in one after another. Returns the families.
std::set<const Family*> check_families(Vendor vendor, int release, const std::set<std::string_view>& archs,
                                       size_t forms_each) {
  const std::string library = real_compiler(vendor, release);
  Compiler compiler({.library = library});
  std::set<const Family*> met;
  for (const Family* family : families()) {
    size_t turn = 0;
    for (const std::string_view arch : archs) {
      const Target target = parse_target(arch);
      const std::vector<Choice> choices = choices_for(family, target);
      if (!choices.empty()) met.insert(family);
      for (size_t i = 0; i < forms_each && !choices.empty() && !library.empty(); ++i, ++turn) {
        check_audit(compiler, target, choices[turn % choices.size()],
                    forms.at((forms_each == 1 ? met.size() + turn : i) % forms.size()));
      }
    }
  }
  return met;
}

std::set<std::string_view> archs_of(std::string_view prefix) {
  std::set<std::string_view> archs;
  for (const Card& card : cards) {
    if (card.arch.starts_with(prefix)) archs.insert(card.arch);
  }
  return archs;
}

}  // namespace

TEST_CASE("each family compiles in each form for each architecture that it serves, and passes the audit") {
  std::set<std::string_view> known_to_rocm6 = archs_of("gfx");
  known_to_rocm6.erase("gfx950");
  std::set<const Family*> met = check_families(Vendor::amd, 6, known_to_rocm6, forms.size());
  met.merge(check_families(Vendor::amd, 7, {"gfx950"}, forms.size()));
  met.merge(check_families(Vendor::nvidia, 13, archs_of("sm_"), forms.size()));
  CHECK_MESSAGE(met.size() == families().size(), "a family takes none of this test's problems");
}

TEST_CASE("so does a kernel of each family with the other release of its compiler") {
  CHECK(check_families(Vendor::amd, 7, {"gfx90a", "gfx942", "gfx1100", "gfx1201"}, 1).size() >= 4);
  CHECK(check_families(Vendor::nvidia, 12, {"sm_90a"}, 1).size() >= 6);
}

TEST_CASE("so does each of Hopper's ways of loading, multiplying and storing, with no spills") {
  const std::string library = real_compiler(Vendor::nvidia, 13);
  if (library.empty()) return;
  Compiler compiler({.library = library});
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
           "m=4096 n=4 k=4096 type=bf16 op=TN a_format=nvfp4 plan=direct,tile=32x8x128,stages=2,waves=1x1x8",
           "m=768 n=99 k=2 type=bf16 plan=thin,tile=256x4x2,waves=32x4x1",
           "m=4096 n=4096 k=4096 type=c32 op=CN plan=bf16x3,tile=128x96x16,stages=4,waves=2x1x1",
           "m=1000 n=1000 k=1000 type=c64 op=NC plan=fma,tile=64x128x8,stages=8,waves=1x2x1",
           "m=2048 n=65536 k=768 type=bf16 op=TN groups=128 plan=wgmma,tile=128x192x64,stages=5,pingpong=1,grain=32",
       }) {
    const ProblemLine line = parse_line(text);
    const Choice choice{nth(line.range, 0), parse_plan(line.plan), true};
    REQUIRE(refusal(choice.problem, parse_target("h100"), choice.plan).empty());
    check_audit(compiler, parse_target("h100"), choice, forms.at(count++ % forms.size()));
  }
}

TEST_CASE("so do the kernels that the planner chooses for fused problems, with no spills") {
  constexpr std::array lines{
      "m=6144 n=4096 k=1024 type=bf16 op=TN gate=halves epilogue='d = silu(gate) * up'",
      "m=6144 n=4 k=1024 type=f16 op=TN gate=interleaved bias=f16 epilogue='d = gelu(gate) * clamp(up, -7, 7)'",
      "m=3072 n=8192 k=768 type=bf16 op=TN bias=bf16 epilogue='h = x; d = gelu_erf(x)' outputs=h:matrix:bf16",
      "m=3072 n=512 k=768 type=bf16 epilogue='d = x * gelu_erf_slope(h); db = sum(d)' inputs=h:matrix:bf16 "
      "outputs=db:row:f32",
      "m=4096 n=512 k=4096 type=e4m3 op=TN d_type=e4m3 epilogue='d = x * s; top = amax(x)' inputs=s:scalar:f32 "
      "outputs=top:scalar:f32",
      "m=99 n=77 k=999 type=f64 epilogue='d = log(r) + erf(x) / rsqrt(g) - tanh(exp(sqrt(x))); s = sum(gelu_erf(d))' "
      "inputs=r:matrix:e5m2,g:column:f32 outputs=s:column:f64"};
  for (const auto& [card, release] : {std::pair{"h100", 13}, {"gfx942", 7}}) {
    const Target target = parse_target(card);
    const std::string library = real_compiler(target.vendor, release);
    if (library.empty()) continue;
    Compiler compiler({.library = library});
    for (const char* line : lines) {
      const Problem problem = parse_problem(line);
      check_audit(compiler, target, {problem, choose_plan(problem, target), true}, Form::exact);
    }
  }
}

TEST_CASE("so do those that it chooses for groups, quantised operands and complex types, with no spills") {
  constexpr std::array lines{
      "m=1536 n=65536 k=2048 type=bf16 op=TN groups=128 gather=1 gather_from=8192 gate=halves epilogue='silu(gate) * "
      "up'",
      "m=2048 n=8 k=768 type=bf16 op=TN groups=128",
      "m=1536 n=2048 k=65536 type=bf16 op=NT groups=128 ragged=k",
      "m=64 n=64 k=64 type=f32 op=NN batch=500 pointers=1",
      "m=7168 n=4096 k=2048 type=e4m3 op=TN scale_a=128x128 scale_b=1x128",
      "m=4096 n=16 k=14336 type=f16 op=TN a_format=gptq",
      "m=5760 n=64 k=2880 type=bf16 op=TN groups=32 a_format=mxfp4",
      "m=2048 n=2048 k=1024 type=c32 op=NC"};
  for (const auto& [card, release] : {std::pair{"h100", 13}, {"a100", 13}, {"gfx942", 7}}) {
    const Target target = parse_target(card);
    const std::string library = real_compiler(target.vendor, release);
    if (library.empty()) continue;
    Compiler compiler({.library = library});
    size_t count = 0;
    for (const char* line : lines) {
      const Problem problem = parse_problem(line);
      check_audit(compiler, target, {problem, choose_plan(problem, target), true}, forms.at(count++ % 2));
    }
  }
}

TEST_CASE("the kernels of check and bench compile for both vendors") {
  for (const auto& [card, release] : {std::pair{"h100", 13}, {"gfx942", 6}}) {
    const Target target = parse_target(card);
    const std::string library = real_compiler(target.vendor, release);
    if (library.empty()) continue;
    Compiler compiler({.library = library});
    CHECK_NOTHROW(compiler.compile(helper_source(target)));
    CHECK_NOTHROW(compiler.compile(hold_source(target)));
  }
}
