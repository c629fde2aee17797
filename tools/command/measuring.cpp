#include "tools/command/measuring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "jit/error.hpp"
#include "jit/problem_text.hpp"
#include "jit/words.hpp"
#include "tools/command/inputs.hpp"
#include "tools/command/terminal.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit {
namespace {

// By its file's name, since there are many ways to spell its path.
bool is_simulator(const std::filesystem::path& runtime) {
  return runtime.filename().string().starts_with("libgemmjit_simulator");
}

std::optional<Testbed> gpu_testbed(const Gpus& gpus, const std::string& arch, int device, const Options& options) {
  for (int i = 0; i < std::ssize(gpus.targets); ++i) {
    const bool fits = (device < 0 || device == i) && (arch.empty() || gpus.targets[i].arch == arch);
    if (!fits) continue;
    Testbed testbed{gpus.targets[i], {.context = options, .ordinal = i}};
    if (is_simulator(options.runtime)) {
      warn("GEMMJIT_RUNTIME names the simulator, which proves results but not speed");
      testbed.rig = {.context = options, .simulate = testbed.target};
    }
    return testbed;
  }
  return std::nullopt;
}

std::vector<Plan> best_candidates(const Job& job, const Target& target, const MeasuringOptions& options) {
  std::vector<Plan> plans;
  std::map<const Family*, int> taken;
  for (const Candidate& candidate : candidates(problem_for(job, target), target)) {
    const Family* family = candidate.plan.family;
    if (!options.family.empty() && options.family != "each" && options.family != family->name) continue;
    if (++taken[options.family.empty() ? nullptr : family] <= std::max(options.candidates, 1)) {
      plans.push_back(candidate.plan);
    }
  }
  if (plans.empty()) warn(fmt::format("{}: {} has no plan for it, so it is left out", origin(job), options.family));
  return plans;
}

void require_known_family(const std::string& name) {
  if (name.empty() || name == "each") return;
  std::string known;
  for (const Family* family : families()) {
    if (family->name == name) return;
    known += fmt::format("{}, ", family->name);
  }
  throw Error(Cause::invalid_argument, fmt::format("--family {} is none of {}or each", quote(name), known));
}

std::string line_of(const Job& job, const Target& target) {
  std::string line = job.range ? to_string(*job.range) : to_string(problem_for(job, target));
  if (job.alpha != 1.0) line += " alpha=" + to_string(job.alpha);
  if (job.beta != 0.0) line += " beta=" + to_string(job.beta);
  if (is_routed(job.problem) && job.routing != Job{}.routing) line += fmt::format(" routing={}", name_of(job.routing));
  return line;
}

Call call_of(const Job& job) { return {.alpha = job.alpha, .beta = job.beta, .routing = job.routing}; }

Json if_taken(double figure) { return figure > 0 ? Json(figure) : Json(); }

}  // namespace

std::vector<Option> MeasuringOptions::options() {
  return {{"--candidates", "Take the planner's N best plans for each problem", &candidates, "N"},
          {"--family", "Take the plans of this kernel family, or the best of `each`", &family, "NAME"},
          {"--device", "The GPU's ordinal", &device, "N"},
          {"--faults", "Give up on a family after so many faults or hangs (4)", &faults, "N"},
          {"-q,--quiet", "Print only failures and the summary", &quiet}};
}

std::vector<Form> forms_named(const std::string& name) {
  if (name == "all") return {forms.begin(), forms.end()};
  for (const Form form : forms) {
    if (name_of(form) == name) return {form};
  }
  throw Error(Cause::invalid_argument, "--form " + quote(name) + " is none of exact, open_n, open or all");
}

Data data_named(const std::string& name) {
  for (const Data& data : {random_data, normal_data, positive_data, wide_data, huge_data, not_finite_data}) {
    if (data.name == name) return data;
  }
  throw Error(Cause::invalid_argument,
              "--data " + quote(name) + " is none of random, normal, positive, wide, huge or not_finite");
}

