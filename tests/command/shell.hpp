// Runs shell commands as a user would: in a folder and with a cache of their own, and the built programs on PATH.
#pragma once

#include <fmt/core.h>

#include "../cache/command.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit::testing {

class Shell {
 public:
  // Standard error is merged into the output. The one GPU is a simulated gfx942.
  [[nodiscard]] Result run(const std::string& command) const {
    const std::string script = fmt::format(
        "cd '{}' && export PATH='{}':$PATH GEMMJIT_CACHE=$PWD/cache.db GEMMJIT_RUNTIME='{}'"
        " && exec 2>&1\n{}",
        folder_ / "", built("").string(), simulator::library_path(), command);
    return Running({"-c", script}, "bash").finish();
  }

  std::string operator/(const std::string& name) const { return folder_ / name; }

 private:
  TempFolder folder_;
};

// Whether `text` is `pattern`, in which `...` stands for any text.
inline bool matches(std::string_view text, std::string_view pattern) {
  const size_t gap = pattern.find("...");
  if (gap == std::string_view::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, gap))) return false;
  for (size_t rest = gap; rest <= text.size(); ++rest) {
    if (matches(text.substr(rest), pattern.substr(gap + 3))) return true;
  }
  return false;
}

inline void check_run(const Shell& shell, const std::string& command, int status, const std::string& pattern) {
  const Result result = shell.run(command);
  INFO("$ ", command, "\n", result.out, "expected:\n", pattern);
  CHECK(result.status == status);
  CHECK(matches(result.out, pattern));
}

}  // namespace gemmjit::testing
