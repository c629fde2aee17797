// Seeded random problems and plans for every family that serves an NVIDIA card. `--rand-seed=N` draws others, and
// `-sc=NAME` takes one family.
#include <set>

#include "random_problems.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

// Kernels for each of an H100's families.
template <int WGMMA, int TF32, int OTHER>
int on_hopper(std::string_view family) {
  return family == "wgmma" ? WGMMA : family == "tf32" ? TF32 : family == "portable" ? 1 : OTHER;
}

}  // namespace

TEST_CASE("random problems: h100") { check_families("h100", on_hopper<22, 2, 6>); }

TEST_CASE("random problems: a100") {
  check_families("a100", [](std::string_view /*family*/) { return 1; });
}

TEST_CASE("random problems: rtx4090") {
  check_families("rtx4090", [](std::string_view family) { return family == "mma" ? 2 : family == "portable" ? 1 : 0; });
}

TEST_CASE("random epilogues: h100") { check_families("h100", on_hopper<12, 1, 4>, Feature::epilogue); }

TEST_CASE("random epilogues: a100") {
  check_families(
      "a100", [](std::string_view family) { return family == "portable" || family == "mma" ? 1 : 0; },
      Feature::epilogue);
}

TEST_CASE("random groups: h100") { check_families("h100", on_hopper<7, 1, 2>, Feature::groups); }

TEST_CASE("random quantised operands: h100") { check_families("h100", on_hopper<8, 0, 2>, Feature::quantised); }

TEST_CASE("random groups and quantised operands: a100") {
  const auto count = [](std::string_view family) { return family == "mma" ? 2 : 0; };
  SUBCASE("groups") { check_families("a100", count, Feature::groups); }
  SUBCASE("quantised") { check_families("a100", count, Feature::quantised); }
}

TEST_CASE("whatever family the planner lists for an H100 gets random kernels") {
  const Target target = parse_target("h100");
  Dice dice("families");
  for (const char* line :
       {"m=512 n=512 k=16 type=bf16", "m=512 n=512 k=512 type=f32 precision=tf32", "m=512 n=512 k=512 type=f64"}) {
    std::set<const Family*> listed;
    for (const Candidate& candidate : candidates(parse_problem(line), target)) listed.insert(candidate.plan.family);
    for (const Family* family : listed)
      CHECK_MESSAGE(varied_kernels(dice, *family, target, 1).size() == 1, family->name);
  }
}
