#include "jit/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "jit/error.hpp"

namespace gemmjit {
namespace {

template <typename... Values>
[[noreturn]] void refuse(Cause cause, fmt::format_string<Values...> text, Values&&... values) {
  throw Error(cause, fmt::format(text, std::forward<Values>(values)...));
}

bool is_one_of(Type type, std::initializer_list<Type> types) {
  return std::find(types.begin(), types.end(), type) != types.end();
}

bool can_multiply(Type a, Type b) {
  if (is_fp8(a) && is_fp8(b)) return is_fnuz(a) == is_fnuz(b);
  if (is_fp8(a) || is_fp8(b)) return a == Type::f16 || b == Type::f16;
  return a == b && a != Type::i32;
}

bool can_store(const Problem& p, Type output) {
  if (output == accumulator(p)) return true;
  if (is_fp8(p.a.type) && is_fp8(p.b.type)) return is_one_of(output, {Type::f16, Type::bf16});
  return size_of(output) == 2 && is_one_of(output, {p.a.type, p.b.type});
}

void check_types(const Problem& p) {
  if (!can_multiply(p.a.type, p.b.type)) {
    refuse(Cause::unsupported, "the product of {} and {} is not supported", name_of(p.a.type), name_of(p.b.type));
  }
  for (const auto& [name, type] : {std::pair{'D', p.d.type}, std::pair{'C', p.c.type}}) {
    if (can_store(p, type)) continue;
    refuse(Cause::unsupported, "{} of type {} is not supported for the product of {} and {}; {} is", name,
           name_of(type), name_of(p.a.type), name_of(p.b.type), name_of(accumulator(p)));
  }
}

void check_epilogue(const Problem& p) {
  const Epilogue& e = p.epilogue;
  const Type sum = accumulator(p);
  if (e.bias && e.bias_type != sum && (sum != Type::f32 || size_of(e.bias_type) != 2)) {
    refuse(Cause::unsupported, "a bias of type {} is not supported with {} sums", name_of(e.bias_type), name_of(sum));
  }
  if (sum != Type::i32) return;
  if (e.scale_a != Scale::none || e.scale_b != Scale::none) {
    refuse(Cause::unsupported, "scales are not supported with i32 sums");
  }
  if (e.activation != Activation::none && e.activation != Activation::relu) {
    refuse(Cause::unsupported, "{} is not supported with i32 sums", name_of(e.activation));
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

int lowest_bit(int64_t bits) { return static_cast<int>(bits & -bits); }

void settle(Operand& operand, char letter, Extent extent, int64_t batch) {
  const char name = static_cast<char>(letter - 'a' + 'A');
  const int64_t bytes = size_of(operand.type);
  if (operand.ld == 0) operand.ld = std::max<int64_t>(extent.rows, 1);
  if (operand.ld < extent.rows) {
    refuse(Cause::invalid_argument, "the leading dimension ld{}={} is too short: {} needs at least {}", letter,
           operand.ld, name, extent.rows);
  }
  if (batch <= 1) operand.stride = 0;
  if (operand.stride < 0) refuse(Cause::invalid_argument, "stride_{} is negative ({})", letter, operand.stride);
  const int64_t matrix_bytes = product({operand.ld, std::max<int64_t>(extent.columns, 1), bytes});
  if (product({operand.stride, batch, bytes}) >= limit - matrix_bytes) {
    refuse(Cause::invalid_argument, "the size of {} in bytes overflows ({} columns, ld{}={}, stride_{}={})", name,
           extent.columns, letter, operand.ld, letter, operand.stride);
  }
  operand.align = lowest_bit(16 | operand.align | operand.ld * bytes | operand.stride * bytes);
  if (operand.align < bytes) {
    refuse(Cause::invalid_argument, "{} is aligned to {} bytes, but its {} elements need {}", name, operand.align,
           name_of(operand.type), bytes);
  }
}

// Matrices may interleave, as attention heads do. They collide when i * stride comes within m of j * ld for some
// 0 < i < batch and j < n, and Euclid's algorithm finds the first such i and j.
bool batches_overlap(const Problem& p) {
  struct Step {
    int64_t gap, matrices, columns;
  };
  Step before{p.d.ld, 0, 1};
  Step step{p.d.stride, 1, 0};
  while (step.gap >= p.m) {
    const int64_t times = before.gap / step.gap;
    before = std::exchange(
        step, {before.gap % step.gap, before.matrices + times * step.matrices, before.columns + times * step.columns});
  }
  return step.matrices < p.batch && step.columns < p.n;
}

template <typename Enum, size_t count>
std::string_view name_in(const std::array<std::string_view, count>& names, Enum value) {
  const auto index = static_cast<size_t>(value);
  return index < count ? names[index] : std::string_view{};
}

}  // namespace

std::string_view name_of(Type type) {
  return name_in(std::to_array<std::string_view>(
                     {"f32", "f16", "bf16", "f64", "i8", "i32", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"}),
                 type);
}

std::string_view name_of(Activation activation) {
  return name_in(std::to_array<std::string_view>({"none", "relu", "gelu", "silu"}), activation);
}

std::string_view name_of(Scale scale) {
  return name_in(std::to_array<std::string_view>({"none", "scalar", "vector"}), scale);
}

std::string_view name_of(Precision precision) {
  return name_in(std::to_array<std::string_view>({"standard", "strict"}), precision);
}

Problem canonical(Problem problem) {
  check_sizes(problem);
  check_types(problem);
  check_epilogue(problem);
  settle(problem.a, 'a', extent_a(problem), problem.batch);
  settle(problem.b, 'b', extent_b(problem), problem.batch);
  settle(problem.c, 'c', extent_d(problem), problem.batch);
  settle(problem.d, 'd', extent_d(problem), problem.batch);
  if (!is_empty(problem) && batches_overlap(problem)) {
    refuse(Cause::invalid_argument, "the matrices of D overlap: stride_d={} with m={} n={} ldd={}", problem.d.stride,
           problem.m, problem.n, problem.d.ld);
  }
  if (!problem.epilogue.bias) {
    problem.epilogue.bias_type = Type::f32;
    problem.epilogue.bias_per_column = false;
  }
  if (problem.a.type != Type::f32) problem.precision = Precision::standard;
  return problem;
}

}  // namespace gemmjit