std::vector<Testbed> testbeds(const Common& common, const MeasuringOptions& measuring, bool may_simulate) {
  require_known_family(measuring.family);
  std::vector<Target> wanted(common.targets.size());
  std::ranges::transform(common.targets, wanted.begin(), [](const auto& text) { return parse_target(text); });
  if (wanted.empty()) wanted.emplace_back();
  const Options options = library_options(common);
  const Gpus gpus = find_gpus(options);

  std::vector<Testbed> all;
  for (const Target& target : wanted) {
    const bool can_simulate = may_simulate && !target.arch.empty();
    if (const std::optional<Testbed> testbed = gpu_testbed(gpus, target.arch, measuring.device, options)) {
      all.push_back(*testbed);
      if (!target.imitates()) continue;
      std::string_view names = target.card->names;
      const std::string_view card = take_word(names);
      all.back().target = parse_target(fmt::format("{}/{}", card, to_string(testbed->target)));
      warn(fmt::format(
          "this {} GPU runs the plans and instructions of the {}, which proves their results but not that card's speed",
          target.arch, card));
    } else if (can_simulate && measuring.device < 0) {
      warn(fmt::format("there is no {} GPU here, so the simulator runs its kernels", target.arch));
      all.push_back({target, {.context = options, .simulate = target}});
    } else {
      std::string why = fmt::format("there is no {}GPU", target.arch.empty() ? "" : target.arch + " ");
      if (measuring.device >= 0) why += fmt::format(" with the ordinal {}", measuring.device);
      std::string_view cause = gpus.why_none;
      if (cause.starts_with("no GPU: ")) take_until(cause, ": ");
      if (!cause.empty()) why += fmt::format(" ({})", cause);
      if (may_simulate) why += "; the simulator can run any target: --target gfx942, or h100";
      throw Error(Cause::no_device, why);
    }
  }
  return all;
}

Testbed timing_testbed(const Common& common, const MeasuringOptions& options) {
  if (common.targets.size() > 1) throw Error(Cause::invalid_argument, "times are taken on one --target at a time");
  return testbeds(common, options, false).front();
}

CommonHelp timing_help() {
  return {.target = "The GPU of this machine to time on: gfx942, sm_90a (default: the first)", .target_value = "T"};
}

std::vector<Target> targets_of(const std::vector<Testbed>& testbeds) {
  std::vector<Target> targets(testbeds.size());
  std::ranges::transform(testbeds, targets.begin(), &Testbed::target);
  return targets;
}

std::vector<Plan> plans_of(const Job& job, const Target& target, KernelSupply& supply,
                           const MeasuringOptions& options) {
  if (job.plan) return {*job.plan};
  if (options.candidates > 0 || !options.family.empty()) return best_candidates(job, target, options);
  std::vector<Plan> plans = options.follow_file ? requested_plans(job, target) : std::vector<Plan>{};
  if (plans.empty()) plans.push_back(supply.plan(problem_for(job, target), target));
  return plans;
}

Agenda::Agenda(const Testbed& testbed, const MeasuringOptions& options)
    : target_(testbed.target), options_(options), campaign_{.rig = testbed.rig, .faults = options.faults} {}

size_t Agenda::case_of(const Job& job) {
  const auto [found, added] = cases_by_line_.emplace(line_of(job, target_), rows_.size());
  if (added) {
    campaign_.cases.push_back({problem_for(job, target_), call_of(job)});
    rows_.emplace_back();
  }
  return found->second;
}

void Agenda::add(const Job& job, const std::vector<Plan>& plans) {
  const Problem problem = problem_for(job, target_);
  if (plans.empty()) ++left_out_;
  int rank = 0;
  for (const Plan& plan : plans) {
    const size_t index = case_of(job);
    Row& row = rows_[index].emplace_back(Row{.job = &job, .line = line_of(job, target_), .plan = plan, .rank = rank++});
    if (refusal(problem, target_, plan).empty()) row.estimate = estimate(problem, target_, plan);
    Entry& entry = campaign_.cases[index].entries.emplace_back();
    for (const Form form : options_.forms) entry.push_back({problem, target_, plan, form});
  }
}

