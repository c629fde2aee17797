// What the readers refuse to go beyond. docs/formats.md states the same figures.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gemmjit::limits {

constexpr size_t line_bytes = size_t{64} << 10;      // also of a record over several lines
constexpr int64_t problems = 100'000;                // distinct ones, and those of one range
constexpr int64_t listed_problems = 500'000;         // of a Tensile file, repeats included
constexpr int nesting = 32;                          // of YAML, of shell blocks and of arithmetic
constexpr size_t yaml_bytes = size_t{4} << 20;       // of a Tensile file
constexpr int64_t yaml_nodes = 1'000'000;            // with every alias written out
constexpr size_t forks = 4096;                       // kernels of one Tensile group
constexpr size_t script_bytes = size_t{4} << 20;     // of the variables, and of the functions and open loops
constexpr int64_t script_work = int64_t{256} << 20;  // bytes of the commands that loops and functions run
constexpr int64_t messages = 1000;                   // about one file

}  // namespace gemmjit::limits
