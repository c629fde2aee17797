#include "tools/bench/bench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "tools/bench/floor.hpp"
#include "tools/check/check.hpp"

namespace gemmjit {
namespace {

// The launch with the most shared memory is the one that multiplies; the others pack or reduce.
KernelUsage usage_of(const Prepared& kernel) {
  KernelUsage main;
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    const Launch& launch = kernel.schedule.launches[i];
    const KernelUsage usage = kernel.device->usage(kernel.functions[i], launch.threads, launch.shared_bytes);
    if (i == 0 || usage.shared_bytes > main.shared_bytes) main = usage;
  }
  return main;
}

// Every element of D is checked on integers, and then the very graph that will be timed on the benchmark's data.
void check_on_integers(CaseRun& run, const Operands& operands) {
  Trial trial(run.rig(), operands, run.call(), integer_data);
  for (Entrant& entrant : run.entrants()) {
    if (entrant.failed()) continue;
    const Prepared& kernel = entrant.kernels.front();
    judge(run, trial, entrant, kernel, 1, [&] { launch(kernel, trial.arguments(), run.rig().stream()); });
  }
}

std::vector<Lap> capture_and_check(CaseRun& run, Stopwatch& stopwatch, Trial& trial, int64_t calls) {
  std::vector<Lap> laps;
  for (Entrant& entrant : run.entrants()) {
    Lap& lap = laps.emplace_back();
    if (entrant.failed()) continue;
    const Prepared& kernel = entrant.kernels.front();
    judge(run, trial, entrant, kernel, calls, [&] {
      lap = stopwatch.capture(calls, [&](int64_t i) { launch(kernel, trial.arguments(i), run.rig().stream()); });
      stopwatch.replay(lap);
    });
  }
  return laps;
}

// The vendor's side of a case.
struct Opposition {
  std::optional<PeerTrial> data;
  std::vector<Contender> contenders;
  double error = 0;
  std::string note, product;
};

void enter_peer(Opposition& side, CaseRun& run, PeerTeam& peer, Stopwatch& stopwatch, PeerTrial& data,
                const Pace& pace) {
  const Problem& problem = data.problem();
  Trial& trial = data.trial();
  side.contenders = peer.finalists(stopwatch, problem, trial, pace.calls);
  if (side.contenders.empty()) {
    side.note = "no peer: " + peer.refusal();
    return;
  }
  // cuBLAS reads D for C, so with a beta only Lt's results mean anything.
  const auto judged = std::ranges::find_if(side.contenders, [&](const Contender& contender) {
    return contender.is_default == (run.call().beta == 0.0 && !has_epilogue(problem) && !is_fp8(problem.a.type));
  });
  if (judged == side.contenders.end()) return;
  side.error = trial.judge([&] { judged->routine(trial.arguments()); }).error;
  if (side.error > (is_fp8(problem.d.type) ? 0.2 : 0.05)) {
    side.note = fmt::format("no peer: its result is off by {:.2g}", side.error);
    side.contenders.clear();
  }
}

Figures peer_figures(const Opposition& side) {
  Figures figures{.vendor_error = side.error};
  for (const Contender& contender : side.contenders) {
    const double us = contender.lap.median();
    if (contender.is_default) figures.vendor_default_us = us;
    if (figures.vendor_us != 0 && us >= figures.vendor_us) continue;
    figures.vendor_us = us;
    figures.noise = contender.lap.noise();
  }
  return figures;
}

// Each side again, with a plain kernel after every call, which keeps a call from starting while the last one ends.
void time_spaced(CaseRun& run, Stopwatch& stopwatch, const Trial& trial, Opposition& side, int64_t calls) {
  std::vector<Entrant>& entrants = run.entrants();
  std::vector<Lap> ours(entrants.size());
  std::vector<Lap> theirs(side.contenders.size());
  Lap plain = stopwatch.capture_spaced(calls, [](int64_t /*call*/) {});
  std::vector<Turn> turns{{nullptr, [&] { stopwatch.time(plain); }}};
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto call = [&](int64_t j) { launch(entrants[i].kernels.front(), trial.arguments(j), run.rig().stream()); };
    run.attempt(entrants[i], calls, [&] { ours[i] = stopwatch.capture_spaced(calls, call); });
    turns.push_back({&ours[i], [&, i] { run.attempt(entrants[i], calls, [&] { stopwatch.time(ours[i]); }); }});
  }
  for (size_t i = 0; i < theirs.size() && side.data; ++i) {
    const Trial& data = side.data->trial();
    theirs[i] = stopwatch.capture_spaced(calls, [&](int64_t j) { side.contenders[i].routine(data.arguments(j)); });
    turns.push_back({&theirs[i], [&, i] { stopwatch.time(theirs[i]); }});
  }
  take_turns(turns, calls);