size_t Agenda::add(const Job& job, const Entry& kernels) {
  campaign_.cases.push_back({kernels.back().problem, call_of(job), {kernels}});
  rows_.push_back({Row{.job = &job, .line = line_of(job, target_), .plan = kernels.back().plan}});
  return rows_.size() - 1;
}

void Agenda::add_unplanned(const Job& job, const std::string& failure) {
  const size_t index = case_of(job);
  rows_[index].push_back({.job = &job, .line = line_of(job, target_), .result = {failure}});
}

void Agenda::add(const Job& job, KernelSupply& supply) {
  if (is_empty(job.problem)) return add_unplanned(job, "");
  try {
    add(job, plans_of(job, target_, supply, options_));
  } catch (const Error& error) {
    add_unplanned(job, error.what());
  }
}

int64_t Agenda::run(const std::string& doing, const Examiner& examiner,
                    const std::function<bool(const std::vector<Row>&)>& report) {
  Progress progress(doing, std::ssize(rows_));
  int64_t failures = 0;
  campaign_.examiner = examiner;
  campaign_.report = [&](size_t index, const std::vector<Result>& results) {
    auto result = results.begin();
    for (Row& row : rows_[index]) {
      if (row.plan.family != nullptr) row.result = *result++;
      failures += row.result.failure.empty() ? 0 : 1;
    }
    clear_progress();
    const bool go_on = report(rows_[index]);
    std::fflush(stdout);
    progress.advance();
    return go_on;
  };
  gemmjit::run(campaign_);
  return failures;
}

std::string plan_of(const Row& row) { return row.plan.family != nullptr ? to_string(row.plan) : "none"; }

Json to_json(const Row& row, const Target& target) {
  const Result& result = row.result;
  const bool ok = result.failure.empty();
  Json json = to_json(problem_for(*row.job, target));
  if (row.job->range) json.set("problem", to_string(*row.job->range));
  set_scalars(json, row.job->alpha, row.job->beta).set("file", row.job->file).set("calls", row.job->calls);
  if (is_routed(row.job->problem)) json.set("routing", std::string(name_of(row.job->routing)));
  json.set("target", to_string(target)).set("plan", plan_of(row)).set("rank", row.rank).set("ok", ok);
  json.set("error", ok || result.figures.compared != 0 ? Json(result.figures.error) : Json());
  json.set("failure", ok ? Json() : Json(result.failure)).set("compared", result.figures.compared);
  return json;
}

Json timing_json(const Row& row, const Target& target) {
  const Figures& f = row.result.figures;
  Json json = to_json(row, target);
  json.set("us", if_taken(f.us)).set("vendor_us", if_taken(f.vendor_us)).set("floor_us", if_taken(f.floor_us));
  json.set("vendor_default_us", if_taken(f.vendor_default_us)).set("vendor_error", if_taken(f.vendor_error));
  json.set("between_us", if_taken(f.between_us)).set("vendor_between_us", if_taken(f.vendor_between_us));
  json.set("vendor", row.result.vendor).set("noise", f.noise);
  if (!row.result.vendor_product.empty()) json.set("vendor_product", row.result.vendor_product);
  if (!row.estimate) return json;
  json.set("predicted_us", row.estimate->us).set("bound", row.estimate->bound);
  json.set("tile_use", row.estimate->tile_use).set("wave_fill", row.estimate->wave_fill);
  json.set("occupancy", f.usage.occupancy).set("registers", f.usage.registers);
  return json.set("shared_bytes", f.usage.shared_bytes).set("local_bytes", f.usage.local_bytes);
}

void print_failure(const Row& row) {
  print("FAIL  {}{}\n", row.line, row.plan.family != nullptr ? " plan=" + plan_of(row) : "");
  for (std::string_view rest = row.result.failure; !rest.empty();) print("      {}\n", take_until(rest, "\n"));
}

}  // namespace gemmjit
