#include "jit/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <limits>
#include <utility>

#include "jit/epilogue/reductions.hpp"
#include "jit/error.hpp"
#include "jit/quantised.hpp"

namespace gemmjit {
namespace {

template <typename... Values>
[[noreturn]] void refuse(Cause cause, fmt::format_string<Values...> text, Values&&... values) {
  throw Error(cause, fmt::format(text, std::forward<Values>(values)...));
}

void check_types(const Problem& p) {
  const Type a = p.a_format != WeightFormat::none ? p.b.type : p.a.type;
  if (!can_multiply(a, p.b.type)) {
    refuse(Cause::unsupported, "the product of {} and {} is not supported", name_of(p.a.type), name_of(p.b.type));
  }
  for (const auto& [name, type] : {std::pair{'D', p.d.type}, std::pair{'C', p.c.type}}) {
    if (can_store(a, p.b.type, type) && is_float(type) == is_float(p.d.type)) continue;
    refuse(Cause::unsupported, "{} of type {} is not supported for the product of {} and {}; {} is", name,
           name_of(type), name_of(a), name_of(p.b.type), name_of(accumulator(p)));
  }
}

void check_complex(const Problem& p) {
  if (!is_complex(p.b.type)) return;
  for (const auto& [has, what] : {std::pair{p.a_format != WeightFormat::none, "4-bit weights are"},
                                  {p.scale_a.exists() || p.scale_b.exists(), "scales are"},
                                  {p.activation != Activation::none, "an activation is"},
                                  {p.epilogue || p.gate != Gate::none, "an epilogue is"}}) {
    if (has) refuse(Cause::unsupported, "{} not supported with complex types", what);
  }
}

void check_epilogue(const Problem& p) {
  const Type sum = accumulator(p);
  if (p.bias.exists() && p.bias.type != sum && (sum != Type::f32 || size_of(p.bias.type) != 2)) {
    refuse(Cause::unsupported, "a bias of type {} is not supported with {} sums", name_of(p.bias.type), name_of(sum));
  }
  if (sum != Type::i32) return;
  if (p.epilogue) refuse(Cause::unsupported, "an epilogue is not supported with i32 sums");
  if (p.scale_a.exists() || p.scale_b.exists())
    refuse(Cause::unsupported, "scales are not supported with i32 sums: give D a float type");
  if (p.activation != Activation::none && p.activation != Activation::relu) {
    refuse(Cause::unsupported, "{} is not supported with i32 sums", name_of(p.activation));
  }
}

void check_expression(const Problem& p) {
  if (p.gate != Gate::none && !p.epilogue) {
    refuse(Cause::invalid_argument, "a gate needs an epilogue that joins gate and up, such as 'd = silu(gate) * up'");
  }
  if (p.gate != Gate::none && p.m % 2 != 0) refuse(Cause::invalid_argument, "a gate needs an even m, not {}", p.m);
  if (!p.epilogue) return;
  for (const ExpressionNode& node : p.epilogue->nodes) {
    if (node.number <= info_of(accumulator(p)).largest) continue;
    refuse(Cause::invalid_argument, "the epilogue's number {} is too large for {}", node.number,
           name_of(accumulator(p)));
  }
  for (size_t i = 0; i < p.epilogue->inputs.size() + p.epilogue->outputs.size(); ++i) {
    const Operand& operand = p[extra_role(i)];
    const std::string name = label_of(p, extra_role(i));
    const Use use = use_of(p, extra_role(i));
    if (!operand.exists() || operand.span == Span::own)
      refuse(Cause::invalid_argument, "{} is neither a scalar, a row, a column nor a matrix", name);
    if (!is_float(operand.type))
      refuse(Cause::unsupported, "{} of type {} is not supported", name, name_of(operand.type));
    if (use == Use::stored && operand.span != Span::matrix) {
      refuse(Cause::invalid_argument, "the output {} is a {}, so sum() or amax() must set it", name,
             name_of(operand.span));
    }
    if (use >= Use::summed && operand.span == Span::matrix) {
      refuse(Cause::invalid_argument, "the output {} is a reduction, so it cannot be a matrix", name);
    }
  }
}

// Half of what 64 bits hold, so that rounding a size or an offset up to whole tiles cannot overflow either.
constexpr int64_t limit = int64_t{1} << 62;

// Of factors that are not negative. Saturates at the limit.
int64_t product(std::initializer_list<int64_t> factors) {
  int64_t result = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(result, factor, &result) || result > limit) result = limit;
  }
  return result;
}

