// An equivalent kernel may serve in the place of a plan, so it must give the same bits.
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "rig/rig.hpp"
#include "src/api/translate.hpp"
#include "src/context.hpp"
#include "src/supply/substitutes.hpp"

namespace gemmjit::testing {
namespace {

// Returns whether the problem has an equivalent kernel.
bool check_equivalents(Rig& rig, const gemmjit_problem& given, size_t most) {
  Gemm gemm(rig.device(), given);
  gemm.use_fractions(3);
  const Problem problem = to_problem(gemm.problem, traits_of(gemm.problem, gemm.arguments));
  const KernelSpec own{problem, rig.device().target(), choose_plan(problem, rig.device().target())};
  std::vector<KernelSpec> alike;
  for (const Candidate& candidate : candidates(problem, own.target)) {
    if (candidate.plan != own.plan && adds_alike(own.problem, candidate.plan, own.plan)) {
      alike.push_back({problem, own.target, candidate.plan, Form::open_n});
    }
  }
  if (alike.empty()) return false;
  std::vector<KernelSpec> specs;
  for (size_t i = 0; i < alike.size(); i += (alike.size() + most - 1) / most) specs.push_back(alike[i]);
  const bool has_equivalent = !equivalents(own, specs, Form::open_n).empty();
  Context context(to_options(rig.filled({})));
  for (const KernelSpec& spec : specs) context.prepare(spec);

  for (const gemmjit_mode mode : {GEMMJIT_MODE_WAIT, GEMMJIT_MODE_CACHE_ONLY}) {
    const ContextHandle later = rig.context({.mode = mode});
    CHECK(gemm.run(later) == "");
    CHECK(counters_of(later).compiles == (has_equivalent || mode != GEMMJIT_MODE_WAIT ? 0 : 1));
  }
  const std::vector<float> served = gemm.result();
  specs.push_back(own);
  for (const KernelSpec& spec : specs) {
    INFO(to_string(spec.plan), " for ", to_string(own.plan));
    gemm.reset_d();
    launch(context.prepare(spec), {.a = gemm.arguments.a, .b = gemm.arguments.b, .d = gemm.arguments.d, .alpha = 1},
           nullptr);
    const bool same_bits = gemm.result() == served;
    CHECK(same_bits);
  }
  return has_equivalent;
}

}  // namespace

TEST_CASE("a kernel that takes a liberty serves no problem that does not give it") {
  const auto open_kernel = [](const std::string& more, const std::string& plan = "direct,tile=16x8x16") {
    return KernelSpec{parse_problem("m=64 n=64 k=512 " + more), parse_target("h100"), parse_plan(plan), Form::open};
  };
  for (const char* liberty : {"precision=tf32", "constant=a"}) {
    const std::array kernels{open_kernel(liberty)};
    CHECK(fallbacks(open_kernel(""), kernels).empty());
    CHECK(fallbacks(open_kernel(liberty), kernels).size() == 1);
  }
  const std::array kernels{open_kernel(""), open_kernel("", "direct,tile=16x8x16,split=2,incluster=1")};
  CHECK(fallbacks(open_kernel("units=20"), kernels).size() == 1);
  CHECK(fallbacks(open_kernel("units=132"), kernels).size() == 2);
}

ON_ANY_GPU("a stored equivalent kernel spares a compile, and gives the same bits") {
  const bool real = rig.library().empty();
  int checked = 0;
  for (const gemmjit_type type : {GEMMJIT_BF16, GEMMJIT_F32}) {
    for (const int64_t n : real ? std::vector<int64_t>{7, 100, 1500} : std::vector<int64_t>{264}) {
      const gemmjit_problem problem{
          .m = real ? 1280 + n / 4 * 8 : 520, .n = n, .k = real ? 2048 : 128, .a_type = type, .op_a = GEMMJIT_OP_T};
      if (check_equivalents(rig, problem, real ? 12 : 1)) ++checked;
    }
  }
  CHECK(checked > 0);
  CHECK(rig.warnings().empty());
}

}  // namespace gemmjit::testing
