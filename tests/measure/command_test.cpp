// check, bench and tune as a user runs them, with the simulator for a GPU.
#include "../cache/command.hpp"

#include "jit/problem_text.hpp"
#include "src/supply/kernel_supply.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit::testing {
namespace {

constexpr const char* first = "m=40 n=24 k=32 type=f16 op=TN";
constexpr const char* second = "m=24 n=16 k=32 type=f16 op=TN";

// One cache for all, so that a kernel is compiled once.
const std::string& shared_cache() {
  static const TempFolder folder;
  static const std::string path = folder / "cache.db";
  return path;
}

Result on_gpu(const Words& words, const std::string& cache = shared_cache()) {
  const ScopedVariable runtime("GEMMJIT_RUNTIME", simulator::library_path().c_str());
  const ScopedVariable gpus("GEMMJIT_SIMULATED_GPUS", "gfx90a@104");
  return run(cache, words);
}

}  // namespace

TEST_CASE("check falls back on the simulator and says so, and a refused plan fails alone") {
  const Result result = run(shared_cache(), {"check", "--json", "--target", "gfx90a", "-e", first, "-e",
                                             std::string(second) + " plan=wgmma,tile=64x64x64", "-e", "m=0 n=1 k=1"});
  CHECK(result.status == 1);
  CHECK(contains(result.err, "2 of 3 passed on gfx90a"));
  CHECK(contains(result.err, "in the simulator"));
  CHECK(contains(result.out, R"("failure":null,"compared":960)"));
  CHECK(contains(result.out, "the plan is refused: this family needs sm_90a"));
}

TEST_CASE("bench prints its figures, and the same verdict and plot come from the saved ones") {
  const TempFolder folder;
  const Result live = on_gpu({"bench", "--json", "-e", first, "-e", "m=0 n=1 k=1", "--plot", folder / "live.svg"});
  REQUIRE_MESSAGE(live.status == 0, live.err);
  for (const char* key : {"ok", "error", "us", "vendor_us", "floor_us", "plan", "predicted_us"}) {
    CHECK(contains(live.out, '"' + std::string(key) + "\":"));
  }
  write_file(folder / "saved.json", live.out);
  const Result saved = run("off", {"bench", "--saved", folder / "saved.json", "--plot", folder / "saved.svg"});
  CHECK(saved.status == 0);
  CHECK(contains(saved.out, "1 timed\n"));
  CHECK(contains(live.err, saved.out));
  CHECK(read_file(folder / "saved.svg") == read_file(folder / "live.svg"));

  write_file(folder / "other.json",
             R"([{"problem":"m=1 n=1 k=1","file":"a","us":2.0,"vendor_us":3e0,"floor_us":null}])");
  CHECK(contains(run("off", {"bench", "--saved", folder / "other.json"}).out, "1.500 geometric mean of 1"));
  for (const char* bad : {"", "{}", "[{\"m\":1}]", "[{"}) {
    write_file(folder / "bad.json", bad);
    const Result refused = run("off", {"bench", "--saved", folder / "bad.json"});
    CHECK(refused.status == 2);
    CHECK(contains(refused.err, "bad.json is not the output of bench --json"));
  }
}

TEST_CASE("report writes its checks and timings to a new file, with no path in it") {
  const TempFolder folder;
  write_file(folder / "of jane.txt", first);
  const Words report{"report", folder / "of jane.txt", "--candidates", "2", "-o", folder / "report.json"};
  const Result result = on_gpu(report);
  REQUIRE_MESSAGE(result.status == 0, result.out, result.err);
  const std::string text = read_file(folder / "report.json");
  for (const char* part : {R"("gpu":"simulated gfx90a")", R"("checks":[)", "portable", R"("rank":1)", "predicted_us"})
    CHECK(contains(text, part));
  CHECK(!contains(text, "/"));
  CHECK(!contains(text, "jane"));
  CHECK(contains(run("off", {"bench", "--saved", folder / "report.json"}).out, "1 timed\n"));

  const Result again = on_gpu(report);
  CHECK(again.status == 2);
  CHECK(contains(again.err, "File exists"));
  CHECK(read_file(folder / "report.json") == text);

  // With no g++ the simulator compiles nothing. A failure is recorded too.
  const ScopedVariable path("PATH", (folder / "jane doe").c_str());
  CHECK(on_gpu({"report", "-e", first, "-o", folder / "failed.json"}, "off").status == 1);
  CHECK(contains(read_file(folder / "failed.json"), R"("ok":false)"));
  CHECK(!contains(read_file(folder / "failed.json"), "jane"));
}

