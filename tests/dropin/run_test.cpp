// `gemmjit run`, and through it the cases in client/.
#include <csignal>

#include "rig/rig.hpp"

namespace gemmjit::testing {
namespace {

struct Ended {
  int status;  // the shell's
  std::string text;
};

class Shell {
 public:
  // In a folder of its own, with an empty cache and the built programs on the path.
  [[nodiscard]] Ended operator()(const std::string& command) const {
    const std::string script = "cd '" + folder_ / "" +
                               "'; export GEMMJIT_CACHE=cache.db GEMMJIT_LOG=log; unset GEMMJIT_MODE; " + variables_ +
                               "PATH='" + built("").string() + "':$PATH; (" + command + ") > output 2>&1";
    const int status = std::system(script.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(folder_ / "output")};
  }

  void simulate() {
    const std::string library = "='" + simulator::library_path() + "' ";
    variables_ = "export GEMMJIT_RUNTIME" + library + "GEMMJIT_COMPILER" + library + "; ";
  }

  // Checks that some cases ran, and passed. Returns what was printed.
  std::string passes(const std::string& launcher, const std::string& vendor, const std::string& suite = "*") const {
    const Ended ended = (*this)(launcher + " dropin_host '" + built("libdropin_" + vendor + "_client.so").string() +
                                "' '-ts=" + suite + "'");
    INFO(ended.text);
    CHECK(ended.status == 0);
    CHECK_FALSE(contains(ended.text, " 0 passed"));
    return ended.text;
  }

 private:
  TempFolder folder_;
  std::string variables_;
};

}  // namespace

TEST_CASE("rocBLAS and hipBLASLt are served in the simulator, when they are loaded late") {
  Shell shell;
  shell.simulate();
  CHECK_FALSE(contains(shell.passes("gemmjit run --all --mode wait --", "amd", "wait"), "gemmjit:"));
}

TEST_CASE("the drop-in waits for no compile, and says what it passed on") {
  Shell shell;
  shell.simulate();
  const std::string warning = shell.passes("gemmjit run --all --mode cache_only --", "amd", "cache_only");
  CHECK(contains(warning, "gemmjit: served none of 1 GEMM calls\n"));
  CHECK(contains(warning, " 1  100.0%  passed on: not in the cache\n"));
  CHECK(contains(shell.passes("gemmjit run --all --report --", "amd", "background"), "passed on: still compiling"));
  CHECK(contains(shell.passes("gemmjit run --all --report --", "amd", "cached"), "served 1 of 1 GEMM calls"));
  shell.passes("gemmjit run --", "amd", "tuned");
  CHECK(contains(shell("cat log").text, "m=24 n=10 k=40"));

  // One report for all of a program's processes.
  const std::string twice = R"(gemmjit run --all --report -- sh -c '"$@" && "$@"' sh)";
  CHECK(contains(shell.passes(twice, "amd", "cached"), "served 2 of 2 GEMM calls"));
  const std::string preloaded = "GEMMJIT_SERVE=all LD_PRELOAD='" + built("libgemmjit_dropin.so").string() + "'";
  CHECK_FALSE(contains(shell.passes(preloaded, "amd", "plain"), "gemmjit:"));
  CHECK(contains(shell.passes("GEMMJIT_REPORT=1 " + preloaded, "amd", "plain"), "served 1 of 1 GEMM calls"));
}

TEST_CASE("without a compiler or a runtime, the vendor's library serves, with a warning") {
  Shell shell;
  shell.simulate();
  for (const std::string variable : {"GEMMJIT_COMPILER", "GEMMJIT_RUNTIME"}) {
    const std::string said = shell.passes(variable + "=/nonexistent/lib.so gemmjit run --all --", "amd", "broken");
    CHECK(contains(said, "gemmjit: the vendor's library serves, since"));
    CHECK(contains(said, "/nonexistent/lib.so"));
  }
}

TEST_CASE("a program gets its arguments and signals, and the shell its status") {
  const Shell shell;
  const Ended echoed = shell("gemmjit run -- printf '<%s>' '[a,b]' '' --json -- 'two words'");
  CHECK(echoed.status == 0);
  CHECK(echoed.text.starts_with("<[a,b]><><--json><--><two words>gemmjit: served nothing, and saw no GEMM"));
  CHECK(shell("gemmjit run -- sh -c 'exit 7'").status == 7);
  CHECK(shell("gemmjit run -- sh -c 'kill -TERM $$'").status == 128 + SIGTERM);
  CHECK(shell("gemmjit run -- sh -c 'trap \"exit 9\" TERM; kill -TERM $PPID; for i in $(seq 600); do sleep 0.1; done'")
            .status == 9);

  const Ended missing = shell("gemmjit run -- no-such-program");
  CHECK(missing.status == 127);
  CHECK(missing.text == "gemmjit: cannot run no-such-program: No such file or directory\n");
  CHECK(shell("gemmjit run").status == 2);
  const Ended refused = shell("gemmjit run --mode later -- echo started");
  CHECK(refused.status == 2);
  CHECK_FALSE(contains(refused.text, "started"));
}

TEST_CASE("the preloaded library brings no C++ runtime and no SQLite into a program") {
  const std::string mapped = Shell()("gemmjit run -- cat /proc/self/maps").text;
  CHECK(contains(mapped, "libgemmjit_dropin.so"));
  for (const char* library : {"libstdc++", "libsqlite3", "libfmt"}) CHECK_FALSE(contains(mapped, library));
}

TEST_CASE("cuBLAS and cuBLASLt are served, with the results that they give themselves" * doctest::test_suite("gpu")) {
  const std::unique_ptr<Rig> rig = Rig::real();
  if (!rig) return;
  if (rig->device().target().vendor != Vendor::nvidia || !fs::exists(built("libdropin_cuda_client.so"))) {
    MESSAGE("skipped: it needs an NVIDIA GPU and cuBLAS");
    return;
  }
  const Shell shell;
  shell.passes("gemmjit run --all --mode cache_only --", "cuda");
  shell.passes("gemmjit run --all --mode wait --", "cuda");
}

}  // namespace gemmjit::testing
