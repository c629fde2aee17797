// Times calls as a graph that is replayed, over operands that no cache holds.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "jit/problem_text.hpp"
#include "tools/bench/hold.hpp"

namespace gemmjit {

// How to time one problem, the same for all who run it.
struct Pace {
  int64_t calls = 1;   // in a graph
  int64_t copies = 1;  // of the operands, which the calls take in turn
};

Pace pace_of(const Problem& problem, bool reads_c, Routing routing);

double operations(const Problem& problem);
std::vector<Role> moved_roles(const Problem& problem, bool reads_c);

// Each operand moved once, without what only empty groups have, or what no index picks.
double least_bytes(const Problem& problem, Role role, int64_t busy_groups);
double least_bytes(const Problem& problem, bool reads_c, Routing routing = Routing::skewed);

// A graph of calls, and the time of one call in each replay so far.
struct Lap {
  Owned graph;
  int64_t calls = 1;
  std::vector<double> us;

  [[nodiscard]] double quantile(double share) const;
  [[nodiscard]] double median() const { return quantile(0.5); }
  [[nodiscard]] double noise() const { return (quantile(0.75) - quantile(0.25)) / median(); }
};

// One side of a contest. `time` adds a replay to its lap, if that is to be compared with the others.
struct Turn {
  Lap* lap;
  std::function<void()> time;
};

// Times all sides in rounds, each in another order. At its power limit a card's clock moves in steps, and medians from
// either side of one would differ by that step. So each round is scaled to the level of the median round.
void take_turns(std::vector<Turn> turns, int64_t calls);

class Stopwatch {
 public:
  explicit Stopwatch(Rig& rig, int held_units = 0);

  Lap capture(int64_t calls, const std::function<void(int64_t)>& call);
  // The same, with a small kernel after each call, launched in the ordinary way.
  Lap capture_spaced(int64_t calls, const std::function<void(int64_t)>& call);
  void replay(const Lap& lap);  // without timing it; the first replay of a graph is slow
  void time(Lap& lap);

 private:
  Rig& rig_;
  Owned start_, stop_;
  int64_t flush_bytes_;
  Owned flush_;
  std::optional<Hold> hold_;
};

}  // namespace gemmjit
