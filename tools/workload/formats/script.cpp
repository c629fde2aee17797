// Commands of rocblas-bench, hipblaslt-bench and ckProfiler: in a shell script, in a log, or amid any other text.
#include <array>

#include "tools/workload/format.hpp"
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/limits.hpp"
#include "tools/workload/shell/interpreter.hpp"

namespace gemmjit {
namespace {

struct Program {
  std::string_view name;
  Findings::Parser parser;
  bool takes_flags;
  std::array<std::string_view, 2> telltales;  // by which it is known when a variable hides its name
};
constexpr std::array<Program, 3> programs{{
    {"rocblas-bench", read_rocblas_bench, true, {" --transposeA ", " -f gemm"}},
    {"hipblaslt-bench", read_hipblaslt_bench, true, {" --transA ", " --api_method "}},
    {"ckProfiler", read_ck_profiler, false, {" gemm", " $1 $2 $3 $4 $5 $6 $7 "}},
}};

struct Call {
  const Program* program = nullptr;
  std::string_view command;  // from the program's name on
};

// A word processor turns hyphens into en and em dashes. Such a command is still one, and its reader will say what is
// wrong.
bool begins_with_dash(std::string_view text) {
  return text.starts_with('-') || text.starts_with("\u2013") || text.starts_with("\u2014");
}

Call find_call(std::string_view text) {
  for (const Program& program : programs) {
    for (size_t at = text.find(program.name); at != std::string_view::npos; at = text.find(program.name, at + 1)) {
      const std::string_view rest = text.substr(at + program.name.size());
      if (rest.empty() || !is_blank(rest.front())) continue;
      if (!program.takes_flags || begins_with_dash(trimmed(rest))) return {&program, text.substr(at)};
    }
  }
  std::string_view rest = text;
  if (!contains(take_word(rest), "$")) return {};
  for (const Program& program : programs) {
    for (const std::string_view telltale : program.telltales) {
      if (program.takes_flags ? contains(rest, telltale) : rest.starts_with(telltale)) return {&program, text};
    }
  }
  return {};
}

bool has_shell_syntax(std::string_view text) {
  static constexpr auto special = [] {
    std::array<bool, 256> table{};
    for (const unsigned char c : std::string_view("\\\"'`;&|<>()#")) table[c] = true;
    return table;
  }();
  bool found = false;
  for (const unsigned char c : text) found |= special[c];
  return found;
}

// A spreadsheet pads its rows with commas.
std::string_view unpadded(std::string_view text) { return text.substr(0, text.find_last_not_of(", \t") + 1); }

class ScriptFormat : public Format {
 public:
  explicit ScriptFormat(const std::optional<shell::Words>& args) : shell_(args) {}

 private:
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    line = unpadded(line);
    if (joined_.empty()) {
      first_line_ = number;
      check_for_lost_backslash(trimmed(line), findings);
      in_list_ = contains(line, "=(") && !contains(line, ")") && shell_.cares_about(line);
    }
    if (in_list_) line = line.substr(0, line.find(" #"));
    in_list_ = in_list_ && !contains(line, ")");
    const bool continues = line.ends_with('\\') || in_list_;
    if (!continues && joined_.empty()) return read(line, findings);

    joined_.append(line.substr(0, line.size() - (line.ends_with('\\') ? 1 : 0))).append(in_list_ ? " " : "");
    if (joined_.size() > limits::line_bytes) {
      findings.skip(first_line_,
                    fmt::format("the continued line is longer than the limit of {} bytes", limits::line_bytes));
      joined_.clear();
    }
    if (!continues) read(std::exchange(joined_, {}), findings);
    last_line_ = number;
    return true;
  }

  void finish(Findings& findings) override {
    read(std::exchange(joined_, {}), findings);
    const int64_t unclosed = shell_.finish(visitor(findings));
    if (unclosed != 0) findings.note(unclosed, "the loop or function that begins here has no end");
  }

  bool read(std::string_view line, Findings& findings) {
    last_line_ = first_line_;
    had_call_ = false;
    if (!shell_.cares_about(line)) {
      const Call call = find_call(line);
      if (call.program == nullptr) return false;
      if (trimmed(line).starts_with("echo ")) return true;
      if (!has_shell_syntax(call.command)) return record(call, first_line_, findings);
    }
    shell_.feed(line, first_line_, visitor(findings));
    return true;
  }

  shell::Interpreter::Visitor visitor(Findings& findings) {
    return [&](std::string_view command, int64_t line, const std::string& guess) {
      const Call call = find_call(command);
      if (call.program == nullptr) return;
      if (!guess.empty()) findings.note(line, guess);
      record(call, line, findings);
    };
  }

  bool record(const Call& call, int64_t line, Findings& findings) {
    had_call_ = true;
    // Prose that quotes a command may leave the closing quote on it.
    const std::string_view command = call.command.substr(0, call.command.find_last_not_of(" `\"',") + 1);
    findings.record(line, command, call.program->parser);
    return true;
  }

  void check_for_lost_backslash(std::string_view line, Findings& findings) const {
    if (!had_call_ || first_line_ != last_line_ + 1 || !line.starts_with('-')) return;
    if (shell::name_length(line.substr(line.starts_with("--") ? 2 : 1)) == 0) return;
    findings.skip(first_line_, "these flags follow a command that does not end in \\, which was read without them");
  }

  shell::Interpreter shell_;
  std::string joined_;    // the lines so far of one that is continued
  bool in_list_ = false;  // inside `name=( ... )`, which goes on without backslashes
  bool had_call_ = false;
  int64_t first_line_ = 0;
  int64_t last_line_ = 0;
};

}  // namespace

std::unique_ptr<Format> script_format(const std::optional<std::vector<std::string>>& args) {
  return std::make_unique<ScriptFormat>(args);
}

}  // namespace gemmjit
