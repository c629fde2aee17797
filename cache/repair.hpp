// Finding damage, and getting past it without losing what is whole.
#pragma once

#include "cache/store.hpp"

namespace gemmjit::cache {

struct Verdict {
  int64_t kernels = 0;  // these three count what is whole
  int64_t problems = 0;
  int64_t tuned_plans = 0;
  std::vector<std::string> faults;
};

// Checks the file's structure and every checksum. It changes nothing.
Verdict verify(const std::string& path);

// Tells a file from a later one of the same name. 0 if there is none.
uint64_t file_identity(const std::string& path);

// Renames a damaged cache and its journal, and fills a new one with what can still be read: every tuned plan and
// problem, and kernels for as long as `time` allows. Returns the damaged file's new name, or nothing if the file is no
// longer the one with this identity, because another process got there first.
std::optional<std::string> set_aside(const std::string& path, uint64_t identity, std::chrono::milliseconds time);

}  // namespace gemmjit::cache
