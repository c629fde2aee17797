// gemmjit's own one-line text for a problem: `m=4096 n=8 k=1024 type=bf16 op=TN`.
#pragma once

#include <string>
#include <string_view>

#include "jit/problem.hpp"
#include "jit/problem_range.hpp"
#include "jit/scalar.hpp"

namespace gemmjit {

// The shortest line that says a canonical problem. It is stored in caches, so every later release must read it.
std::string to_string(const Problem& problem);

// The canonical problem that a line says. Throws an Error that names the key at fault.
Problem parse_problem(std::string_view line);

// The same for a line in which a size may be `1..4096`, `64..4096:64` (with a step) or the name of an earlier size.
std::string to_string(const ProblemRange& range);
ProblemRange parse_range(std::string_view line);

// How `check` and `bench` fill a problem's groups: alike, as a model's router does, with most of them empty, or with
// ends and indices that are out of order and out of range.
enum class Routing : uint8_t { even, skewed, sparse, broken };
std::string_view name_of(Routing routing);

// All that a line can say. The functions above read only its problems.
struct ProblemLine {
  ProblemRange range;
  Scalar alpha = 1;
  Scalar beta = 0;
  Routing routing = Routing::skewed;
  int64_t calls = 1;
  std::string plan;  // empty unless forced
};
ProblemLine parse_line(std::string_view line);

}  // namespace gemmjit
