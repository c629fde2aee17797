#include "jit/render.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "jit/epilogue/reductions.hpp"
#include "jit/error.hpp"
#include "jit/families/split_k.hpp"
#include "jit/words.hpp"
#include "templates/embedded.hpp"

namespace gemmjit {
namespace {

constexpr int open = -1;

// The shape that a form compiles in, with `open` for whatever it takes as an argument.
kernel::Shape known_shape(const Problem& problem, const Plan& plan, Form form) {
  kernel::Shape s = arguments(problem, plan).shape;
  if (problem.ragged != Ragged::none) (problem.ragged == Ragged::n ? s.n : s.k) = open;
  for (const Role role : roles) {
    if (problem[role].span == Span::own) s.layouts[static_cast<size_t>(role)] = {open, open};
  }
  if (form == Form::exact) return s;
  s.n = s.batch = s.raster = open;
  if (s.split_k > 1) s.split_k = open;
  if (form == Form::open) s.m = s.k = open;
  for (const Role role : roles) {
    kernel::Layout& layout = s.layouts[static_cast<size_t>(role)];
    if (problem[role].exists() && (role >= Role::extra0 || problem.ragged != Ragged::none)) layout.stride = open;
    if (problem[role].span != Span::matrix) continue;
    layout.stride = is_ragged(problem, role) ? 0 : open;
    if (form == Form::open || (role == Role::b && problem.trans_b && problem.ragged != Ragged::k) ||
        has_ragged_rows(problem, role))
      layout.ld = open;
  }
  return s;
}

std::string constant(int64_t value) { return value == open ? "OPEN" : std::to_string(value); }
std::string in_name(int64_t value) { return value == open ? "X" : std::to_string(value); }

// What the kernel's name says of an operand: `_a_bf16_ld4096_align4`, `_bias_f32_row`.
std::string operand_name(Role role, const Operand& operand, const kernel::Layout& layout) {
  if (!operand.exists() || role == Role::ends || role == Role::index) return "";
  if (operand.span == Span::own)
    return fmt::format("_{}_{}_{}x{}{}", name_of(role), name_of(operand.type), operand.block.rows, operand.block.depth,
                       operand.inc == 1 ? "_inc1" : "");
  const bool is_matrix = operand.span == Span::matrix;
  return fmt::format("_{}_{}_{}{}{}", name_of(role), name_of(operand.type),
                     is_matrix ? "ld" + in_name(layout.ld) : std::string(name_of(operand.span)),
                     layout.stride > 0 ? fmt::format("_stride{}", layout.stride) : "",
                     is_matrix && operand.align < 16 ? fmt::format("_align{}", operand.align) : "");
}

std::string plan_name(Plan plan, const kernel::Shape& shape) {
  if (shape.raster == open) plan.raster = 1;
  if (shape.split_k == open) plan.split_k = 1;
  std::string name = to_string(plan);
  std::erase(name, '=');
  std::replace(name.begin(), name.end(), ',', '_');
  return shape.split_k == open ? name + "_splitX" : name;
}

std::string arch_number(const Target& target) {
  const std::string number((target.imitates() ? target.card->arch : target.arch).substr(3));
  return target.vendor == Vendor::amd ? number : number.substr(0, number.find_first_not_of("0123456789"));
}

// The block that stands in place of templates/common/constants.cuh.
std::string constants(const Problem& p, const Target& target, const Plan& plan, Form form) {
  const kernel::Shape s = known_shape(p, plan, form);
  std::string text = fmt::format("#define GEMMJIT_KERNEL {}\n", kernel_name(p, plan, form));
  text += fmt::format("#define GEMMJIT_ARCH 0x{}\n", arch_number(target));
  text += fmt::format("#define GEMMJIT_ACTIVATION {}\n", name_of(p.activation));
  if (p.epilogue) text += fmt::format("#define GEMMJIT_EXPRESSION \\\n{}\n", p.epilogue->code);
  text += fmt::format("#define GEMMJIT_REDUCES {:d}\n", reduction_bytes(p) != 0);
  text += fmt::format("#define GEMMJIT_TO_SCRATCH {:d}\n\nnamespace gemmjit::kernel {{\n\n", to_scratch(plan));
  const auto numbers = [&](std::string_view type, std::initializer_list<std::pair<std::string_view, int64_t>> values) {
    std::string list;
    for (const auto& [name, value] : values) list += fmt::format(", {} = {}", name, constant(value));
    text += fmt::format("constexpr {}{};\n", type, list.substr(1));
  };

  numbers("i64", {{"M", s.m}, {"N", s.n}, {"K", s.k}, {"BATCH", s.batch}});
  text += fmt::format("constexpr bool TRANS_A = {}, TRANS_B = {}, CONJ_A = {}, CONJ_B = {};\n", p.trans_a, p.trans_b,
                      p.conj_a, p.conj_b);
  text += fmt::format("using Acc = {};\n\nnamespace operand {{  // with their alignments, lds and strides\n",
                      name_of(accumulator(p)));
  for (const Role role : roles) {
    if (role >= Role::extra0 && !p[role].exists()) continue;
    constexpr std::array uses{"read", "stored", "summed", "largest"};
    const kernel::Layout& layout = s.layouts[static_cast<size_t>(role)];
    text +=
        fmt::format("using {0} = Operand<Role::{0}, Use::{1}, {2}, Span::{3}, {4}, {5}, {6}{7}>;\n", name_of(role),
                    uses.at(static_cast<size_t>(use_of(p, role))), name_of(p[role].type), name_of(p[role].span),
                    p[role].align, constant(layout.ld), constant(layout.stride), is_indirect(p, role) ? ", true" : "");
  }
  text += "}  // namespace operand\n";
  text +=
      operand_list("Inputs", roles_where(p, [&](Role role) { return role >= Role::extra0 && !is_written(p, role); }));
  text += operand_list("Stored", roles_where(p, [&](Role role) { return use_of(p, role) == Use::stored; }));
  text += operand_list("Reduced", roles_where(p, [&](Role role) { return use_of(p, role) >= Use::summed; }));
  text += fmt::format("constexpr Gate GATE = Gate::{};\nconstexpr int STORE_WIDTH = {};\n", name_of(p.gate),
                      store_width(p));

  text += fmt::format("constexpr Ragged RAGGED = Ragged::{};\nconstexpr Gather GATHER = Gather::{};\n",
                      name_of(p.ragged), name_of(p.gather));

  text += fmt::format("constexpr WeightFormat FORMAT = WeightFormat::{};\n", name_of(p.a_format));
  numbers("int", {{"BLOCK_ROWS_A", p.scale_a.block.rows},
                  {"BLOCK_DEPTH_A", p.scale_a.block.depth},
                  {"BLOCK_ROWS_B", p.scale_b.block.rows},
                  {"BLOCK_DEPTH_B", p.scale_b.block.depth},
                  {"INC_A", p.scale_a.inc == 1 ? 1 : open},
                  {"INC_B", p.scale_b.inc == 1 ? 1 : open}});
  numbers("int", {{"TILE_M", plan.tile_m / pieces_of(p)},
                  {"TILE_N", plan.tile_n},
                  {"TILE_K", plan.tile_k},
                  {"STAGES", plan.stages},
                  {"SPLIT_K", s.split_k},
                  {"RASTER", s.raster},
                  {"CHIPLETS", plan.chiplets},
                  {"GRAIN", plan.grain != 0 ? plan.grain : plan.tile_n}});
  numbers("int", {{"WAVES_M", plan.waves_m},
                  {"WAVES_N", plan.waves_n},
                  {"WAVES_K", plan.waves_k},
                  {"CLUSTER_M", plan.cluster_m},
                  {"CLUSTER_N", plan.cluster_n}});
  numbers("int", {{"MMA_M", plan.mma_m},
                  {"MMA_N", plan.mma_n},
                  {"MMA_K", plan.mma_k},
                  {"MMA_PRODUCTS", plan.mma_products},
                  {"CONSTANT", static_cast<int>(p.constant)},
                  {"SWAP", plan.swap},
                  {"PACK", plan.pack}});
  if (plan.family->definitions != nullptr) text += plan.family->definitions(p, plan);
  return text + "\n}  // namespace gemmjit::kernel\n";
}

// Lists the stretches of a template and of its includes, each once. A first call waits for this, so it copies no text.
void expand(std::string_view file, std::set<std::string_view>& seen, std::vector<std::string_view>& stretches) {
  if (!seen.insert(file).second) return;
  std::string_view text = embedded_template(file);
  if (text.empty()) throw Error(Cause::internal, fmt::format("no template is named {}", file));
  constexpr std::string_view include = "#include \"";
  for (size_t at = 0; (at = text.find('#', at)) != std::string_view::npos;) {
    std::string_view rest = text.substr(at);
    const std::string_view line = take_until(rest, "\n");
    if ((at > 0 && text[at - 1] != '\n') || !(line.starts_with(include) || line == "#pragma once")) {
      at += line.size();
      continue;
    }
    stretches.push_back(text.substr(0, std::exchange(at, 0)));
    text = rest;
    if (line.starts_with(include))
      expand(line.substr(include.size(), line.rfind('"') - include.size()), seen, stretches);
  }
  stretches.insert(stretches.end(), {text, "\n"});
}

// With no two empty lines in a row.
std::string joined(const std::vector<std::string_view>& stretches) {
  size_t bytes = 0;
  for (const std::string_view stretch : stretches) bytes += stretch.size();
  std::string text;
  text.reserve(bytes);
  for (const std::string_view stretch : stretches)
    text += stretch.substr(stretch.starts_with('\n') && text.ends_with("\n\n") ? 1 : 0);
  return text;
}

std::vector<std::string> options(Vendor vendor) {
  if (vendor == Vendor::amd) return {"-std=c++17", "-O3", "-ffp-contract=off"};
  return {"--std=c++17", "--fmad=false", "--diag-suppress=128,177,550"};  // what these constants leave unused
}

}  // namespace

std::string_view name_of(Form form) {
  constexpr std::array<std::string_view, 3> names{"exact", "open_n", "open"};
  return names.at(static_cast<size_t>(form));
}

std::string kernel_name(const Problem& p, const Plan& plan, Form form) {
  const kernel::Shape s = known_shape(p, plan, form);
  std::string name = fmt::format("{}{}_{}x{}x{}_b{}", kernel_prefix, op_of(p), in_name(s.m == open ? open : p.m),
                                 in_name(s.n), in_name(s.k), in_name(s.batch));
  for (const Role role : roles) name += operand_name(role, p[role], s.layouts[static_cast<size_t>(role)]);
  if (p.activation != Activation::none) name += fmt::format("_{}", name_of(p.activation));
  if (p.gate != Gate::none) name += fmt::format("_{}", name_of(p.gate));
  if (p.a_format != WeightFormat::none) name += fmt::format("_{}", name_of(p.a_format));
  if (p.ragged != Ragged::none) name += fmt::format("_ragged_{}", name_of(p.ragged));
  if (p.gather != Gather::none) name += fmt::format("_gather_{}", name_of(p.gather));
  if (p.pointers) name += "_pointers";
  if (p.precision == Precision::tf32) name += "_tf32";
  if (p.constant != Constant::none) name += fmt::format("_constant_{}", name_of(p.constant));
  if (p.epilogue) name += fmt::format("_epilogue{}", p.epilogue->digest);
  return fmt::format("{}_{}", name, plan_name(plan, s));
}

Source render(const Problem& problem, const Target& target, const Plan& plan, Form form) {
  const std::string block = constants(problem, target, plan, form) + '\n';
  std::set<std::string_view> seen{"common/constants.cuh"};
  std::vector<std::string_view> stretches;
  expand("common/names.cuh", seen, stretches);
  stretches.push_back(block);
  expand(plan.family->file, seen, stretches);
  return {kernel_name(problem, plan, form), joined(stretches), target.arch, target.vendor, options(target.vendor)};
}

kernel::Arguments arguments(const Problem& p, const Plan& plan) {
  kernel::Arguments arguments{.shape = {p.m / pieces_of(p), p.n, p.k, p.batch, plan.split_k, plan.raster, p.gather_from,
                                        p.scale_a.inc, p.scale_b.inc, p.zeros.inc}};
  for (const Role role : roles) arguments.shape.layouts[static_cast<size_t>(role)] = {p[role].ld, p[role].stride};
  if (p.gate == Gate::interleaved && p.trans_a && p.a_format == WeightFormat::none) arguments.shape.layouts[0].ld *= 2;
  return arguments;
}

}  // namespace gemmjit
