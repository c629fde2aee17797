#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace gemmjit::shell {

using NumberOf = std::function<std::optional<int64_t>(std::string_view name)>;

// The value of `(m + 1) * $k / 2`: whole numbers, variables, brackets and + - * / %. Nothing for any other text, an
// unknown variable or an overflow.
std::optional<int64_t> evaluate(std::string_view expression, const NumberOf& number_of);

}  // namespace gemmjit::shell
