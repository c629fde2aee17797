#include "tools/workload/shell/interpreter.hpp"

#include <algorithm>
#include <utility>

#include "tools/workload/fields.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit::shell {
namespace {

constexpr std::string_view declarations = "export local readonly declare typeset";

bool is_loop(const Statement& s) { return is_among(s.words[0], "for while until") || s.words[0].starts_with("for(("); }
bool is_function(const Statement& s) { return s.words.size() > 1 && (s.words[0] == "function" || s.words[1] == "()"); }
bool opens(const Statement& s) { return s.words[0] == "do" || s.words[0] == "{"; }
bool closes(const Statement& s) { return s.words[0] == "done" || s.words[0] == "}"; }

}  // namespace

bool Interpreter::cares_about(std::string_view line) const {
  if (top_.header || contains(line, "$")) return true;
  const std::string_view first = take_word(line);
  if (name_length(first) == 0) return first.starts_with("((");
  return is_assignment(first) || contains(first, "(") || trimmed(line).starts_with("()") ||
         functions_.contains(first) || is_among(first, declarations) ||
         is_among(first, "for while until function if then elif fi case esac read let unset set shift");
}

void Interpreter::feed(std::string_view line, int64_t number, const Visitor& visit) {
  for (const Statement& statement : split_statements(line, number)) {
    held_bytes_ = top_.depth == 0 ? function_bytes_ : held_bytes_ + bytes_of(statement.words);
    if (held_bytes_ > limits::script_bytes) {
      throw Unreadable{fmt::format("line {}: the script's loops and functions are longer than the limit of {} bytes",
                                   number, limits::script_bytes)};
    }
    feed(top_, statement, visit);
  }
}

int64_t Interpreter::finish(const Visitor& visit) {
  if (!top_.header || top_.depth == 0) return 0;
  const int64_t line = top_.header->line;
  close(top_, visit);
  return line;
}

// A header counts only once its `do` or `{` follows, so a sentence that begins with "for" opens nothing.
void Interpreter::feed(Block& block, const Statement& statement, const Visitor& visit) {
  if (block.depth > 0) {
    block.depth += static_cast<int>(opens(statement)) - static_cast<int>(closes(statement));
    if (block.depth > 0) return block.body.push_back(statement);
    close(block, visit);
  } else if (block.header && opens(statement)) {
    block.depth = 1;
  } else if (is_loop(statement) || is_function(statement)) {
    block.header = statement;
  } else {
    block.header.reset();
    run_command(statement, visit);
  }
}

void Interpreter::close(Block& block, const Visitor& visit) {
  Block closed = std::exchange(block, {});
  if (!closed.header) return;
  const Statement& header = *closed.header;
  if (is_loop(header)) return run_loop(header, closed.body, visit);
  for (const Statement& statement : closed.body) function_bytes_ += bytes_of(statement.words);
  functions_[header.words[header.words[0] == "function" ? 1 : 0]] = std::make_shared<Body>(std::move(closed.body));
}

void Interpreter::run_loop(const Statement& header, const Body& body, const Visitor& visit) {
  const Words& words = header.words;
  if (words[0] == "for" && words.size() > 2 && words[2] == "in") {
    Words values = variables_.expand(std::span(words).subspan(3));
    charge(bytes_of(values));
    for (std::string& value : values) {
      variables_.set(words[1], {std::move(value)}, false);
      run_body(body, visit);
    }
    return;
  }
  if (words[0].starts_with("for") || std::find(words.begin(), words.end(), "read") != words.end())
    forget_names_in(words);
  ++unknown_loops_;
  run_body(body, visit);
  --unknown_loops_;
}

void Interpreter::run_body(const Body& body, const Visitor& visit) {
  if (++nesting_ > limits::nesting) {
    throw Unreadable{fmt::format("the script's loops and functions nest deeper than the limit of {}", limits::nesting)};
  }
  Block block;
  for (const Statement& statement : body) {
    charge(bytes_of(statement.words));
    feed(block, statement, visit);
  }
  --nesting_;
}

void Interpreter::run_command(const Statement& statement, const Visitor& visit) {
  if (run_builtin(statement.words)) return;
  variables_.take_guess();
  Words words = variables_.expand(statement.words);
  if (words.empty()) return;
  charge(bytes_of(words));
  if (const auto function = functions_.find(words[0]); function != functions_.end()) {
    const std::shared_ptr<const Body> body = function->second;  // it may define itself anew
    words.erase(words.begin());
    std::optional<Words> outer = std::exchange(variables_.arguments(), std::move(words));
    run_body(*body, visit);
    variables_.arguments() = std::move(outer);
    return;
  }
  std::string command;
  for (const std::string& word : words) command.append(word).push_back(' ');
  std::string guess = variables_.take_guess();
  if (!guess.empty()) guess = fmt::format("{} is set under a condition, and is read with its last value", quote(guess));
  if (unknown_loops_ > 0) guess = "only `for ... in` loops are followed; this one is read once";
  visit(command, statement.line, guess);
}

bool Interpreter::run_builtin(const Words& words) {
  const std::string& first = words[0];
  std::optional<Words>& arguments = variables_.arguments();
  if (is_among(first, declarations) || std::all_of(words.begin(), words.end(), is_assignment)) {
    for (const std::string& word : words) {
      if (is_assignment(word)) charge(variables_.assign(word, branches_ > 0));
    }
  } else if (first == "then" || first == "case") {
    ++branches_;
  } else if (is_among(first, "elif fi esac")) {
    branches_ = std::max(branches_ - 1, 0);
  } else if (first == "shift") {
    const size_t count = words.size() > 1 ? to_number<size_t>(words[1]).value_or(1) : 1;
    if (arguments && count <= arguments->size())
      arguments = Words(arguments->begin() + static_cast<ptrdiff_t>(count), arguments->end());
  } else if (first == "set" && words.size() > 1 && words[1] == "--") {
    arguments = variables_.expand(std::span(words).subspan(2));
    charge(bytes_of(*arguments));
  } else if (is_among(first, "let unset") || first.starts_with("((") ||
             *std::find_if_not(words.begin(), words.end(), is_assignment) == "read") {
    forget_names_in(words);
  } else {
    return first == "echo" || first == "printf";
  }
  return true;
}

// These statements set variables in ways that are not followed, and a stale value would give a wrong problem.
void Interpreter::forget_names_in(const Words& words) {
  for (std::string_view rest : words) {
    while (!rest.empty()) {
      const size_t length = name_length(rest);
      variables_.forget(rest.substr(0, length));
      rest.remove_prefix(std::max<size_t>(length, 1));
    }
  }
}

// Outside loops and functions the work is bounded by the file's length, and a log may be of any length.
void Interpreter::charge(size_t bytes) {
  if (nesting_ == 0 && bytes <= limits::line_bytes) return;
  work_ += static_cast<int64_t>(bytes);
  if (work_ > limits::script_work) {
    throw Unreadable{fmt::format("the script's loops and functions come to more than the limit of {} MiB of commands",
                                 limits::script_work >> 20)};
  }
}

}  // namespace gemmjit::shell
