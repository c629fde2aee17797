// Audits the kernel that each problem of a workload gets on an AMD target, and those that its file asks for.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "tools/amd_audit/audit.hpp"
#include "tools/workload/reader.hpp"

using namespace gemmjit;

namespace {

void print(const amd::Audit& audit, const Problem& problem, const Target& target, const Plan& plan) {
  const Launch launch = schedule(problem, target, plan).launches.front();
  fmt::print("{:<4}  {} plan={}\n", audit.faults.empty() ? "ok" : "FAIL", to_string(problem), to_string(plan));
  fmt::print("      {} x {} threads, {} registers, {} bytes of LDS; {}loop:", launch.grid[0], launch.threads,
             audit.resources.registers, audit.resources.shared_bytes, audit.compute_bound ? "compute-bound " : "");
  for (const auto& [mnemonic, count] : amd::only(audit.loop, {"v_mfma_", "v_wmma_", "global_load"})) {
    fmt::print(" {} {},", count, mnemonic);
  }
  fmt::print(" {} bank conflicts\n", audit.lds.loop_conflicts);
  for (const std::string& fault : audit.faults) fmt::print("      {}\n", fault);
  std::fflush(stdout);
}

int audit_files(const Target& target, Form form, std::span<char*> files) {
  Reader reader({.target = target, .report = [](const std::string& note) { fmt::print(stderr, "{}\n", note); }});
  for (const char* file : files) reader.read_file(file);
  const Workload workload = reader.finish();

  KernelSupply supply(SupplyOptions::from_environment());
  Rig rig({.context = Options::from_environment(), .simulate = target});
  amd::Auditor auditor(supply, rig);
  int kernels = 0;
  int passed = 0;
  for (const Job& job : workload.jobs) {
    if (is_empty(job.problem)) continue;
    std::vector<Plan> plans = requested_plans(job, target);
    const Plan own = job.plan ? *job.plan : supply.plan(job.problem, target);
    if (std::ranges::count(plans, own) == 0) plans.insert(plans.begin(), own);
    for (const Plan& plan : plans) {
      ++kernels;
      if (const std::string_view reason = refusal(job.problem, target, plan); !reason.empty()) {
        fmt::print("FAIL  {}: the plan is refused: {}\n", origin(job), reason);
        continue;
      }
      const amd::Audit audit = auditor.audit(job.problem, plan, form);
      print(audit, job.problem, target, plan);
      passed += audit.faults.empty() ? 1 : 0;
    }
  }
  fmt::print("{} of {} kernels passed for {}\n", passed, kernels, to_string(target));
  return kernels > 0 && passed == kernels && workload.skipped == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const bool open = argc > 1 && std::string_view(argv[1]) == "--open";
  const std::span<char*> words = std::span(argv, argc).subspan(open ? 2 : 1);
  try {
    if (words.size() >= 2 && parse_target(words[0]).vendor == Vendor::amd) {
      return audit_files(parse_target(words[0]), open ? Form::open : Form::exact, words.subspan(1));
    }
    fmt::print(stderr, "usage: gemmjit-amd-audit [--open] AMD_TARGET FILE...\n");
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
  return 2;
}
