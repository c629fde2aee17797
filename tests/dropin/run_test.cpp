// `gemmjit run`, and through it the cases in client/.
#include "../command/shell.hpp"
#include "lt_cases.hpp"
#include "rig/rig.hpp"

namespace gemmjit::testing {
namespace {

// Checks that a client's cases ran, and passed. Returns what was printed.
std::string passes(const Shell& shell, const std::string& launcher, const std::string& suite,
                   const std::string& vendor = "amd") {
  const Result result = shell.run(fmt::format(
      "export GEMMJIT_COMPILER=$GEMMJIT_RUNTIME GEMMJIT_LOG=log GEMMJIT_MODE=; {} dropin_host '{}' '-ts={}'", launcher,
      built("libdropin_" + vendor + "_client.so").string(), suite));
  INFO(result.out);
  CHECK(result.status == 0);
  CHECK_FALSE(contains(result.out, " 0 passed"));
  return result.out;
}

bool has_nvidia_gpu() {
  const std::unique_ptr<Rig> rig = Rig::real();
  return rig && rig->device().target().vendor == Vendor::nvidia;
}

bool has_cublas() {
  if (has_nvidia_gpu() && fs::exists(built("libdropin_cuda_client.so"))) return true;
  MESSAGE("skipped: it needs an NVIDIA GPU and cuBLAS");
  return false;
}

const std::string run_on_gpu = "GEMMJIT_RUNTIME= GEMMJIT_COMPILER= gemmjit run ";

}  // namespace

TEST_CASE("rocBLAS and hipBLASLt are served in the simulator, when they are loaded late") {
  const std::string said = passes(Shell(), "gemmjit run --all --", "wait");
  CHECK(contains(said, "gemmjit: there is no memory for scratch"));
  CHECK(said.find("gemmjit:") == said.rfind("gemmjit:"));
}

TEST_CASE("hipBLASLt's epilogues are served in the simulator, or passed on with a reason") {
  CHECK(matches(passes(Shell(), "gemmjit run --all --report --", "hipblaslt"),
                "...served 6 of...a bias gradient of A or B...that the vendor leaves undefined..."));
}

TEST_CASE("cuBLASLt's epilogues are served on a simulated H100, or passed on with a reason" *
          doctest::test_suite("cuda")) {
  const std::unique_ptr<Rig> rig = Rig::simulated_h100();
  if (!rig) return;
  const std::string run = fmt::format("GEMMJIT_RUNTIME='{0}' GEMMJIT_COMPILER='{0}' gemmjit run", rig->library());
  CHECK(matches(passes(Shell(), run + " --report --", "cublaslt"), "...served 11 of...cuBLASLt's ReLU mask..."));
}

TEST_CASE("by default the drop-in gives the same bits on a cold cache and on a warm one") {
  const Shell shell;
  for (int run = 0; run < 2; ++run) passes(shell, "gemmjit run --all --", "bits");
}

TEST_CASE("in its other modes the drop-in waits for no compile, and says what it passed on") {
  const Shell shell;
  const std::string warning = passes(shell, "gemmjit run --all --mode cache_only --", "cache_only");
  CHECK(contains(warning, "gemmjit: served none of 1 GEMM calls that it saw\n"));
  CHECK(contains(warning, " 1  100.0%  passed on: not in the cache\n"));
  CHECK(contains(passes(shell, "gemmjit run --all --mode background --report --", "background"),
                 "passed on: still compiling"));
  CHECK(
      contains(passes(shell, "gemmjit run --all --mode background --report --", "cached"), "served 1 of 1 GEMM calls"));
  // A process reads the tuned plans once.
  for (const char* suite : {"tuned", "tuned_fused"}) passes(shell, "gemmjit run --", suite);
  CHECK(contains(read_file(shell / "log"), "m=24 n=10 k=40"));

  // One report for all of a program's processes.
  const std::string twice = R"(gemmjit run --all --report -- sh -c '"$@" && "$@"' sh)";
  CHECK(contains(passes(shell, twice, "cached"), "served 2 of 2 GEMM calls"));
  const std::string preloaded = "GEMMJIT_SERVE=all LD_PRELOAD='" + built("libgemmjit_dropin.so").string() + "'";
  CHECK_FALSE(contains(passes(shell, preloaded, "plain"), "gemmjit:"));
  CHECK(contains(passes(shell, "GEMMJIT_REPORT=1 " + preloaded, "plain"), "served 1 of 1 GEMM calls"));
}

TEST_CASE("without a compiler or a runtime, the vendor's library serves, with a warning") {
  for (const std::string variable : {"GEMMJIT_COMPILER", "GEMMJIT_RUNTIME"}) {
    const std::string said = passes(Shell(), variable + "=/nonexistent/lib.so gemmjit run --all --", "broken");
    CHECK(matches(said, "...gemmjit: the vendor's library serves, since .../nonexistent/lib.so..."));
  }
}

TEST_CASE("a program gets its arguments and signals, and the shell its status") {
  const Shell shell;
  check_run(shell, "gemmjit run -- printf '<%s>' '[a,b]' '' --json -- 'two words'", 0,
            "<[a,b]><><--json><--><two words>gemmjit: served nothing, and saw no GEMM...");
  check_run(shell, "gemmjit run -- sh -c 'exit 7'", 7, "");
  check_run(shell, "gemmjit run -- sh -c 'kill -TERM $$'; exit $?", 128 + SIGTERM, "...Terminated...");
  check_run(shell, "gemmjit run -- sh -c 'trap \"exit 9\" TERM; kill $$; for i in $(seq 600); do sleep 0.1; done'", 9,
            "");
  check_run(shell, "gemmjit run -- absent", 127, "gemmjit: cannot run absent: No such file or directory\n");
  check_run(shell, "gemmjit run", 2, "gemmjit: no program: ...");
  check_run(shell, "gemmjit run --mode later -- echo started", 2, "gemmjit: GEMMJIT_MODE is 'later'; ...cache_only\n");
}

TEST_CASE("the preloaded library brings no C++ runtime and no SQLite into a program") {
  const std::string mapped = Shell().run("gemmjit run -- cat /proc/self/maps").out;
  CHECK(contains(mapped, "libgemmjit_dropin.so"));
  for (const char* library : {"libstdc++", "libsqlite3", "libfmt"}) CHECK_FALSE(contains(mapped, library));
}

TEST_CASE("cuBLAS and cuBLASLt are served, with the results that they give themselves" * doctest::test_suite("gpu")) {
  if (!has_cublas()) return;
  const Shell shell;
  passes(shell, run_on_gpu + "--all --mode cache_only --", "calls", "cuda");
  passes(shell, run_on_gpu + "--all --mode wait --", "calls", "cuda");
}

// Each has a process of its own, so that a fault on the GPU hides none of the others.
TEST_CASE("each epilogue that is served gives what cuBLASLt gives" * doctest::test_suite("gpu")) {
  if (!has_cublas()) return;
  const Shell shell;
  for (size_t number = 0; number < cublas_lt_cases().size(); ++number) {
    CAPTURE(number);
    const std::string launcher = fmt::format("LT_CASE={} {}--all --mode wait --", number, run_on_gpu);
    if (contains(passes(shell, launcher, "epilogue", "cuda"), "not compared")) {
      MESSAGE("cuBLASLt refuses this case, so it was held only to the manual's formula");
    }
  }
}

TEST_CASE("the PyTorch examples are served, and so are its fp8 scales and GELU" * doctest::test_suite("pytorch")) {
  const Shell shell;
  if (!has_nvidia_gpu() || shell.run("python3 -c 'import torch; torch.ones(1).cuda()'").status != 0) {
    MESSAGE("skipped: it needs an NVIDIA GPU and PyTorch");
    return;
  }
  const std::string run = run_on_gpu + "--all --mode wait -- python3 -B '" GEMMJIT_SOURCE_DIR "/examples/pytorch'/";
  for (const char* example : {"bert_step.py", "llama_decode.py --layers 1"}) {
    check_run(shell, run + example, 0, "...gemmjit's share of the GEMM time: 100.0%...");
  }
  check_run(shell,
            run_on_gpu + "--report --mode wait -- python3 '" GEMMJIT_SOURCE_DIR "/tests/dropin/client/epilogues.py'", 0,
            "...served 2 of 2...");
}

}  // namespace gemmjit::testing
