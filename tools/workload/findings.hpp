// Collects what the formats find in one file: jobs, skipped GEMMs and notes.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "jit/error.hpp"
#include "tools/workload/job_set.hpp"

namespace gemmjit {

// Gives up on the record at hand. The reason is reported with its line.
template <typename... Values>
[[noreturn]] void reject(fmt::format_string<Values...> reason, Values&&... values) {
  throw Error(Cause::invalid_argument, fmt::format(reason, std::forward<Values>(values)...));
}

class Findings {
 public:
  using Report = std::function<void(const std::string& message)>;
  // The job that a record describes, its problem not yet canonical; nothing if it is no GEMM. Throws an Error to skip.
  using Parser = std::optional<Job> (*)(std::string_view record, Findings& findings);

  // The libraries can log one call in several ways at once. An echo counts only if no command gives the same problem.
  enum class Role { command, echo };

  Findings(std::string file, Report report) : file_(std::move(file)), report_(std::move(report)) {}

  // A record that was seen before is counted without being parsed or reported again. That is what makes long logs
  // quick, so leave timestamps and pointers out of it.
  void record(int64_t line, std::string_view text, Parser parser, Role role = Role::command);

  // For formats whose records are not lines: where the next jobs and notes come from, and a job. `add` may throw an
  // Error.
  void at_line(int64_t line) { line_ = line; }
  void add(Job job) { store(line_, std::move(job), Role::command); }

  void skip(int64_t line, std::string_view reason);

  // Says how something was read, once for the file. Inside a parser the line is that of the record.
  void note(const std::string& text) { note(line_, text); }
  void note(int64_t line, const std::string& text);

  [[nodiscard]] bool has_commands() const { return has_commands_; }
  [[nodiscard]] bool empty() const { return !has_jobs_ && skipped_ == 0; }
  [[nodiscard]] int64_t skipped() const { return skipped_; }
  std::vector<Job> take_jobs();

 private:
  // What a record came to: calls of a job, or none.
  struct Outcome {
    size_t index = 0;
    int64_t calls = 0;
  };
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  JobSet& set_for(Role role) { return role == Role::command ? commands_ : echoes_; }
  Outcome store(int64_t line, Job job, Role role);
  void say(int64_t line, std::string_view text);

  std::string file_;
  Report report_;
  JobSet commands_;
  JobSet echoes_;
  std::unordered_map<std::string, Outcome, TextHash, std::equal_to<>> seen_;
  size_t seen_bytes_ = 0;
  std::set<std::string> notes_;
  int64_t line_ = 0;
  int64_t skipped_ = 0;
  int64_t messages_ = 0;
  bool has_commands_ = false;
  bool has_jobs_ = false;
};

}  // namespace gemmjit
