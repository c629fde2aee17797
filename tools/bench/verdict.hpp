// From timings to a few lines on how we stand against the vendor.
#pragma once

#include <string>
#include <vector>

#include "tools/check/campaign.hpp"

namespace gemmjit {

struct Score {
  std::string problem;
  int64_t calls = 1;
  Figures figures;     // with no time if it failed
  double best_us = 0;  // of all its plans that were timed
  bool is_f32 = false;

  [[nodiscard]] double ratio() const { return figures.vendor_us / figures.us; }
  [[nodiscard]] bool has_ratio() const { return figures.us > 0 && figures.vendor_us > 0; }
};

// The problems of one file.
struct Suite {
  std::string name;
  std::vector<Score> scores;
};

// Of the ratios to the peer; 0 if there are none.
double mean_ratio(const Suite& suite);

std::string verdict(const Suite& suite);

}  // namespace gemmjit
