// Splits a line of shell into statements and words. Quotes and `$` are left for expansion.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gemmjit::shell {

struct Statement {
  std::vector<std::string> words;  // never empty
  int64_t line = 0;
};

// Redirections and comments are dropped, and `do`, `then`, `else` and `{` are statements by themselves. It never
// fails, because the line may be no shell at all: a quote or bracket with no partner is an ordinary character.
std::vector<Statement> split_statements(std::string_view line, int64_t number);

// The length of the quoted or bracketed text that `text` begins with, both ends included; 0 if it does not end.
size_t enclosed_length(std::string_view text);

// The length of the variable's name that `text` begins with.
size_t name_length(std::string_view text);

}  // namespace gemmjit::shell
