// Complex problems through the C API, against std::complex.
#include <complex>

#include "array.hpp"

namespace gemmjit::testing {

ON_ANY_GPU("a row-major complex product with conjugates, and scalars from either memory") {
  using Number = std::complex<double>;
  constexpr int64_t m = 5;
  constexpr int64_t n = 3;
  constexpr int64_t k = 7;
  const std::vector<Number> choices{{1, 2}, {-3, 1}, {0, -2}, {2, 0}};
  const Array a = random_of(rig, k * m, choices);
  const Array b = random_of(rig, k * n, choices);
  Array d = random_of(rig, m * n, choices);
  const Array scalars(rig, std::vector<Number>{{0, 2}, {0, -1}});  // neither is 0, though its real part is
  const ContextHandle context = rig.context();
  const auto check = [&](gemmjit_arguments arguments) {
    for (int64_t i = 0; i < m * n; ++i) {
      Number sum;
      for (int64_t l = 0; l < k; ++l) sum += conj(a.values[l * m + i / n]) * conj(b.values[l * n + i % n]);
      d.values[i] = scalars.values[0] * sum + scalars.values[1] * d.values[i];
    }
    std::tie(arguments.a, arguments.b, arguments.c, arguments.d) = std::tuple(a.data(), b.data(), d.data(), d.data());
    const gemmjit_problem problem{.m = m,
                                  .n = n,
                                  .k = k,
                                  .a_type = GEMMJIT_C64,
                                  .op_a = GEMMJIT_OP_C,
                                  .op_b = GEMMJIT_OP_CONJUGATE,
                                  .layout = GEMMJIT_ROW_MAJOR};
    CHECK(call(context, problem, arguments) == "");
    CHECK(d.is_as_expected());
  };
  const std::array parts{0.0, 2.0, -1.0};
  check({.alpha = parts.data(), .alpha_imag = &parts[1], .beta_imag = &parts[2]});
  check({.device_alpha = scalars.data(), .device_beta = scalars.data() + 1});
}

}  // namespace gemmjit::testing
