// Follows a shell script far enough to see the commands that it would run: variables, `for` loops and functions.
// It runs nothing, and so cannot know a condition: it takes every branch, and a `while` loop once.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/workload/shell/statements.hpp"
#include "tools/workload/shell/variables.hpp"

namespace gemmjit::shell {

class Interpreter {
 public:
  // Is given each command, expanded, and what had to be guessed to get there, if anything.
  using Visitor = std::function<void(std::string_view command, int64_t line, const std::string& guess)>;

  explicit Interpreter(std::optional<Words> arguments) : variables_(std::move(arguments)) {}

  // Whether a line could change what later commands mean, or must wait for the end of its block. Much quicker than
  // `feed`.
  [[nodiscard]] bool cares_about(std::string_view line) const;

  // Throws Unreadable past the limits.
  void feed(std::string_view line, int64_t number, const Visitor& visit);

  // Runs a block that the file left open, and returns its line, or 0 if there was none.
  int64_t finish(const Visitor& visit);

 private:
  using Body = std::vector<Statement>;

  // A loop or a function, while its statements are gathered.
  struct Block {
    std::optional<Statement> header;
    Body body;
    int depth = 0;
  };

  void feed(Block& block, const Statement& statement, const Visitor& visit);
  void close(Block& block, const Visitor& visit);
  void run_loop(const Statement& header, const Body& body, const Visitor& visit);
  void run_body(const Body& body, const Visitor& visit);
  void run_command(const Statement& statement, const Visitor& visit);
  bool run_builtin(const Words& words);
  void forget_names_in(const Words& words);
  void charge(size_t bytes);

  Variables variables_;
  std::map<std::string, std::shared_ptr<const Body>, std::less<>> functions_;
  Block top_;
  int nesting_ = 0;
  int branches_ = 0;       // open `if` and `case`
  int unknown_loops_ = 0;  // being run once, for want of their count
  size_t held_bytes_ = 0;  // of the open block and the functions
  size_t function_bytes_ = 0;
  int64_t work_ = 0;
};

}  // namespace gemmjit::shell
