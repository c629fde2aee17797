// Reads text as a workload, and gives the outcome in a form that is easy to compare.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "jit/problem_text.hpp"
#include "tools/workload/reader.hpp"

namespace gemmjit::testing {

struct Reading {
  Workload workload;
  std::string lines;     // each job as one of gemmjit's own lines
  std::string messages;  // a line each

  [[nodiscard]] bool says(std::string_view part) const { return messages.find(part) != std::string::npos; }
};

inline Reading read(std::string_view text, ReaderOptions options = {}) {
  Reading reading;
  options.report = [&](const std::string& message) { reading.messages += message + '\n'; };
  Reader reader(options);
  reader.read_text("file", text);
  reading.workload = reader.finish();
  for (const Job& job : reading.workload.jobs) {
    reading.lines += job.range ? to_string(*job.range) : to_string(job.problem);
    if (job.alpha != 1.0) reading.lines += " alpha=" + to_string(job.alpha);
    if (job.beta != 0.0) reading.lines += " beta=" + to_string(job.beta);
    if (job.calls != 1) reading.lines += fmt::format(" calls={}", job.calls);
    reading.lines += '\n';
  }
  return reading;
}

// What must hold whatever the text was. Returns the first rule that is broken, or nothing.
inline std::string_view broken_rule(const Reading& reading) {
  if (reading.workload.jobs.empty() && reading.workload.skipped == 0) return "nothing was read, and nothing skipped";
  if (reading.workload.skipped > 0 && reading.messages.empty()) return "something was skipped in silence";
  for (const char c : reading.messages) {
    if (c != '\n' && (c < ' ' || c > '~')) return "a message holds a character that is not printable";
  }
  for (const Job& job : reading.workload.jobs) {
    if (canonical(job.problem) != job.problem) return "a problem is not canonical";
    if (parse_problem(to_string(job.problem)) != job.problem) return "a problem's line says another problem";
  }
  return {};
}

}  // namespace gemmjit::testing
