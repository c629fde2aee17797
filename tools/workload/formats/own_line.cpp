// gemmjit's own lines: `m=4096 n=1..64 k=1024 type=bf16 op=TN`.
#include <cctype>
#include <cmath>
#include <map>

#include "jit/problem_text.hpp"
#include "tools/workload/fields.hpp"
#include "tools/workload/format.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

// Tells a problem, even a mistyped one, from a log's other text by how many of the main keys it has.
int main_keys_in(std::string_view line) {
  int keys = 0;
  for (auto word = take_word(line); !word.empty(); word = take_word(line)) {
    const bool is_size = word.size() > 1 && word[1] == '=' && (word[0] == 'm' || word[0] == 'n' || word[0] == 'k');
    if (is_size || word.starts_with("type=") || word.starts_with("op=")) ++keys;
  }
  return keys;
}

// The line from its first size on, if it gives numbers to m, n and k in any case and spacing. Else nothing.
std::string_view loose_sizes(std::string_view line) {
  unsigned seen = 0;
  size_t first = line.size();
  for (size_t at = line.find('='); at != std::string_view::npos; at = line.find('=', at + 1)) {
    size_t end = at;
    while (end > 0 && is_blank(line[end - 1])) --end;
    if (end == 0) continue;
    const size_t axis = std::string_view("mnkMNK").find(line[end - 1]);
    if (axis == std::string_view::npos) continue;
    const unsigned char before = end > 1 ? line[end - 2] : ' ';
    if (std::isalnum(before) != 0 || before == '_' || before == '-') continue;
    const std::string_view value = trimmed(line.substr(at + 1));
    if (value.empty() || value.front() < '0' || value.front() > '9') continue;
    seen |= 1U << (axis % 3);
    first = std::min(first, end - 1);
  }
  return seen == 0b111 ? line.substr(first) : std::string_view();
}

class OwnLineFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    in_script_ = in_script_ || line.starts_with("#!");
    if (!near_misses_.empty() && contains(line, "$")) {
      for (const char* use : {"$m", "$M", "${m", "${M"}) sizes_are_variables_ |= contains(line, use);
    }
    if (!contains(line, "=")) return false;
    line = unquoted(line.substr(0, line.find(" #")));
    if (const std::string_view own = own_part(line); !own.empty()) {
      has_own_lines_ = true;
      findings.record(number, own, read_own_line);
      return true;
    }
    if (in_script_ || std::ssize(near_misses_) > limits::messages) return false;
    if (const std::string_view sizes = loose_sizes(line); !sizes.empty())
      near_misses_.try_emplace(quote(sizes), number);
    return false;
  }

  // Only the whole file tells whether a near miss was meant as a problem, is a log's other text, or sets variables.
  void finish(Findings& findings) override {
    if (sizes_are_variables_ && !has_own_lines_) return;
    std::map<int64_t, std::string_view> by_line;
    for (const auto& [sizes, number] : near_misses_) by_line[number] = sizes;
    for (const auto& [number, sizes] : by_line) {
      const std::string reason = fmt::format(
          "{} is not read as a problem: write m=4 n=4 k=4, in lower case and with no blanks round =; after other text "
          "it needs type= or op= too",
          sizes);
      has_own_lines_ ? findings.skip(number, reason) : findings.note(number, reason);
    }
  }

  // The line without any timestamp or other text before the problem. Nothing if it is not one of ours.
  [[nodiscard]] std::string_view own_part(std::string_view line) const {
    const int keys = main_keys_in(line);
    // In a script, `m=4 n=4 k=4` sets three variables.
    if (keys < (in_script_ ? 4 : 2) || contains(line, "$") || contains(line, "; ")) return {};
    for (std::string_view rest = line; !contains(take_word(rest), "="); line = rest) {
      if (keys < 4) return {};  // too little to go by after other text
    }
    return line;
  }

  bool in_script_ = false;
  bool has_own_lines_ = false;
  bool sizes_are_variables_ = false;
  std::map<std::string, int64_t> near_misses_;  // the first line of each
};

// As the API does.
void require_whole(std::string_view name, double scalar) {
  if (scalar != std::trunc(scalar) || scalar < INT32_MIN || scalar > INT32_MAX) {
    reject("{} is {}, but i8 inputs need a whole number of 32 bits", name, scalar);
  }
}

}  // namespace

std::optional<Job> read_own_line(std::string_view line, Findings& /*findings*/) {
  const ProblemLine read = parse_line(line);
  const auto& [m, n, k, batch] = read.range.sizes;
  Job job{.problem = with_sizes(read.range.pattern, {m.last, n.last, k.last, batch.last}),
          .alpha = read.alpha,
          .beta = read.beta,
          .calls = read.calls};
  if (accumulator(job.problem) == Type::i32) {
    require_whole("alpha", job.alpha);
    require_whole("beta", job.beta);
  }
  if (count(read.range) > 1) job.range = read.range;
  if (!read.plan.empty()) job.plan = parse_plan(read.plan);
  return job;
}

std::unique_ptr<Format> own_line_format() { return std::make_unique<OwnLineFormat>(); }

}  // namespace gemmjit
