#include "jit/scalar.hpp"

#include <fmt/core.h>

#include <cmath>

#include "jit/error.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace {

std::optional<Scalar> from_parts(std::string_view real, std::string_view imaginary) {
  const std::optional<double> re = to_number<double>(trimmed(real));
  const std::optional<double> im = to_number<double>(trimmed(imaginary));
  return re && im && std::isfinite(*re) && std::isfinite(*im) ? std::optional(Scalar(*re, *im)) : std::nullopt;
}

}  // namespace

std::optional<Scalar> to_scalar(std::string_view text) {
  const bool is_bracketed = text.starts_with('(') && text.ends_with(')');
  if (is_bracketed) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('i') && !text.ends_with('j')) {
    const std::string_view whole = text;
    const std::string_view real = take_until(text, is_bracketed ? "," : "+i");
    return from_parts(real, real == whole ? "0" : text);
  }
  text.remove_suffix(1);
  // Either part may have a sign in its exponent.
  for (size_t sign = 1; sign < text.size(); ++sign) {
    if (text[sign] != '+' && text[sign] != '-') continue;
    if (const auto both = from_parts(text.substr(0, sign), text.substr(sign + (text[sign] == '+' ? 1 : 0))))
      return both;
  }
  return from_parts("0", text);
}

std::string to_string(Scalar scalar) {
  return scalar.imag() == 0 ? fmt::format("{}", scalar.real()) : fmt::format("{}{:+}i", scalar.real(), scalar.imag());
}

void check_imaginary(std::string_view name, Scalar scalar, Type sum) {
  if (scalar.imag() == 0 || is_complex(sum)) return;
  throw Error(Cause::invalid_argument,
              fmt::format("{} is {}, but only a complex problem's has an imaginary part", name, to_string(scalar)));
}

}  // namespace gemmjit