void check_sizes(const Problem& p) {
  for (const auto& [name, size] : {std::pair{"m", p.m}, {"n", p.n}, {"k", p.k}, {"batch", p.batch}}) {
    if (size < 0) refuse(Cause::invalid_argument, "{} is negative ({})", name, size);
  }
  if (product({p.m, p.n, std::max<int64_t>(p.k, 1), p.batch}) == limit) {
    refuse(Cause::invalid_argument, "the product of m={} n={} k={} batch={} overflows", p.m, p.n, p.k, p.batch);
  }
}

void check_groups(const Problem& p) {
  constexpr int64_t most = std::numeric_limits<int32_t>::max();
  if (p.ragged != Ragged::none) {
    const int64_t size = p.ragged == Ragged::n ? p.n : p.k;
    if (size > most) refuse(Cause::invalid_argument, "groups' ends have 32 bits, so they cannot reach {}", size);
    if (p.batch > most / 2) refuse(Cause::unsupported, "{} groups are too many", p.batch);
    if (p.pointers) refuse(Cause::unsupported, "groups are not supported with arrays of pointers");
  }
  if (p.gather_from < 0 || p.gather_from > most || (p.gather == Gather::none && p.gather_from != 0)) {
    refuse(Cause::invalid_argument, "gather_from is {}: it needs a gather, and must fit in 32 bits", p.gather_from);
  }
  if (p.gather == Gather::a && p.gate != Gate::none) refuse(Cause::unsupported, "a gate's A cannot be gathered");
}

int lowest_bit(int64_t bits) { return static_cast<int>(bits & -bits); }

// Matrices may interleave, as attention heads do. They collide when i * stride comes within m of j * ld for some
// 0 < i < batch and j < n, and Euclid's algorithm finds the first such i and j.
bool batches_overlap(const Operand& operand, Extent extent, int64_t batch) {
  struct Step {
    int64_t gap, matrices, columns;
  };
  Step before{operand.ld, 0, 1};
  Step step{operand.stride, 1, 0};
  while (step.gap >= extent.rows) {
    const int64_t times = before.gap / step.gap;
    before = std::exchange(
        step, {before.gap % step.gap, before.matrices + times * step.matrices, before.columns + times * step.columns});
  }
  return step.matrices < batch && step.columns < extent.columns;
}

void settle_blocks(Problem& p, Role role) {
  Operand& operand = p[role];
  if (std::min({operand.ld, operand.inc, operand.stride}) < 0)
    refuse(Cause::invalid_argument, "a step or the stride of {} is negative", name_of(role));
  operand = with_usual_steps(p, role, operand);
  operand.align = size_of(operand.type);
  if (p.batch <= 1 || is_ragged(p, role)) operand.stride = 0;
  const auto [along, across] = blocks_of(p, role);
  if (std::max({product({operand.inc, along, 16}), product({operand.ld, across, 16}),
                product({operand.stride, p.batch, 16})}) == limit)
    refuse(Cause::invalid_argument, "the size of {} in bytes overflows", name_of(role));
}

