// `gemmjit plan`: what was read, and the kernel that each problem gets. It compiles nothing.
#include <fmt/core.h>

#include <memory>
#include <optional>

#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "src/supply/kernel_supply.hpp"
#include "tools/cache/units.hpp"
#include "tools/command/inputs.hpp"
#include "tools/command/json.hpp"
#include "tools/command/terminal.hpp"

namespace gemmjit {
namespace {

struct PlanOptions {
  bool candidates = false;
  bool follow = false;
};

struct Choice {
  Problem problem;
  std::optional<Candidate> chosen;  // nothing for an empty problem
  std::string_view chosen_by = "planner";
  std::vector<Candidate> others;
};

Choice choose(const Job& job, const Target& target, KernelSupply& supply, const PlanOptions& options) {
  Choice choice{.problem = problem_for(job, target)};
  const Problem& problem = choice.problem;
  if (is_empty(problem)) return choice;
  if (options.candidates) choice.others = candidates(problem, target);

  const std::vector<Plan> requested = options.follow ? requested_plans(job, target) : std::vector<Plan>{};
  Plan plan;
  if (job.plan) {
    const std::string_view refused = refusal(problem, target, *job.plan);
    if (!refused.empty()) throw Error(Cause::unsupported, fmt::format("the forced plan cannot run: {}", refused));
    plan = *job.plan;
    choice.chosen_by = "line";
  } else if (!requested.empty()) {
    plan = requested.front();
    choice.chosen_by = "file";
  } else {
    plan = supply.plan(problem, target);
    if (supply.tuned(problem, target)) choice.chosen_by = "tune";
    if (options.follow && !job.knobs.empty()) {
      warn(fmt::format("{}: no kernel for {} has the knobs that the file asks for", origin(job), to_string(target)));
    }
  }
  choice.chosen = {plan, estimate(problem, target, plan)};
  return choice;
}

Json& describe(Json& json, const Candidate& candidate) {
  const Estimate& e = candidate.estimate;
  json.set("plan", to_string(candidate.plan)).set("predicted_us", e.us).set("bound", e.bound);
  return json.set("tile_use", e.tile_use).set("wave_fill", e.wave_fill).set("occupancy", e.occupancy);
}

Json choice_json(const Job& job, const Target& target, const Choice& choice) {
  Json json = to_json(choice.problem);
  set_scalars(json, job.alpha, job.beta).set("calls", job.calls);
  json.set("file", job.file).set("line", job.line).set("target", to_string(target)).set("plan", "none");
  if (!choice.chosen) return json;
  describe(json, *choice.chosen).set("chosen_by", choice.chosen_by);
  json.set("scratch_bytes", schedule(choice.problem, target, choice.chosen->plan).scratch_bytes);
  if (choice.others.empty()) return json;
  Json others = Json::array();
  for (const Candidate& other : choice.others) {
    Json item;
    others.push(describe(item, other));
  }
  return json.set("candidates", others);
}

using PlanCells = std::vector<std::string>;

PlanCells row_of(std::string problem, std::string calls, const Candidate& candidate, std::string_view remark) {
  return {std::move(problem), std::move(calls), fmt::format("{:.1f}", candidate.estimate.us),
          std::string(candidate.estimate.bound), fmt::format("{}{}", to_string(candidate.plan), remark)};
}

void add_rows(std::vector<PlanCells>& rows, const Job& job, const Choice& choice) {
  if (!choice.chosen)
    return rows.push_back({to_string(choice.problem), std::to_string(job.calls), "", "", "none: it is empty"});
  const std::string remark = choice.chosen_by == "planner" ? "" : fmt::format(" (from {})", choice.chosen_by);
  rows.push_back(row_of(to_string(choice.problem), std::to_string(job.calls), *choice.chosen, remark));
  for (const Candidate& other : choice.others) {
    if (other.plan != choice.chosen->plan) rows.push_back(row_of("", "", other, ""));
  }
}

// Seeing how a file is read should not need a GPU or its name.
std::vector<Target> targets_or_example(const Common& common) {
  try {
    return chosen_targets(common);
  } catch (const Error&) {
    if (!common.targets.empty()) throw;
    warn("note: no GPU was found, so these are the plans for gfx942; --target names another");
    return {parse_target("gfx942")};
  }
}

Exit run_plan(const Common& common, const PlanOptions& options) {
  const std::vector<Target> targets = targets_or_example(common);
  const Workload workload = read_inputs(common, targets, {.ignore_scalars = true});
  KernelSupply supply(library_options(common).supply);
  std::optional<JsonArrayPrinter> json;
  if (common.json) json.emplace();
  Progress progress("planning", std::ssize(targets) * std::ssize(workload.jobs));
  int64_t failures = 0;
  for (const Target& target : targets) {
    std::vector<PlanCells> rows{{"problem", "calls", "predicted us", "bound", "plan on " + to_string(target)}};
    for (const Job& job : workload.jobs) {
      try {
        const Choice choice = choose(job, target, supply, options);
        json ? json->print(choice_json(job, target, choice)) : add_rows(rows, job, choice);
      } catch (const Error& error) {
        ++failures;
        warn(fmt::format("{}: {} on {}: {}", origin(job), to_string(job.problem), to_string(target), error.what()));
      }
      progress.advance();
    }
    if (!json) print_table(rows, "lrrll");
  }
  if (!json) {
    print("{}{}\n", counted(std::ssize(workload.jobs), "distinct problem"),
          workload.skipped == 0 ? "" : fmt::format(", {} skipped", workload.skipped));
  }
  return outcome(workload, failures);
}

}  // namespace

Command plan_command() {
  auto options = std::make_shared<PlanOptions>();
  return {.name = "plan",
          .help = "Show what was read, and the kernel each problem gets; compiles nothing",
          .reads_workloads = true,
          .options = {{"--candidates", "List every plan considered, with its predicted time", &options->candidates},
                      {"--follow-file", "Take the kernel that a Tensile file or KBatch asks for", &options->follow}},
          .run = [options](const Common& common) { return run_plan(common, *options); }};
}

}  // namespace gemmjit
