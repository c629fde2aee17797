#include "tools/bench/stopwatch.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "tools/check/helpers/memory.cuh"
#include "tools/check/routing.hpp"

namespace gemmjit {

double operations(const Problem& p) {
  return 2 * products_of_parts(p) * static_cast<double>(p.m * p.n * p.k * (p.ragged == Ragged::none ? p.batch : 1));
}

std::vector<Role> moved_roles(const Problem& p, bool reads_c) {
  return roles_where(p, [&](Role role) { return role != Role::c || reads_c; });
}

double least_bytes(const Problem& p, Role role, int64_t busy_groups) {
  Extent extent = extent_of(p, role);
  if (is_gathered(p, role)) extent.columns = std::min(extent.columns, extent_of(p, Role::index).rows);
  const bool skips_empty = p.ragged == Ragged::n && !is_written(p, role);
  const int64_t matrices = p[role].stride == 0 ? 1 : skips_empty ? busy_groups : p.batch;
  return static_cast<double>(extent.rows) * static_cast<double>(extent.columns) * static_cast<double>(matrices) *
         size_of(p[role].type);
}

double least_bytes(const Problem& p, bool reads_c, Routing routing) {
  const int64_t busy = Groups(p, routing).busy();
  double bytes = 0;
  for (const Role role : moved_roles(p, reads_c)) bytes += least_bytes(p, role, busy);
  return bytes;
}

Pace pace_of(const Problem& p, bool reads_c, Routing routing) {
  constexpr double rotated_bytes = 200e6;
  constexpr double graph_us = 1000;  // against which the few microseconds that a replay costs are nothing
  // A tiny problem would need thousands of calls to get through 200 MB. It gets fewer, each with a copy of its own, and
  // the flush before each replay leaves those as cold.
  constexpr double most_calls = 512;

  const double bytes = least_bytes(p, reads_c, routing);
  const double operations_per_us = size_of(p.b.type) <= 2 ? 8e8 : 1e8;
  const double rough_us = 2 + std::max(bytes / 3e6, operations(p) / operations_per_us);
  const double copies = std::min(std::ceil(rotated_bytes / bytes), most_calls);
  return {.calls = static_cast<int64_t>(std::max(copies, std::ceil(graph_us / rough_us))),
          .copies = static_cast<int64_t>(copies)};
}

double Lap::quantile(double share) const {
  std::vector<double> sorted = us;
  std::sort(sorted.begin(), sorted.end());
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted.at(below), sorted.at(std::min(below + 1, sorted.size() - 1)), place - std::floor(place));
}

void take_turns(std::vector<Turn> turns, int64_t calls) {
  const size_t rounds = calls == 1 ? 5 : 7;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): runs are to repeat
  for (size_t round = 0; round < rounds; ++round) {
    std::ranges::shuffle(turns, random);
    for (const Turn& turn : turns) turn.time();
  }
  std::erase_if(turns, [&](const Turn& turn) { return turn.lap == nullptr || turn.lap->us.size() != rounds; });
  if (turns.size() < 2) return;
  Lap level{.us = std::vector<double>(rounds, 1)};  // each round's geometric mean
  for (const Turn& turn : turns) {
    for (size_t i = 0; i < rounds; ++i) level.us[i] *= std::pow(turn.lap->us[i], 1 / static_cast<double>(turns.size()));
  }
  const double usual = level.median();
  for (const Turn& turn : turns) {
    for (size_t i = 0; i < rounds; ++i) turn.lap->us[i] *= level.us[i] > 0 ? usual / level.us[i] : 1;
  }
}

Stopwatch::Stopwatch(Rig& rig, int held_units)
    : rig_(rig),
      start_(rig.device().create_event()),
      stop_(rig.device().create_event()),
      flush_bytes_(rig.simulator() != nullptr ? 4096 : std::min<int64_t>(512 << 20, rig.device().free_bytes() / 8)),
      flush_(rig.device().allocate(flush_bytes_)) {
  rig.run(helper::Set{{static_cast<char*>(flush_.get()), flush_bytes_}, 0});
  if (held_units > 0 && rig.simulator() == nullptr) hold_.emplace(rig, held_units);
}

Lap Stopwatch::capture(int64_t calls, const std::function<void(int64_t)>& call) {
  const auto all = [&] {
    for (int64_t i = 0; i < calls; ++i) call(i);
  };
  return {.graph = rig_.device().capture(rig_.stream(), all), .calls = calls};
}

Lap Stopwatch::capture_spaced(int64_t calls, const std::function<void(int64_t)>& call) {
  const helper::Move nothing{.outputs = {{static_cast<helper::Line*>(flush_.get()), 0}}};
  Lap lap = capture(calls, [&](int64_t i) {
    call(i);
    if (rig_.simulator() == nullptr) rig_.run(nothing);  // there a helper is a loop on the host
  });
  replay(lap);
  return lap;
}

void Stopwatch::replay(const Lap& lap) { rig_.device().replay(lap.graph.get(), rig_.stream()); }

void Stopwatch::time(Lap& lap) {
  if (hold_) hold_->begin();
  // Reading this much empties the caches, and keeps the GPU busy until the host has queued the rest.
  auto* const lines = static_cast<helper::Line*>(flush_.get());
  rig_.run(helper::Move{.inputs = {{lines, flush_bytes_ / int64_t{sizeof(helper::Line)}}}, .outputs = {{lines, 0}}});
  Device& device = rig_.device();
  device.record(start_.get(), rig_.stream());
  replay(lap);
  device.record(stop_.get(), rig_.stream());
  if (hold_) hold_->end();
  lap.us.push_back(device.elapsed_us(start_.get(), stop_.get()) / static_cast<double>(lap.calls));
}

}  // namespace gemmjit
