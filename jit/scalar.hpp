// Alpha and beta. Only a complex problem's have an imaginary part.
#pragma once

#include <bit>
#include <complex>
#include <optional>
#include <string>
#include <string_view>

#include "jit/problem.hpp"

namespace gemmjit {

using Scalar = std::complex<double>;

// `2`, `0.5-1i`, or as others write it: `1j`, `1+i2` and `(1,2)`. Nothing unless both parts are finite.
std::optional<Scalar> to_scalar(std::string_view text);
std::string to_string(Scalar scalar);

// Throws an Error if it has an imaginary part that sums of this type lack.
void check_imaginary(std::string_view name, Scalar scalar, Type sum);

// Comes after the pointers are set: see kernel::Arguments.
inline void set_scalars(kernel::Arguments& x, Scalar alpha, Scalar beta) {
  x.alpha = alpha.real();
  x.beta = beta.real();
  if (alpha.imag() != 0) x.extra0 = std::bit_cast<void*>(alpha.imag());
  if (beta.imag() != 0) x.extra1 = std::bit_cast<void*>(beta.imag());
}

inline Scalar alpha_of(const kernel::Arguments& x, Type sum) {
  return {x.alpha, is_complex(sum) ? std::bit_cast<double>(x.extra0) : 0};
}
inline Scalar beta_of(const kernel::Arguments& x, Type sum) {
  return {x.beta, is_complex(sum) ? std::bit_cast<double>(x.extra1) : 0};
}

}  // namespace gemmjit
