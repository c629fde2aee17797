#include "tools/bench/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace gemmjit {
namespace {

using Measure = std::function<double(const Score&)>;

double sum(const std::vector<Score>& scores, const Measure& measure) {
  double total = 0;
  for (const Score& score : scores) total += measure(score);
  return total;
}

double geometric_mean(const std::vector<Score>& scores, const Measure& measure) {
  return std::exp(sum(scores, [&](const Score& s) { return std::log(measure(s)); }) /
                  static_cast<double>(scores.size()));
}

std::vector<Score> those(std::span<const Score> scores, const std::function<bool(const Score&)>& wanted) {
  std::vector<Score> kept;
  std::ranges::copy_if(scores, std::back_inserter(kept), wanted);
  return kept;
}

std::string against_peer(std::vector<Score> scores) {
  const auto total = [&](double Figures::*us) {
    return sum(scores, [&](const Score& s) { return static_cast<double>(s.calls) * s.figures.*us; });
  };
  std::string text = fmt::format("  peer / ours   {:.3f} geometric mean of {}; {:.3f} in total time, by call counts\n",
                                 geometric_mean(scores, &Score::ratio), scores.size(),
                                 total(&Figures::vendor_us) / total(&Figures::us));
  std::ranges::sort(scores, {}, &Score::ratio);
  for (size_t i = 0; i < std::min<size_t>(scores.size(), 3); ++i) {
    text += fmt::format("  {:<14}{:.3f} {}\n", i == 0 ? "worst" : "", scores[i].ratio(), scores[i].problem);
  }
  return text;
}

}  // namespace

std::string verdict(const std::string& title, std::span<const Score> scores) {
  std::vector<Score> timed = those(scores, [](const Score& s) { return s.figures.us > 0; });
  std::string text = fmt::format("{}: {} timed", title, timed.size());
  if (timed.size() != scores.size()) text += fmt::format(", {} FAILED", scores.size() - timed.size());
  text += '\n';
  if (timed.empty()) return text;

  if (std::vector<Score> rated = those(timed, &Score::has_ratio); !rated.empty()) text += against_peer(rated);
  if (const auto floored = those(timed, [](const Score& s) { return s.figures.floor_us > 0; }); !floored.empty()) {
    text += fmt::format("  ours / floor  {:.3f}\n",
                        geometric_mean(floored, [](const Score& s) { return s.figures.us / s.figures.floor_us; }));
  }
  if (const double gain = geometric_mean(timed, [](const Score& s) { return s.figures.us / s.best_us; }); gain > 1) {
    text += fmt::format("  ours / best   {:.3f} against the fastest plan tried\n", gain);
  }
  std::ranges::sort(timed, {}, [](const Score& s) { return s.figures.noise; });
  return text + fmt::format("  noise         {:.1f}% at the median, {:.1f}% at worst\n",
                            100 * timed[timed.size() / 2].figures.noise, 100 * timed.back().figures.noise);
}

}  // namespace gemmjit
