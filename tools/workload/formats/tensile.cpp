// Finds a Tensile benchmark file in the text, whether it is whole, stands amid a web page or has lost its indentation.
#include "tools/workload/formats/tensile.hpp"

#include "tools/workload/fields.hpp"
#include "tools/workload/format.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view problems_key = "BenchmarkProblems:";

size_t indent_of(std::string_view line) { return std::min(line.size(), line.find_first_not_of(" \t")); }

// Sections that define an anchor are kept too, since BenchmarkProblems may refer to them.
bool opens_wanted_section(std::string_view text) {
  return text.starts_with(problems_key) || text.starts_with("GlobalParameters:") ||
         text.starts_with("TestParameters:") || contains(text, ": &");
}

// Lines that cannot stand at the margin of a file that has its indentation.
bool is_nested_deeply(std::string_view text) {
  return text.starts_with("OperationType:") || text.starts_with("- Exact:") || text.starts_with("- Range:");
}

class TensileFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& /*findings*/) override {
    const std::string_view text = trimmed(line);
    if (first_line_ == 0 && !opens_wanted_section(text)) return false;
    if (first_line_ == 0) first_line_ = last_line_ = number;
    if (text.starts_with(problems_key) && !margin_) margin_ = indent_of(line);
    flat_ = flat_ || (indent_of(line) <= margin_ && is_nested_deeply(text));
    if (text_.size() <= limits::yaml_bytes) {
      text_.append(number - last_line_, '\n').append(line);
      last_line_ = number;
    }
    return false;
  }

  void finish(Findings& findings) override {
    if (!margin_) return;
    if (text_.size() > limits::yaml_bytes) {
      throw Unreadable{fmt::format("the Tensile file is longer than the limit of {} bytes", limits::yaml_bytes)};
    }
    if (flat_) return read_flat(findings);
    const Yaml document = parse_yaml(wanted_sections(*margin_), first_line_);
    for (const Yaml& setting : document["GlobalParameters"].items) read_global(setting);
    for (const Yaml& section : document.items) {
      if (section.key != "BenchmarkProblems") continue;
      for (const Yaml& problem : section.items) read_problem(problem, findings);
    }
  }

  // The text with all else blanked out, so that lines keep their numbers.
  [[nodiscard]] std::string wanted_sections(size_t margin) const {
    std::string kept;
    bool wanted = false;
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = take_until(rest, "\n");
      const std::string_view text = trimmed(line);
      const bool is_item = text == "-" || text.starts_with("- ");
      if (!text.empty() && indent_of(line) <= margin && !is_item) wanted = opens_wanted_section(text);
      kept.append(wanted && !text.empty() ? line : "").push_back('\n');
    }
    return kept;
  }

  // A ProblemType, then groups of kernels and sizes.
  void read_problem(const Yaml& problem, Findings& findings) {
    for (size_t index = 1; index < problem.items.size(); ++index) {
      const Yaml& group = problem.items[index];
      const Forks forks = tensile_forks(group, findings);
      for (const Yaml& parameter : group["BenchmarkFinalParameters"].items) {
        for (const Yaml& sizes : parameter["ProblemSizes"].items) read_sizes(problem.items[0], sizes, forks, findings);
      }
    }
  }

  // Without indentation, a line's first word must say what it is. That serves for types and sizes, but not for knobs.
  void read_flat(Findings& findings) {
    findings.note(first_line_,
                  "this Tensile file has lost its indentation: its problems were read, but its knobs were not read");
    Yaml type{.kind = Yaml::Kind::map};
    bool in_type = false;
    int64_t number = first_line_;
    for (std::string_view rest = text_; !rest.empty(); ++number) {
      const std::string_view line = trimmed(take_until(rest, "\n"));
      std::string_view value = line.substr(std::min(line.size(), line.find_first_not_of("- ")));
      const std::string key(trimmed(take_until(value, ":")));
      const Yaml pair{.key = key, .text = std::string(unquoted(take_until(value, "#")))};
      if (is_among(key, "Exact Range")) {
        for (const Yaml& sizes : parse_yaml(std::string(line), number).items)
          read_sizes(type, sizes, nullptr, findings);
      } else if (key.ends_with("Parameters") || key == "BenchmarkProblems") {
        in_type = false;
      } else if (in_type ||
                 is_among(key, "OperationType DataType DestDataType TransposeA TransposeB UseBeta Batched")) {
        if (!std::exchange(in_type, true)) type.items.clear();
        if (!pair.text.empty() && !key.starts_with('#')) type.items.push_back(pair);
      } else {
        read_global(pair);
      }
    }
  }

  // Tensile fills alpha and beta by a code, of which 0, 1 and 2 stand for themselves.
  void read_global(const Yaml& setting) {
    const int code = to_number<int>(setting.text).value_or(2);
    const double value = code == 0 || code == 1 ? code : 2;
    if (setting.key == "DataInitTypeAlpha") alpha_ = value;
    if (setting.key == "DataInitTypeBeta") beta_ = value;
  }

  void read_sizes(const Yaml& type, const Yaml& sizes, const Forks& forks, Findings& findings) {
    for (const Yaml& entry : sizes.items) {
      try {
        findings.at_line(entry.line);
        std::vector<Job> jobs = tensile_jobs(type, entry, findings);
        listed_ += std::ssize(jobs);
        if (listed_ > limits::listed_problems) {
          throw Unreadable{
              fmt::format("with repeats, it lists more problems than the limit of {}", limits::listed_problems)};
        }
        for (Job& job : jobs) {
          job.alpha = alpha_;
          job.beta *= beta_;
          if (forks) job.knobs = {forks};
          findings.add(std::move(job));
        }
      } catch (const Error& error) {
        findings.skip(entry.line, error.what());
      }
    }
  }

  std::string text_;
  int64_t first_line_ = 0;  // 0 until the file is seen to begin
  int64_t last_line_ = 0;
  std::optional<size_t> margin_;  // the indentation of BenchmarkProblems
  bool flat_ = false;
  double alpha_ = 1;
  double beta_ = 0;
  int64_t listed_ = 0;
};

}  // namespace

std::unique_ptr<Format> tensile_format() { return std::make_unique<TensileFormat>(); }

}  // namespace gemmjit