void settle(Problem& p, Role role) {
  Operand& operand = p[role];
  const bool is_extra = role >= Role::extra0;
  const int bytes = size_of(operand.type);
  if (operand.exists() && is_blocked(operand)) return settle_blocks(p, role);
  const bool has_stride = operand.span == Span::matrix || is_extra || p.ragged != Ragged::none;
  if (!operand.exists() || (operand.span == Span::own && role != Role::g_idx) || !has_stride) {
    operand = operand.exists() ? Operand{operand.type, bytes, 0, 0, operand.span} : Operand{.span = Span::none};
    return;
  }
  const Extent extent = extent_of(p, role);
  const auto ld = [&] { return is_extra ? label_of(p, role) + "'s ld" : fmt::format("ld{}", name_of(role)); };
  const auto stride = [&] {
    return is_extra ? label_of(p, role) + "'s stride" : fmt::format("stride_{}", name_of(role));
  };
  if (operand.ld == 0 || operand.span != Span::matrix) operand.ld = std::max<int64_t>(extent.rows, 1);
  if (operand.ld < extent.rows) {
    refuse(Cause::invalid_argument, "the leading dimension {}={} is too short: {} needs at least {}", ld(), operand.ld,
           label_of(p, role), extent.rows);
  }
  if (is_indirect(p, role)) operand = {operand.type, bytes, operand.ld, product({operand.ld, extent.columns})};
  if (p.batch <= 1 || is_ragged(p, role)) operand.stride = 0;
  if (operand.stride < 0) refuse(Cause::invalid_argument, "{} is negative ({})", stride(), operand.stride);
  const int64_t matrix_bytes = product({operand.ld, std::max<int64_t>(extent.columns, 1), bytes});
  if (product({operand.stride, p.batch, bytes}) >= limit - matrix_bytes) {
    refuse(Cause::invalid_argument, "the size of {} in bytes overflows ({} columns, {}={}, {}={})", label_of(p, role),
           extent.columns, ld(), operand.ld, stride(), operand.stride);
  }
  // A batch that shares a reduction is reduced too.
  const bool is_shared = is_ragged(p, role) || (operand.stride == 0 && operand.span != Span::matrix);
  if (is_written(p, role) && !is_empty(p) && !is_shared && batches_overlap(operand, extent, p.batch)) {
    refuse(Cause::invalid_argument, "the matrices of {} overlap: {}={} with m={} n={} {}={}", label_of(p, role),
           stride(), operand.stride, p.m, p.n, ld(), operand.ld);
  }
  if (operand.span != Span::matrix) {
    operand = {operand.type, bytes, 0, operand.stride, operand.span};
    return;
  }
  const int64_t second_half = role == Role::a && p.gate == Gate::halves && !p.trans_a ? p.m / 2 : 0;
  const int64_t starts = operand.ld | operand.stride | second_half | (has_ragged_rows(p, role) ? 1 : 0);
  operand.align = lowest_bit(16 | operand.align | starts * bytes);
  if (operand.align < bytes) {
    refuse(Cause::invalid_argument, "{} is aligned to {} bytes, but its {} elements need {}", label_of(p, role),
           operand.align, name_of(operand.type), bytes);
  }
}

template <typename Enum, size_t count>
std::string_view name_in(const std::array<std::string_view, count>& names, Enum value) {
  const auto index = static_cast<size_t>(value);
  return index < count ? names[index] : std::string_view{};
}

#define GEMMJIT_NAME(name, ...) #name,
#define GEMMJIT_MEMBER_POINTER(name, ...) &Problem::name,
constexpr std::array members{GEMMJIT_OPERAND_LIST(GEMMJIT_MEMBER_POINTER)};

}  // namespace

std::string_view name_of(Activation activation) {
  return name_in(std::to_array<std::string_view>({GEMMJIT_ACTIVATION_LIST(GEMMJIT_NAME)}), activation);
}

std::string_view name_of(Role role) {
  return name_in(std::to_array<std::string_view>({GEMMJIT_OPERAND_LIST(GEMMJIT_NAME)}), role);
}

std::string_view name_of(Gate gate) {
  return name_in(std::to_array<std::string_view>({"none", "halves", "interleaved", "separate"}), gate);
}

std::string_view name_of(Ragged ragged) { return name_in(std::to_array<std::string_view>({"none", "n", "k"}), ragged); }

std::string_view name_of(Gather gather) { return name_in(std::to_array<std::string_view>({"none", "a", "b"}), gather); }

std::string_view name_of(WeightFormat format) {
  return name_in(std::to_array<std::string_view>({"none", "gptq", "gptq_v2", "awq", "packed", "mxfp4", "nvfp4"}),
                 format);
}

