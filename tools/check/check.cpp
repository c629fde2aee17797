#include "tools/check/check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/groups.hpp"
#include "jit/quantised.hpp"
#include "tools/check/sampling.hpp"

namespace gemmjit {
namespace {

// The tiles that the simulator is to compute; none if it can do all of the problem in about a second.
// Reductions need every tile, and get about a minute.
std::vector<helper::Box> tiles_to_simulate(CaseRun& run, const Operands& operands) {
  if (run.rig().simulator() == nullptr) return {};
  const Problem& p = run.problem();
  helper::Point tile{1, 1, 1};
  for (const Entrant& entrant : run.entrants()) {
    for (const Prepared& kernel : entrant.kernels) {
      const helper::Point own = tile_of(p, kernel.plan);
      tile = {std::max(tile.row, own.row), std::max(tile.column, own.column), 1};
    }
  }
  const auto at_least = [](int64_t size, int64_t least) { return static_cast<double>(std::max(size, least)); };
  const double columns = p.ragged == Ragged::n ? at_least(p.n, std::min(p.n, p.batch) * tile.column)
                                               : at_least(p.n, tile.column) * at_least(p.batch, 1);
  const double work = at_least(p.m, tile.row) * columns * at_least(typical_k(p), 64) * products_of_parts(p);
  if (work <= (reductions_of(p).empty() ? 3e7 : 2e9) && operands.bytes() <= int64_t{64} << 20) return {};
  return sample_tiles(p, tile);
}

}  // namespace

std::vector<Data> with_extremes(const Problem& problem, std::span<const Data> data) {
  std::vector<Data> sets(data.begin(), data.end());
  if (has_block_scales(problem)) sets.insert(sets.end() - 1, extreme_data);
  return sets;
}

Finding judge(CaseRun& run, Trial& trial, Entrant& entrant, const Prepared& kernel, int64_t calls,
              const std::function<void()>& work) {
  Finding finding;
  run.attempt(entrant, calls, [&] {
    finding = trial.judge(work, tile_of(run.problem(), kernel.plan));
    Result& result = entrant.result;
    result.figures.error = finding.error;
    result.figures.compared = std::max(result.figures.compared, finding.compared);
    result.figures.skipped_reductions |= finding.skipped_reductions;
    if (!finding.failure.empty()) result.failure = fmt::format("{} form, {}", name_of(kernel.form), finding.failure);
  });
  return finding;
}

void check(CaseRun& run, Entrant& entrant, const Prepared& kernel, const Problem& problem) {
  const Operands operands(run.rig(), problem, {.scratch_bytes = kernel.schedule.scratch_bytes});
  for (const Data& data : with_extremes(problem, usual_data)) {
    Trial trial(run.rig(), operands, run.call(), data);
    judge(run, trial, entrant, kernel, 1, [&] { launch(kernel, trial.arguments(), run.rig().stream()); });
  }
}

void check(CaseRun& run, std::span<const Data> data) {
  Rig& rig = run.rig();
  const Operands operands(rig, run.problem(), {.scratch_bytes = run.scratch_bytes()});
  const std::vector<Data> sets = with_extremes(run.problem(), data);
  for (const Data& one : sets) {
    Call call = run.call();
    call.in_place |= sets.size() > 1 && &one == sets.data();
    Trial trial(rig, operands, call, one, tiles_to_simulate(run, operands));
    for (Entrant& entrant : run.entrants()) {
      uint64_t first_bits = 0;
      for (const Prepared& kernel : entrant.kernels) {
        const uint64_t bits =
            judge(run, trial, entrant, kernel, 1, [&] { launch(kernel, trial.arguments(), rig.stream()); }).checksum;
        if (&kernel == &entrant.kernels.front()) first_bits = bits;
        if (bits == first_bits || entrant.failed()) continue;
        entrant.result.failure = fmt::format("{} data: the {} and {} forms give different bits", one.name,
                                             name_of(entrant.kernels.front().form), name_of(kernel.form));
      }
    }
  }
}

}  // namespace gemmjit
