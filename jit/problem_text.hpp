// gemmjit's own one-line text for a problem: `m=4096 n=8 k=1024 type=bf16 op=TN`.
#pragma once

#include <string>
#include <string_view>

#include "jit/problem.hpp"

namespace gemmjit {

// The shortest line that says a canonical problem. It is stored in caches, so every later release must read it.
std::string to_string(const Problem& problem);

// The canonical problem that a line says. Throws an Error that names the key at fault.
Problem parse_problem(std::string_view line);

}  // namespace gemmjit
