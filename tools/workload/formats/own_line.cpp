// gemmjit's own lines: `m=4096 n=1..64 k=1024 type=bf16 op=TN`.
#include <algorithm>
#include <cmath>

#include "jit/problem_text.hpp"
#include "tools/workload/fields.hpp"
#include "tools/workload/format.hpp"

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

// Without any quotes around all of it. Those of an expression at its end stay.
std::string_view unwrapped(std::string_view line) {
  const std::string_view bare = unquoted(line);
  const std::string_view expression = quoted_expression(line);
  return expression.empty() ? bare : std::string_view(bare.begin(), std::max(bare.end(), expression.end()));
}

// What stands in a quoted expression is for its parser to refuse.
size_t find_outside_expression(std::string_view line, std::string_view text) {
  const std::string_view expression = quoted_expression(line);
  const size_t at = line.find(text);
  if (expression.empty() || at < static_cast<size_t>(expression.begin() - line.begin())) return at;
  return line.find(text, expression.end() - line.begin());
}

class OwnLineFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    in_script_ = in_script_ || line.starts_with("#!");
    if (!contains(line, "=")) return false;
    const std::string_view own = own_part(unwrapped(line.substr(0, find_outside_expression(line, " #"))));
    if (own.empty()) return false;
    findings.take_for_a_list();
    findings.record(number, own, read_own_line);
    return true;
  }

  // The line without any timestamp or other text before the problem. Nothing if it is not one of ours.
  [[nodiscard]] std::string_view own_part(std::string_view line) const {
    const int keys = main_keys_in(line);
    // In a script, `m=4 n=4 k=4` sets three variables.
    const size_t variable = in_script_ ? line.find('$') : find_outside_expression(line, "$");
    const bool is_shell =
        variable != std::string_view::npos || (contains(line, "; ") && quoted_expression(line).empty());
    if (keys < (in_script_ ? 4 : 2) || is_shell) return {};
    for (std::string_view rest = line; !contains(take_word(rest), "="); line = rest) {
      if (keys < 4) return {};  // too little to go by after other text
    }
    return line;
  }

  bool in_script_ = false;
};

// As the API does.
void require_whole(std::string_view name, double scalar) {
  if (scalar != std::trunc(scalar) || scalar < INT32_MIN || scalar > INT32_MAX) {
    reject("{} is {}, but i8 inputs need a whole number of 32 bits", name, scalar);
  }
}

}  // namespace

std::string_view quoted_expression(std::string_view line) {
  take_until(line, "epilogue=");
  if (!line.starts_with('\'') && !line.starts_with('"')) return {};
  return line.substr(0, std::min(line.find(line[0], 1), line.size() - 1) + 1);
}

std::optional<Job> read_own_line(std::string_view line, Findings& /*findings*/) {
  const ProblemLine read = parse_line(line);
  const auto& [m, n, k, batch] = read.range.sizes;
  Job job{.problem = with_sizes(read.range.pattern, {m.last, n.last, k.last, batch.last}),
          .alpha = read.alpha,
          .beta = read.beta,
          .routing = read.routing,
          .calls = read.calls};
  if (accumulator(job.problem) == Type::i32) {
    require_whole("alpha", job.alpha.real());
    require_whole("beta", job.beta.real());
  }
  if (count(read.range) > 1) job.range = read.range;
  if (!read.plan.empty()) job.plan = parse_plan(read.plan);
  return job;
}

std::unique_ptr<Format> own_line_format() { return std::make_unique<OwnLineFormat>(); }

}  // namespace gemmjit
