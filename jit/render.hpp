// Turns a plan into kernel source: a block of named constants, then the family's template.
#pragma once

#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "jit/plan.hpp"
#include "jit/problem.hpp"
#include "jit/target.hpp"
#include "templates/common/arguments.cuh"

namespace gemmjit {

// Which sizes are constants. The three forms of one plan give the same bits.
//   exact:  all.
//   open_n: not n, batch, the batch strides, or the ld of a transposed B.
//   open:   none.
// The open forms also take the tile order and the count of K splits as arguments, so plans that differ only in those
// share a kernel.
enum class Form { exact, open_n, open };
constexpr std::array<Form, 3> forms{Form::exact, Form::open_n, Form::open};
std::string_view name_of(Form form);

struct Source {
  std::string name;  // of the main entry point
  std::string text;  // includes nothing
  std::string arch;
  Vendor vendor = Vendor::amd;
  std::vector<std::string> options;  // for the compiler, which adds the architecture's own
};

// For the block of constants: `using NAME = List<operand::c>;`
inline std::string operand_list(std::string_view name, const std::vector<Role>& members) {
  std::string list;
  for (const Role role : members) list += fmt::format("{}operand::{}", list.empty() ? "" : ", ", name_of(role));
  return fmt::format("using {} = List<{}>;\n", name, list);
}

constexpr std::string_view kernel_prefix = "gemm_";  // of every entry point

// Spells out all that goes into the source: on one target, equal names mean equal kernels. Much cheaper than `render`.
std::string kernel_name(const Problem& problem, const Plan& plan, Form form);

Source render(const Problem& problem, const Target& target, const Plan& plan, Form form);

// The sizes and knobs of a call, in every form. The caller fills in the pointers, alpha and beta.
kernel::Arguments arguments(const Problem& problem, const Plan& plan);

}  // namespace gemmjit
