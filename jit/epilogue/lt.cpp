#include "jit/epilogue/lt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/error.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Error(Cause::unsupported, message); }

// An expression, with the operands that it names.
struct Writer {
  std::string input(LtOperand which, const Operand& operand) {
    call.extras.insert(call.extras.begin() + std::ssize(call.inputs), which);
    return call.inputs.emplace_back(named(which, operand)).name;
  }

  void output(LtOperand which, const Operand& operand, const std::string& value) {
    call.extras.push_back(which);
    set(call.outputs.emplace_back(named(which, operand)).name, value);
  }

  void set(std::string_view name, const std::string& value) { call.text += fmt::format("{} = {};", name, value); }

  LtCall call;

 private:
  static NamedOperand named(LtOperand which, const Operand& operand) {
    constexpr std::array<const char*, lt_operands> names{
        "alphas", "scale_c", "c", "bias", "aux", "scale_aux", "scale_d", "bias_gradient", "amax_aux", "amax_d"};
    return {names.at(static_cast<size_t>(which)), operand};
  }
};

Operand scalar_of(const Problem& p) { return {.type = accumulator(p), .span = Span::scalar}; }

// Beside fp8 inputs a bias has 16 bits, even if D has not.
Operand bias_operand(const Problem& p, const LtEpilogue& lt) {
  Type usual = p.d.type;
  if (is_fp8(p.a.type) && size_of(usual) != 2) {
    const Type beside_fp8 = lt.vendor == Vendor::amd && is_fp8(usual) ? Type::f16 : Type::bf16;
    usual = size_of(p.c.type) == 2 ? p.c.type : beside_fp8;
  }
  return {.type = lt.bias_type.value_or(usual), .stride = lt.bias_stride, .span = lt.bias_span};
}

// Returns the name of t. The product's own C and bias serve where they can, since kernels have quicker ways for them.
std::string write_sum(Writer& out, Problem& p, const LtEpilogue& lt, double& beta) {
  std::string sum = "x";
  if (lt.alphas.exists()) {
    sum += " * " +
           out.input(LtOperand::alphas, {.type = accumulator(p), .stride = lt.alphas.stride, .span = lt.alphas.span});
  }
  if (beta != 0 && (lt.alphas.exists() || lt.has_scale_c)) {
    sum += beta == 1 ? " + " : fmt::format(" + {} * ", beta);
    if (lt.has_scale_c) sum += out.input(LtOperand::scale_c, scalar_of(p)) + " * ";
    sum += out.input(LtOperand::c, p.c);
    beta = 0;
  }
  if (lt.has_bias && !lt.is_gradient) {
    const bool is_own = !lt.alphas.exists() && (lt.bias_stride == 0 || p.batch == 1);
    if (is_own) p.bias = bias_operand(p, lt);
    if (!is_own) sum += " + " + out.input(LtOperand::bias, bias_operand(p, lt));
  }
  if (sum == "x") return sum;
  out.set("t", sum);
  return "t";
}

// Returns the name of y.
std::string write_activation(Writer& out, Problem& p, const LtEpilogue& lt, const std::string& t) {
  Operand aux = lt.aux;
  aux.type = lt.aux_type.value_or(p.d.type);
  const bool keeps = lt.has_aux && !lt.is_gradient;
  if (keeps)
    out.output(LtOperand::aux, aux, lt.has_scale_aux ? t + " * " + out.input(LtOperand::scale_aux, scalar_of(p)) : t);
  if (keeps && lt.has_amax_aux) out.output(LtOperand::amax_aux, scalar_of(p), fmt::format("amax({})", t));
  if (lt.activation == Activation::none) return t;
  if (lt.is_gradient) {
    out.set("y", fmt::format("{} * {}_slope({})", t, name_of(lt.activation), out.input(LtOperand::aux, aux)));
  } else if (keeps || t != "x") {
    out.set("y", fmt::format("{}({})", name_of(lt.activation), t));
  } else {
    p.activation = lt.activation;
    return t;
  }
  return "y";
}

}  // namespace

LtEpilogue lt_epilogue(Vendor vendor, std::string_view name) {
  std::string_view stem = name;
  take_until(stem, "EPILOGUE_");
  const auto* kind = std::ranges::find(lt_kinds, stem, &LtKind::name);
  if (kind == lt_kinds.end()) refuse(fmt::format("unknown or unsupported epilogue {}", quote(name)));
  if (kind->sums_an_input()) {
    refuse(fmt::format("{} is not supported: it sums an input, which an epilogue does not see", kind->name));
  }
  if (kind->has_mask(vendor)) {
    refuse(fmt::format("cuBLASLt's {} is not supported: its auxiliary matrix is a mask of bits", kind->name));
  }
  return {vendor, kind->activation, kind->has_bias, kind->has_aux, kind->is_gradient};
}

LtCall write_lt_epilogue(Problem& problem, const LtEpilogue& lt, double beta) {
  if (lt.is_gradient && (lt.has_scale_aux || lt.has_amax_aux)) {
    refuse("a scale or an amax of the auxiliary matrix is not supported with a gradient");
  }
  Writer out;
  const std::string y = write_activation(out, problem, lt, write_sum(out, problem, lt, beta));
  out.set("d", lt.has_scale_d ? y + " * " + out.input(LtOperand::scale_d, scalar_of(problem)) : y);
  if (lt.has_bias && lt.is_gradient) {
    // hipBLASLt's own reference sums what D's scale has been applied to.
    out.output(LtOperand::bias_gradient, bias_operand(problem, lt),
               fmt::format("sum({})", lt.vendor == Vendor::amd ? "d" : y));
  }
  if (lt.has_amax_d) out.output(LtOperand::amax_d, scalar_of(problem), fmt::format("amax({})", y));
  out.call.beta = beta;
  return std::move(out.call);
}

LtCall set_lt_epilogue(Problem& problem, const LtEpilogue& lt, double beta) {
  LtCall call = write_lt_epilogue(problem, lt, beta);
  if (!call.extras.empty()) set_epilogue(problem, call.text, call.inputs, call.outputs);
  return call;
}

}  // namespace gemmjit
