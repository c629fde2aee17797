#include "tools/bench/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "jit/error.hpp"
#include "jit/problem_text.hpp"
#include "tools/check/check.hpp"

namespace gemmjit {
namespace {

struct Times {
  double ours = 0;
  double peer = 0;  // 0 if it has none
};

std::optional<Lap> capture_peer(PeerTeam& peer, Stopwatch& stopwatch, const Trial& trial,
                                std::span<const KernelSpec> stretch) {
  std::optional<Lap> lap;
  peer.unless_refused([&] {
    std::vector<Routine> routines;
    for (const KernelSpec& spec : stretch)
      routines.push_back(peer.default_routine(peer_problems(spec.problem).back().problem, trial.arguments()));
    routines.front()(trial.arguments());  // whatever the library sets up at a first call is kept out of the capture
    lap = stopwatch.capture(std::ssize(stretch), [&](int64_t i) { routines[i](trial.arguments(i)); });
  });
  return lap;
}

// The total times of some calls. Each side goes first once, and keeps its better time.
Times time_stretch(CaseRun& run, Stopwatch& stopwatch, PeerTeam* peer, const Trial& trial, const Trial& peer_trial,
                   std::span<const KernelSpec> stretch, std::span<const Prepared> kernels) {
  Entrant& entrant = run.entrants().front();
  const int64_t calls = std::ssize(stretch);
  Lap ours = stopwatch.capture(calls, [&](int64_t i) { launch(kernels[i], trial.arguments(i), run.rig().stream()); });
  std::optional<Lap> theirs = peer != nullptr ? capture_peer(*peer, stopwatch, peer_trial, stretch) : std::nullopt;
  run.attempt(entrant, calls, [&] { stopwatch.time(ours); });
  for (int round = 0; theirs && round < 2; ++round) stopwatch.time(*theirs);
  run.attempt(entrant, calls, [&] { stopwatch.time(ours); });
  if (entrant.failed()) return {};
  return {ours.quantile(0) * static_cast<double>(calls), theirs ? theirs->quantile(0) * static_cast<double>(calls) : 0};
}

void check_distinct_kernels(CaseRun& run, Entrant& entrant) {
  for (size_t i = 0; i < entrant.kernels.size() && !entrant.failed(); ++i) {
    const KernelSpec& spec = run.entry(entrant)[i];
    check(run, entrant, entrant.kernels[i], spec.problem);
    if (entrant.failed())
      entrant.result.failure += fmt::format("\nat {} plan={}", to_string(spec.problem), to_string(spec.plan));
  }
}

}  // namespace

Sweep sweep_of(const ProblemRange& range, const Target& target, const std::optional<Plan>& forced,
               KernelSupply& supply) {
  constexpr int64_t longest = 100000;
  if (count(range) > longest)
    throw Error(Cause::unsupported, fmt::format("a sweep takes at most {} problems", longest));
  if (range.pattern.ragged != Ragged::none || range.pattern.gather != Gather::none) {
    throw Error(Cause::unsupported,
                "a sweep's problems share their operands, which ends and indices cannot: time these without --sweep");
  }
  const auto varies = [&](size_t axis) { return range.sizes.at(axis).first != range.sizes.at(axis).last; };
  const Form form = varies(0) || varies(2) ? Form::open : Form::open_n;
  Sweep sweep;
  for (int64_t i = 0; i < count(range); ++i) {
    const Problem problem = nth(range, i);
    if (!is_empty(problem)) sweep.push_back({problem, target, forced ? *forced : supply.plan(problem, target), form});
  }
  if (sweep.empty()) throw Error(Cause::unsupported, "every problem of the range is empty");
  return sweep;
}

Entry distinct_kernels(const Sweep& sweep) {
  std::set<std::string> names;
  Entry kernels;
  for (auto spec = sweep.rbegin(); spec != sweep.rend(); ++spec) {
    if (names.insert(kernel_name(spec->problem, spec->plan, spec->form)).second) kernels.push_back(*spec);
  }
  std::ranges::reverse(kernels);
  return kernels;
}

void time_sweep(CaseRun& run, const Sweep& sweep, Stopwatch& stopwatch, PeerTeam* peer) {
  Entrant& entrant = run.entrants().front();
  check_distinct_kernels(run, entrant);
  if (entrant.failed()) return;
  std::vector<Prepared> kernels;
  int64_t scratch_bytes = 0;
  for (const KernelSpec& spec : sweep) {
    scratch_bytes =
        std::max(scratch_bytes, kernels.emplace_back(run.rig().context().prepare(spec)).schedule.scratch_bytes);
  }
  // The smaller problems use the start of the largest one's operands.
  const int64_t copies = pace_of(sweep.front().problem, run.call().beta != 0.0, run.call().routing).copies;
  const Operands operands(run.rig(), sweep.back().problem, {scratch_bytes, false, copies});
  Trial trial(run.rig(), operands, run.call(), random_data);
  operands.spread();

  Result& result = entrant.result;
  result.detail = fmt::format("{:>10}{} problems, {} kernels\n", "", sweep.size(), entrant.kernels.size());
  bool compared = peer != nullptr && peer->present();
  std::optional<PeerTrial> theirs;
  const PeerProblem nearest = peer_problems(sweep.back().problem).back();
  if (compared) theirs.emplace(run.rig(), operands, trial, nearest.problem, run.call(), random_data);
  Times total;
  for (size_t first = 0, calls = 0; first < sweep.size() && !entrant.failed(); first += calls) {
    calls = std::min(std::clamp<size_t>(first, 16, 256), sweep.size() - first);  // finer where sizes change fastest
    const Times times = time_stretch(run, stopwatch, compared ? peer : nullptr, trial, theirs ? theirs->trial() : trial,
                                     std::span(sweep).subspan(first, calls), std::span(kernels).subspan(first, calls));
    compared = compared && times.peer > 0;
    total = {total.ours + times.ours, total.peer + times.peer};
    result.detail +=
        fmt::format("{:>9.2f} {:>9.2f} {:>5.2f}  problems {}..{}\n", times.ours / static_cast<double>(calls),
                    times.peer / static_cast<double>(calls), times.peer / times.ours, first + 1, first + calls);
  }
  if (entrant.failed()) return;
  Figures& figures = result.figures;
  figures.us = total.ours / static_cast<double>(sweep.size());
  if (compared) figures.vendor_us = figures.vendor_default_us = total.peer / static_cast<double>(sweep.size());
  if (compared) result.vendor_product = nearest.product;
  if (peer != nullptr)
    result.vendor = compared || !peer->present() ? peer->name_for(nearest) : "no peer: " + peer->refusal();
}

}  // namespace gemmjit