TEST_CASE("check and bench take a routing, and the simulator samples the tiles of large groups") {
  const std::string large = "m=512 n=600 k=256 type=f16 op=TN groups=8 gather=1 gather_from=150";
  const Result checked = on_gpu({"check", "-e", large + " routing=even", "-e", large + " routing=broken"});
  CHECK_MESSAGE(contains(checked.err + checked.out, "2 of 2 passed"), checked.out);
  CHECK(contains(checked.out, "routing=broken"));

  // The last tile has few columns, so its sample reaches back into the one before.
  const Result narrow = on_gpu({"check", "-e", "m=16 n=100 k=32768 type=bf16 op=TN groups=2 routing=even"});
  CHECK_MESSAGE(narrow.status == 0, narrow.out);

  const Result timed = on_gpu({"bench", "--json", "-e", std::string(first) + " groups=9 routing=sparse"});
  CHECK_MESSAGE(timed.status == 0, timed.out, timed.err);
  CHECK(contains(timed.out, R"("routing":"sparse")"));
}

TEST_CASE("bench also times with a kernel between calls, if it is asked to") {
  CHECK(contains(on_gpu({"bench", "--json", "-e", first}).out, R"("between_us":null)"));
  const Result timed = on_gpu({"bench", "--json", "--between", "-e", first});
  CHECK_MESSAGE(timed.status == 0, timed.err);
  CHECK((contains(timed.out, R"("between_us":)") && !contains(timed.out, R"("between_us":null)")));

  const TempFolder folder;
  write_file(folder / "saved.json",
             R"([{"problem":"m=1 n=1 k=1","us":2,"vendor_us":3,"between_us":4,"vendor_between_us":5}])");
  CHECK(contains(run("off", {"bench", "--saved", folder / "saved.json"}).out,
                 "1.250 geometric mean of 1 with a kernel between"));
}

TEST_CASE("bench cannot hold the whole GPU") {
  const Result result = on_gpu({"bench", "--hold", "1000", "-e", first});
  CHECK(result.status == 2);
  CHECK(contains(result.err, "--hold takes 0 to "));
}

TEST_CASE("bench sweeps a range with open kernels") {
  const Result result = on_gpu({"bench", "--sweep", "--explain", "-e", "m=40 n=9..12 k=32 type=f16 op=TN"});
  CHECK_MESSAGE(result.status == 0, result.out, result.err);
  CHECK(contains(result.out, "4 problems, 1 kernels"));
}

TEST_CASE("tune keeps to its shard and budget, resumes, and later processes find its winners") {
  const TempFolder folder;
  const std::string cache = folder / "cache.db";
  const Words tune{"tune", "--candidates", "2", "-e", first, "-e", second};
  const auto winner = [&](const char* line) {
    return KernelSupply({.cache = cache}).tuned(parse_problem(line), parse_target("gfx90a@104"));
  };

  CHECK(contains(on_gpu(tune + Words{"--budget", "1e-9"}, cache).out, "1 left when the budget ran out"));
  CHECK(winner(first));
  CHECK(!winner(second));
  CHECK(contains(on_gpu(tune + Words{"--shard", "0/2"}, cache).out, "0 tuned, 1 tuned before"));
  const Result resumed = on_gpu(tune, cache);
  CHECK(resumed.status == 0);
  CHECK(contains(resumed.out, "1 tuned, 1 tuned before"));

  const Tuned stored = winner(second).value_or(Tuned{});
  REQUIRE(stored.us > 0);
  CHECK(stored.us <= stored.planner_us);
  CHECK(contains(on_gpu({"check", "-e", second}, cache).out, to_string(stored.plan) + "\n"));
}

}  // namespace gemmjit::testing
