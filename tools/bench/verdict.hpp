// From timings to a few lines on how we stand against the vendor.
#pragma once

#include <span>
#include <string>

#include "tools/check/campaign.hpp"

namespace gemmjit {

struct Score {
  std::string problem;
  int64_t calls = 1;
  Figures figures;     // with no time if it failed
  double best_us = 0;  // of all its plans that were timed

  [[nodiscard]] double ratio() const { return figures.vendor_us / figures.us; }
  [[nodiscard]] bool has_ratio() const { return figures.us > 0 && figures.vendor_us > 0; }
};

std::string verdict(const std::string& title, std::span<const Score> scores);

}  // namespace gemmjit
