// The epilogues of cuBLASLt and hipBLASLt, as problems say them. The readers of workloads and the drop-in share this.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/cards.hpp"
#include "jit/problem.hpp"

namespace gemmjit {

// t = alphas * alpha * A B + beta * scale_c * C + bias, and then either
//   forward:   aux = scale_aux * t, amax_aux = max |t|,  y = activation(t)
//   gradient:  y = t * the activation's slope at aux. There is no bias to add: its gradient, the sums of y's rows, is
//   set
// and at last amax_d = max |y|, D = scale_d * y.
struct LtEpilogue {
  Vendor vendor = Vendor::amd;
  Activation activation = Activation::none;
  bool has_bias = false;
  bool has_aux = false;
  bool is_gradient = false;

  std::optional<Type> bias_type;  // these two default as the libraries have it
  std::optional<Type> aux_type;
  int64_t bias_stride = 0;
  Span bias_span = Span::row;
  Operand aux;                         // its ld, stride and alignment
  Operand alphas{.span = Span::none};  // its span and stride
  bool has_scale_c = false;
  bool has_scale_d = false;
  bool has_scale_aux = false;
  bool has_amax_d = false;
  bool has_amax_aux = false;
};

// A value of cublasLtEpilogue_t or hipblasLtEpilogue_t. The preloaded library reads these, and links nothing.
struct LtKind {
  std::string_view name;
  int code;
  Activation activation = Activation::none;
  bool has_bias = false, has_aux = false, is_gradient = false;

  // No expression says these two.
  [[nodiscard]] constexpr bool sums_an_input() const { return name.starts_with("BGRAD"); }
  [[nodiscard]] constexpr bool has_mask(Vendor vendor) const {
    return vendor == Vendor::nvidia && has_aux && activation == Activation::relu;
  }
};

inline constexpr auto lt_kinds = std::to_array<LtKind>({{"DEFAULT", 1},
                                                        {"BIAS", 4, Activation::none, true},
                                                        {"RELU", 2, Activation::relu},
                                                        {"RELU_BIAS", 6, Activation::relu, true},
                                                        {"RELU_AUX", 130, Activation::relu, false, true},
                                                        {"RELU_AUX_BIAS", 134, Activation::relu, true, true},
                                                        {"DRELU", 136, Activation::relu, false, true, true},
                                                        {"DRELU_BGRAD", 152, Activation::relu, true, true, true},
                                                        {"GELU", 32, Activation::gelu},
                                                        {"GELU_BIAS", 36, Activation::gelu, true},
                                                        {"GELU_AUX", 160, Activation::gelu, false, true},
                                                        {"GELU_AUX_BIAS", 164, Activation::gelu, true, true},
                                                        {"DGELU", 192, Activation::gelu, false, true, true},
                                                        {"DGELU_BGRAD", 208, Activation::gelu, true, true, true},
                                                        {"BGRADA", 256},
                                                        {"BGRADB", 512},
                                                        {"SWISH_EXT", 65536, Activation::silu},
                                                        {"SWISH_BIAS_EXT", 65540, Activation::silu, true}});

constexpr const LtKind* find_lt_kind(int code) {
  const auto* kind = std::ranges::find(lt_kinds, code, &LtKind::code);
  return kind != lt_kinds.end() ? kind : nullptr;
}

// The first five fields, for a name such as `EPILOGUE_GELU_AUX`. Throws an Error that says why one is not supported.
LtEpilogue lt_epilogue(Vendor vendor, std::string_view name);

// What an input or output of the expression is. These are also their names in it.
enum class LtOperand : uint8_t { alphas, scale_c, c, bias, aux, scale_aux, scale_d, bias_gradient, amax_aux, amax_d };
constexpr size_t lt_operands = static_cast<size_t>(LtOperand::amax_d) + 1;

struct LtCall {
  std::vector<LtOperand> extras;  // in the order of their roles. If there are none, no expression is needed
  std::string text;
  std::vector<NamedOperand> inputs, outputs;
  double beta = 0;  // to call with: 0 where the expression adds C itself
};

// Gives a problem, which has its types and C's layout, the bias and the activation, and writes the expression. Beta
// matters only with alphas or a scale of C, and is then a number in the expression. Throws an Error with the cause.
LtCall write_lt_epilogue(Problem& problem, const LtEpilogue& lt, double beta);

// Also parses the expression, and gives it to the problem.
LtCall set_lt_epilogue(Problem& problem, const LtEpilogue& lt, double beta);

}  // namespace gemmjit
