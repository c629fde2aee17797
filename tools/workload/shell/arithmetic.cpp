#include "tools/workload/shell/arithmetic.hpp"

#include "jit/words.hpp"
#include "tools/workload/limits.hpp"
#include "tools/workload/shell/statements.hpp"

namespace gemmjit::shell {
namespace {

using Value = std::optional<int64_t>;

Value combine(char operation, Value a, Value b) {
  if (!a || !b) return std::nullopt;
  int64_t result = 0;
  if (operation == '+' && !__builtin_add_overflow(*a, *b, &result)) return result;
  if (operation == '-' && !__builtin_sub_overflow(*a, *b, &result)) return result;
  if (operation == '*' && !__builtin_mul_overflow(*a, *b, &result)) return result;
  if (operation == '/' && *b > 0) return *a / *b;
  if (operation == '%' && *b > 0) return *a % *b;
  return std::nullopt;
}

struct Expression {
  std::string_view rest;
  const NumberOf& number_of;

  // Takes the next character if it is one of these; else returns 0.
  char take(std::string_view characters) {
    rest = trimmed(rest);
    if (rest.empty() || characters.find(rest.front()) == std::string_view::npos) return 0;
    const char c = rest.front();
    rest.remove_prefix(1);
    return c;
  }

  Value sum(int depth) {
    Value value = product(depth);
    while (const char operation = value ? take("+-") : '\0') value = combine(operation, value, product(depth));
    return value;
  }

  Value product(int depth) {
    Value value = factor(depth);
    while (const char operation = value ? take("*/%") : '\0') value = combine(operation, value, factor(depth));
    return value;
  }

  Value factor(int depth) {
    if (depth > limits::nesting) return std::nullopt;
    const bool substituted = take("$") != 0;
    if (take("({") != 0) {
      const Value value = substituted && rest.find_first_of("0123456789") == 0 ? operand(true) : sum(depth + 1);
      return take(")}") != 0 ? value : std::nullopt;
    }
    return operand(substituted);
  }

  Value operand(bool substituted) {
    const size_t name = name_length(rest);
    const std::string_view word = rest.substr(0, name > 0 ? name : rest.find_first_not_of("0123456789"));
    rest.remove_prefix(word.size());
    return name > 0 || substituted ? number_of(word) : to_number<int64_t>(word);
  }
};

}  // namespace

std::optional<int64_t> evaluate(std::string_view expression, const NumberOf& number_of) {
  Expression parser{expression, number_of};
  const Value value = parser.sum(0);
  return trimmed(parser.rest).empty() ? value : std::nullopt;
}

}  // namespace gemmjit::shell
