// f32 may be computed on the tensor cores, from bf16 terms or in TF32. These are the claims that are made for each.
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "suite.hpp"
#include "tools/bench/peer_team.hpp"

namespace gemmjit::testing {
namespace {

using helper::Pattern;

Finding judge_once(CaseRun& run, Trial& trial, Entrant& entrant) {
  if (entrant.failed()) return {};
  const Prepared& kernel = entrant.kernels.front();
  return judge(run, trial, entrant, kernel, 1, [&] { launch(kernel, trial.arguments(), run.rig().stream()); });
}

constexpr Data wide_times_identity{"wide times identity", Pattern::wide_rows, Pattern::identity, true};

// The vendor computes in the problem's precision.
void compare_with_vendor(CaseRun& run, std::span<const Data> sets, double allowed_excess, double negligible_error) {
  PeerTeam peer(run.rig());
  Entrant& entrant = run.entrants().front();
  const Operands operands(run.rig(), run.problem(), {.scratch_bytes = run.scratch_bytes()});
  for (const Data& data : sets) {
    Trial trial(run.rig(), operands, {}, data);
    const double ours = judge_once(run, trial, entrant).error;
    if (!peer.present()) {
      entrant.result.detail = "  not compared: " + peer.name();
      continue;
    }
    const Routine sgemm = peer.default_routine(run.problem(), trial.arguments());
    const double theirs = trial.judge([&] { sgemm(trial.arguments()); }).error;
    entrant.result.detail += fmt::format("  {} {:.1e} ({:.2f})", data.name, ours, ours / theirs);
    if (ours < negligible_error || ours <= allowed_excess * theirs || entrant.failed()) continue;
    entrant.result.failure =
        fmt::format("{} data: the error is {:.2e}, and the vendor's {:.2e}", data.name, ours, theirs);
  }
}

}  // namespace

TEST_CASE("f32: the error is within 1.25 times SGEMM's, or under 2e-7" * needs_gpu()) {
  Cases cases;
  for (const char* line :
       {"m=1024 n=1024 k=64", "m=768 n=1280 k=768", "m=3072 n=4096 k=768 op=TN", "m=1031 n=1031 k=1031 op=NT",
        "m=128 n=128 k=64 batch=384 op=TN", "m=768 n=16 k=3072", "m=768 n=768 k=4096 op=NT", "m=16 n=16 k=65536",
        "m=768 n=1280 k=30522", "m=768 n=2048 k=3072", "m=256 n=256 k=65536 op=TN", "m=2048 n=2048 k=65536 op=TT",
        "m=6000 n=2 k=4000", "m=1 n=4000 k=30522"}) {
    const Problem problem = parse_problem(line);
    cases.add(problem, {choose_plan(problem, target())});
  }
  fmt::print("the error against f64 (and as a multiple of SGEMM's):\n");
  const auto compare = [](CaseRun& run) {
    compare_with_vendor(run, std::array{normal_data, positive_data, wide_data, huge_data}, 1.25, 2e-7);
  };
  for (const Row& row : cases.run(compare)) fmt::print("{:<44}{}\n", row.line, row.result.detail);
}

// On positive data the factors' rounding errors cancel. What is left is the truncation of the running sums, which
// hangs on how finely each side splits K.
TEST_CASE("tf32: the error is within 1.05 times that of the vendor's TF32, or under 3e-5" * needs_gpu()) {
  Cases cases;
  for (const std::string line :
       {"m=1024 n=1024 k=64", "m=768 n=1280 k=768", "m=3072 n=4096 k=768 op=TN", "m=1031 n=1031 k=1031 op=NT",
        "m=128 n=128 k=64 batch=384 op=TN", "m=768 n=16 k=3072", "m=768 n=768 k=4096 op=NT", "m=16 n=16 k=65536",
        "m=768 n=1280 k=30522", "m=768 n=2048 k=3072", "m=256 n=256 k=65536 op=TN", "m=2048 n=2048 k=16384 op=TT"}) {
    const Problem problem = parse_problem(line + " precision=tf32");
    cases.add(problem, {choose_plan(problem, target())});
  }
  fmt::print("the error against f64 (and as a multiple of the vendor's):\n");
  const auto compare = [](CaseRun& run) {
    compare_with_vendor(run, std::array{normal_data, wide_data, huge_data, wide_times_identity, positive_data}, 1.05,
                        3e-5);
  };
  for (const Row& row : cases.run(compare)) fmt::print("{:<60}{}\n", row.line, row.result.detail);
}

TEST_CASE("tf32: TMA and the threads round alike" * needs_gpu()) {
  if (target().arch != "sm_90a") return;
  Cases cases;
  std::vector<Plan> plans;
  for (const std::string knob : {"", ",copy=1", ",pack=1"})
    plans.push_back(parse_plan("tf32,tile=128x128x32,stages=4,waves=2x1x1" + knob));
  cases.add(parse_problem("m=1024 n=1024 k=1024 precision=tf32"), plans);
  cases.run([](CaseRun& run) {
    const Operands operands(run.rig(), run.problem(), {.scratch_bytes = run.scratch_bytes()});
    for (const Data& data : {wide_times_identity, normal_data}) {
      Trial trial(run.rig(), operands, {}, data);
      std::set<uint64_t> checksums;
      for (Entrant& entrant : run.entrants()) {
        checksums.insert(judge_once(run, trial, entrant).checksum);
        if (checksums.size() > 1 && !entrant.failed()) entrant.result.failure = "the bits differ from the first plan's";
      }
    }
  });
}

TEST_CASE("f32: A times the identity is A, and infinities, NaNs and extremes come out as IEEE has them" * needs_gpu()) {
  Cases cases;
  for (const char* line :
       {"m=264 n=264 k=264", "m=131 n=131 k=131 op=TT", "m=4096 n=1 k=1", "m=40 n=24 k=2500 op=TN"}) {
    const Problem problem = parse_problem(line);
    cases.add(problem, best_of_each_family(problem));
  }
  // Large enough for wide tiles, whose C comes through the pipeline.
  const Problem large = parse_problem("m=2056 n=2056 k=2056");
  cases.add(large, {choose_plan(large, target())}, {.beta = 2});
  cases.run([](CaseRun& run) {
    static constexpr std::array<Data, 11> data{{
        wide_times_identity,
        {"identity times wide", Pattern::identity, Pattern::wide_columns, true},
        {"largest times identity", Pattern::largest, Pattern::identity, true},
        {"identity times largest", Pattern::identity, Pattern::largest, true},
        {"smallest times identity", Pattern::smallest, Pattern::identity, true},
        {"identity times smallest", Pattern::identity, Pattern::smallest, true},
        {"not finite times identity", Pattern::not_finite, Pattern::identity, true},
        {"identity times not finite", Pattern::identity, Pattern::not_finite, true},
        {"not finite times positive", Pattern::not_finite, Pattern::positive},
        {"positive times not finite", Pattern::positive, Pattern::not_finite},
        {"not finite", Pattern::not_finite, Pattern::not_finite},
    }};
    check(run, data);
  });
}

TEST_CASE("f32: a split K gives the same bits in 100 runs" * needs_gpu()) {
  Cases cases;
  const Problem problem = parse_problem("m=16 n=16 k=65536");
  cases.add(problem, best_of_each_family(problem));
  cases.run([](CaseRun& run) {
    const Operands operands(run.rig(), run.problem(), {.scratch_bytes = run.scratch_bytes()});
    Trial trial(run.rig(), operands, {}, normal_data);
    for (Entrant& entrant : run.entrants()) {
      std::set<uint64_t> checksums;
      for (int turn = 0; turn < 100; ++turn) checksums.insert(judge_once(run, trial, entrant).checksum);
      if (checksums.size() > 1 && !entrant.failed()) entrant.result.failure = "the bits differ from run to run";
    }
  });
}

}  // namespace gemmjit::testing