std::string_view name_of(Span span) {
  return name_in(std::to_array<std::string_view>({"none", "scalar", "row", "column", "matrix", "own"}), span);
}

std::string_view name_of(Scale scale) {
  return name_in(std::to_array<std::string_view>({"none", "scalar", "vector", "block"}), scale);
}

std::string_view name_of(Precision precision) {
  return name_in(std::to_array<std::string_view>({"standard", "strict", "tf32"}), precision);
}

std::string_view name_of(Constant constant) {
  return name_in(std::to_array<std::string_view>({"none", "a", "b", "both"}), constant);
}

std::string op_of(const Problem& p) {
  const auto letter = [](bool transposed, bool conjugated) { return (conjugated ? "RC" : "NT")[transposed ? 1 : 0]; };
  return {letter(p.trans_a, p.conj_a), letter(p.trans_b, p.conj_b)};
}

Operand& Problem::operator[](Role role) { return this->*members.at(static_cast<size_t>(role)); }
const Operand& Problem::operator[](Role role) const { return this->*members.at(static_cast<size_t>(role)); }

std::string label_of(const Problem& p, Role role) {
  if (role <= Role::d) return {static_cast<char>('A' + static_cast<int>(role))};
  if (role < Role::extra0 || !p[role].exists()) return std::string(name_of(role));
  const size_t index = static_cast<size_t>(role) - static_cast<size_t>(Role::extra0);
  const std::vector<std::string>& inputs = p.epilogue->inputs;
  return index < inputs.size() ? inputs[index] : p.epilogue->outputs.at(index - inputs.size());
}

Use use_of(const Problem& p, Role role) {
  if (role == Role::d) return Use::stored;
  if (!p.epilogue || role < extra_role(p.epilogue->inputs.size()) || !p[role].exists()) return Use::read;
  const Reduction reduction = p.epilogue->statement_of(label_of(p, role)).reduction;
  return reduction == Reduction::none ? Use::stored : reduction == Reduction::sum ? Use::summed : Use::largest;
}

Extent extent_of(const Problem& p, Role role) {
  if (!p[role].exists()) return {};
  if (is_blocked(p[role])) return blocks_of(p, role);
  if (role == Role::g_idx) return {p.k, 1};
  if (role == Role::ends) return {p.batch, 1};
  if (role == Role::index) return {(p.gather == Gather::a ? extent_a(p) : extent_b(p)).columns, 1};
  if (role == Role::a || role == Role::up || role == Role::b) {
    const Extent picked = role == Role::b ? extent_b(p) : extent_a(p);
    return {picked.rows, is_gathered(p, role) && p.gather_from != 0 ? p.gather_from : picked.columns};
  }
  const int64_t rows = role == Role::d || role >= Role::extra0 ? extent_d(p).rows : p.m;
  const std::array<Extent, 5> by_span{{{0, 0}, {1, 1}, {rows, 1}, {p.n, 1}, {rows, p.n}}};
  return by_span.at(static_cast<size_t>(p[role].span));
}

bool is_ragged(const Problem& p, Role role) {
  const bool is_a = role == Role::a || role == Role::up;
  if (p.ragged == Ragged::k) return is_a || role == Role::b;
  return p.ragged == Ragged::n && !is_a &&
         (p[role].span == Span::matrix || p[role].span == Span::column ||
          (role == Role::scale_b && is_blocked(p[role])));
}

bool has_ragged_rows(const Problem& p, Role role) {
  if (p.ragged == Ragged::k) return is_ragged(p, role) && (role == Role::b ? !p.trans_b : p.trans_a);
  return p.ragged == Ragged::n && role == Role::b && p.trans_b;
}

int store_width(const Problem& p) {
  const auto width = [](const Operand& operand) {
    return operand.span == Span::matrix ? operand.align / size_of(operand.type) : 8;
  };
  int least = std::min({8, width(p.d), p.gate == Gate::none ? width(p.c) : 8});
  for (size_t i = 0; p.epilogue && i < most_extra_operands; ++i) least = std::min(least, width(p[extra_role(i)]));
  return least;
}