  const double plain_us = run.rig().simulator() == nullptr ? plain.median() : 0;
  const auto own_us = [&](const Lap& lap) { return std::max(lap.median() - plain_us, 0.0); };
  const double vendor_us = theirs.empty() ? 0 : own_us(*std::ranges::min_element(theirs, {}, own_us));
  for (size_t i = 0; i < ours.size(); ++i) {
    if (entrants[i].failed()) continue;
    entrants[i].result.figures.between_us = own_us(ours[i]);
    entrants[i].result.figures.vendor_between_us = vendor_us;
  }
}

class Bench {
 public:
  Bench(Rig& rig, const BenchOptions& options);
  void examine(CaseRun& run);
  void examine(CaseRun& run, const Sweep& sweep) { time_sweep(run, sweep, stopwatch_, peer_ ? &*peer_ : nullptr); }

 private:
  Rig& rig_;
  BenchOptions options_;
  Stopwatch stopwatch_;
  std::optional<PeerTeam> peer_;
  std::optional<Floor> floor_;
};

Bench::Bench(Rig& rig, const BenchOptions& options)
    : rig_(rig), options_(options), stopwatch_(rig, options.held_units) {
  if (options.peer) peer_.emplace(rig);
  if (peer_ && rig.simulator() == nullptr && options.held_units == 0) floor_.emplace(rig, stopwatch_, *peer_);
}

void Bench::examine(CaseRun& run) {
  const Pace pace =
      rig_.simulator() != nullptr ? Pace{} : pace_of(run.problem(), run.call().beta != 0.0, run.call().routing);
  double floor_us = floor_ ? floor_->arithmetic_us(run.problem()) : 0;
  const Operands operands(rig_, run.problem(),
                          {.scratch_bytes = run.scratch_bytes(), .least_aligned = false, .copies = pace.copies});
  check_on_integers(run, operands);
  Trial trial(rig_, operands, run.call(), options_.data);
  operands.spread();
  std::vector<Lap> laps = capture_and_check(run, stopwatch_, trial, pace.calls);
  if (std::ranges::all_of(run.entrants(), &Entrant::failed)) return;

  std::vector<Turn> turns;
  for (size_t i = 0; i < laps.size(); ++i) {
    turns.push_back(
        {&laps[i], [&, i] { run.attempt(run.entrants()[i], pace.calls, [&] { stopwatch_.time(laps[i]); }); }});
  }
  Opposition side;
  if (peer_) side.note = peer_->name();
  for (const PeerProblem& nearest : peer_problems(run.problem(), run.call().routing)) {
    if (!peer_ || !peer_->present() || !side.contenders.empty()) break;
    side.note = peer_->name_for(nearest);
    side.product = nearest.product;
    PeerTrial& data = side.data.emplace(rig_, operands, trial, nearest.problem, run.call(), options_.data);
    enter_peer(side, run, *peer_, stopwatch_, data, pace);
  }
  for (Contender& contender : side.contenders)
    turns.push_back({&contender.lap, [&] { stopwatch_.time(contender.lap); }});
  take_turns(turns, pace.calls);
  if (options_.between) time_spaced(run, stopwatch_, trial, side, pace.calls);

  const Figures peer = peer_figures(side);
  if (floor_) {
    Lap traffic = floor_->traffic(operands, run.call(), pace.calls);
    for (int round = 0; round < 3; ++round) stopwatch_.time(traffic);
    floor_us = std::max(floor_us, traffic.median());
    if (peer.vendor_us != 0 && !run.problem().epilogue) floor_us = std::min(floor_us, peer.vendor_us);
  }
  for (size_t i = 0; i < laps.size(); ++i) {
    Entrant& entrant = run.entrants()[i];
    if (entrant.failed()) continue;
    Figures& figures = entrant.result.figures;
    figures = {.error = figures.error,
               .compared = figures.compared,
               .us = laps[i].median(),
               .noise = std::max(laps[i].noise(), peer.noise),
               .vendor_us = peer.vendor_us,
               .vendor_default_us = peer.vendor_default_us,
               .vendor_error = peer.vendor_error,
               .floor_us = floor_us,
               .between_us = figures.between_us,
               .vendor_between_us = figures.vendor_between_us,
               .usage = usage_of(entrant.kernels.front())};
    entrant.result.vendor = side.note;
    if (peer.vendor_us != 0) entrant.result.vendor_product = side.product;
  }
}

}  // namespace

Examiner bench_examiner(const BenchOptions& options, std::map<size_t, Sweep> sweeps) {
  return [options, sweeps = std::move(sweeps)](Rig& rig) {
    return [&sweeps, bench = std::make_shared<Bench>(rig, options)](CaseRun& run) {
      sweeps.contains(run.index()) ? bench->examine(run, sweeps.at(run.index())) : bench->examine(run);
    };
  };
}

}  // namespace gemmjit
