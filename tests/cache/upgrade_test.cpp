// fixtures/version1.db was written in format 1, and is never written again: every release must pass this test with it.
// It holds three gfx90a kernels from hipRTC, a problem, a range and a tuned plan, whose times are made up.
#include "cache/repair.hpp"
#include "command.hpp"
#include "supply.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;

namespace {

constexpr const char* tuned_problem = "m=96 n=80 k=512 type=f16 op=TN";
constexpr const char* tuned_plan = "portable,tile=32x64x32,split=2,group=4";
constexpr const char* range = "m=64 n=1..20 k=64 type=f32";

std::string copy_of_fixture(const TempFolder& folder) {
  std::string path = folder / "old.db";
  fs::copy_file(built("version1.db"), path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  return path;
}

bool uses_tuned_plan(User& user) {
  return user.supply.plan(parse_problem(tuned_problem), parse_target("gfx90a@104")) == parse_plan(tuned_plan);
}

}  // namespace

TEST_CASE("a version-1 cache opens whole") {
  const TempFolder folder;
  const std::string path = copy_of_fixture(folder);
  const cache::Verdict verdict = cache::verify(path);
  CHECK(verdict.faults.empty());
  CHECK(verdict.kernels == 3);
  CHECK(verdict.tuned_plans == 1);
  CHECK(contains(run(path, {"cache", "list", "--json"}).out, tuned_plan));
  CHECK(run(path, {"cache", "show", keys_in(path)[0], "--json"}).number("registers") > 0);
  CHECK(cache::Store(path, cache::Access::read).database().number("SELECT us FROM tuned_plans") == 12);
}

TEST_CASE("a version-1 cache gives its tuned plan, as the user's own and as a shipped one") {
  const TempFolder folder;
  User stranger({.cache = "off"});
  CHECK_FALSE(uses_tuned_plan(stranger));
  const std::string path = copy_of_fixture(folder);
  User customer({.cache = "off", .system_caches = {path}});
  CHECK(uses_tuned_plan(customer));
  User owner({.cache = path});
  CHECK(uses_tuned_plan(owner));
  CHECK(owner.get(5));
  CHECK_FALSE(owner.get(5));
  CHECK(owner.warnings.empty());
}

TEST_CASE("warm rebuilds the problems of a version-1 cache, with its tuned plan") {
  const TempFolder folder;
  const std::string old = copy_of_fixture(folder);
  std::string path = folder / "new.db";
  SUBCASE("into a new cache") {}
  SUBCASE("in place") { path = old; }
  const Result rebuilt = run(path, {"warm", old, "--json"});
  CHECK(rebuilt.status == 0);
  CHECK(rebuilt.number("problems") == 21);
  CHECK(run(path, {"warm", "--check", "--target", "gfx90a@104", "-e", tuned_problem, "-e", range}).status == 0);
  CHECK(contains(run(path, {"cache", "list", "--json", "-m", "96", "--sort", "created", "--limit", "1"}).out,
                 to_string(parse_plan(tuned_plan))));
}