void set_epilogue(Problem& problem, std::string_view expression, const std::vector<NamedOperand>& inputs,
                  const std::vector<NamedOperand>& outputs) {
  const auto names = [](const std::vector<NamedOperand>& operands) {
    std::vector<std::string> all(operands.size());
    std::ranges::transform(operands, all.begin(), &NamedOperand::name);
    return all;
  };
  problem.epilogue = Epilogue(parse_expression(expression, names(inputs), names(outputs), problem.gate != Gate::none));
  for (size_t i = 0; i < inputs.size(); ++i) problem[extra_role(i)] = inputs[i].operand;
  for (size_t i = 0; i < outputs.size(); ++i) problem[extra_role(inputs.size() + i)] = outputs[i].operand;
}

bool has_epilogue(const Problem& p) {
  return p.epilogue || p.activation != Activation::none || std::ranges::any_of(roles, [&](Role role) {
           return role > Role::d && p[role].exists() && p[role].span != Span::own;
         });
}

Scale scale_of(const Operand& scale) {
  return is_blocked(scale) ? Scale::block : static_cast<Scale>(std::min(scale.span, Span::row));
}

void set_scales(Problem& problem, Scale a, Scale b) {
  problem.scale_a.span = std::array{Span::none, Span::scalar, Span::row, Span::own}.at(static_cast<size_t>(a));
  problem.scale_b.span = std::array{Span::none, Span::scalar, Span::column, Span::own}.at(static_cast<size_t>(b));
}

Problem swapped(Problem p) {
  std::swap(p.m, p.n);
  std::swap(p.a, p.b);
  std::swap(p.trans_a, p.trans_b);
  std::swap(p.conj_a, p.conj_b);
  std::swap(p.scale_a, p.scale_b);
  p.constant = constant_of(is_constant(p, Role::b), is_constant(p, Role::a));
  if (p.gather != Gather::none) p.gather = p.gather == Gather::a ? Gather::b : Gather::a;
  for (const Role role : roles) {
    Span& span = p[role].span;
    if (span == Span::row || span == Span::column) span = span == Span::row ? Span::column : Span::row;
  }
  return p;
}

Problem canonical(Problem problem) {
  check_sizes(problem);
  if (problem.units < 0) refuse(Cause::invalid_argument, "units is negative: {}", problem.units);
  check_complex(problem);
  settle_quantisation(problem);
  check_types(problem);
  check_epilogue(problem);
  check_expression(problem);
  check_groups(problem);
  problem.ends = {.type = Type::i32, .span = problem.ragged != Ragged::none ? Span::own : Span::none};
  problem.index = {.type = Type::i32, .span = problem.gather != Gather::none ? Span::own : Span::none};
  if (problem.gather_from == 0) problem.gather_from = extent_of(problem, Role::index).rows;
  // A gate's second A is like the first, and both count as aligned as the less aligned is.
  if (problem.gate == Gate::separate) problem.a.align = std::min(problem.a.align, problem.up.align);
  for (const Role role : roles) {
    if (role == Role::up) problem.up = problem.gate == Gate::separate ? problem.a : Operand{.span = Span::none};
    for (const auto& [second, first] : {std::pair{Role::up_scale, Role::scale_a}, {Role::up_zeros, Role::zeros}}) {
      const bool has_second = problem.gate == Gate::separate && is_blocked(problem[first]);
      if (role == second) problem[role] = has_second ? problem[first] : Operand{.span = Span::none};
    }
    settle(problem, role);
  }
  if (reduction_bytes(problem) > max_scratch_bytes) {
    refuse(Cause::unsupported,
           "reductions to so many elements are not supported: they need over 256 MiB of scratch memory");
  }
  if (part_of(problem.a.type) != Type::f32) problem.precision = Precision::standard;
  if (!is_complex(problem.a.type)) problem.conj_a = problem.conj_b = false;
  return problem;
}

}  // namespace gemmjit
