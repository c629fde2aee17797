// A script's variables, and the expansion of words. What the file does not settle keeps its `$`, so that a reader that
// needs the value can say which one is missing, and one that does not (`--iters $N`) goes on.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gemmjit::shell {

using Words = std::vector<std::string>;

class Variables {
 public:
  explicit Variables(std::optional<Words> arguments) : arguments_(std::move(arguments)) {}

  // The fields that the words become. Throws Unreadable past the limits.
  Words expand(std::span<const std::string> words);

  // Carries out `name=value`, `name+=value` or `name=(a b c)`. A guess is a value that the script might not set.
  // Returns the bytes that the variable now takes.
  size_t assign(std::string_view assignment, bool is_guess);
  void set(std::string_view name, Words values, bool is_guess);
  void forget(std::string_view name);

  // The name of a guessed variable that was expanded since the last call, or nothing.
  std::string take_guess();

  std::optional<Words>& arguments() { return arguments_; }  // $1, $2, ...; nothing if none were given

 private:
  struct Variable {
    Words values;
    bool is_guess = false;
  };
  class Builder;

  void expand_word(std::string_view word, Builder& fields, bool quoted, int depth);
  size_t substitute(std::string_view text, Builder& fields, bool quoted, int depth);
  std::optional<Words> parameter(std::string_view text, int depth);
  std::optional<Words> command_output(std::string_view command, int depth);
  std::optional<Words> value_of(std::string_view name);
  std::optional<int64_t> arithmetic(std::string_view expression);
  std::string joined(std::string_view word, int depth);

  std::map<std::string, Variable, std::less<>> variables_;
  std::optional<Words> arguments_;
  std::string guess_;
  size_t bytes_ = 0;
};

bool is_assignment(std::string_view word);
size_t bytes_of(const Words& words);  // that they take in memory

}  // namespace gemmjit::shell
