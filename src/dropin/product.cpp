// What of a product in cuBLASLt and hipBLASLt gemmjit serves.
#include "src/dropin/descriptors.hpp"

namespace gemmjit::dropin {
namespace {

constexpr std::pair<Attribute, LtOperand> pointer_attributes[]{
    {Attribute::bias, LtOperand::bias},       {Attribute::bias, LtOperand::bias_gradient},
    {Attribute::aux, LtOperand::aux},         {Attribute::scale_c, LtOperand::scale_c},
    {Attribute::scale_d, LtOperand::scale_d}, {Attribute::scale_aux, LtOperand::scale_aux},
    {Attribute::amax_d, LtOperand::amax_d},   {Attribute::amax_aux, LtOperand::amax_aux}};

// In whichever type beta has.
constexpr union {
  double f64;
  float f32;
  int32_t i32;
} zero{};

// Type::count is one that gemmjit lacks.
std::optional<Type> named_type(Vendor vendor, int code) {
  if (code == lt_default_type(vendor)) return std::nullopt;
  return type_with(&TypeInfo::cuda_code, code);
}

Fusion fusion_of(Vendor vendor, const LtKind& kind, const Descriptor& product) {
  Fusion fusion{{.vendor = vendor,
                 .activation = kind.activation,
                 .has_bias = kind.has_bias,
                 .has_aux = kind.has_aux,
                 .is_gradient = kind.is_gradient,
                 .bias_type = named_type(vendor, product.number(Attribute::bias_type)),
                 .aux_type = named_type(vendor, product.number(Attribute::aux_type)),
                 .bias_stride = product[Attribute::bias_stride],
                 .aux = {.ld = product[Attribute::aux_ld], .stride = product[Attribute::aux_stride]},
                 .alphas = {.stride = product[Attribute::alphas_stride], .span = Span::none},
                 .has_scale_c = product[Attribute::scale_c] != 0,
                 .has_scale_d = product[Attribute::scale_d] != 0,
                 .has_scale_aux = product[Attribute::scale_aux] != 0,
                 .has_amax_d = product[Attribute::amax_d] != 0,
                 .has_amax_aux = product[Attribute::amax_aux] != 0}};
  for (const auto& [attribute, operand] : pointer_attributes) fusion[operand] = product.pointer(attribute);
  return fusion;
}

Outcome read_scalars(Vendor vendor, int mode, Request& r, Fusion& fusion) {
  if (mode == host_pointers) return Outcome::served;
  // hipBLASLt has taken this mode for a vector of alphas. And an expression that scales C has to know beta.
  if (mode == device_pointers && vendor == Vendor::nvidia && !fusion.lt.has_scale_c) {
    r.pointer_mode = device_pointers;
    return Outcome::served;
  }
  if (mode == alphas_and_no_beta && vendor == Vendor::nvidia) {
    if (fusion.lt.alphas.stride != 0) return Outcome::empty_or_invalid;
    r.beta = &zero;
  } else if (mode != alphas_and_host_beta) {
    return Outcome::epilogue;
  }
  fusion.lt.alphas.span = Span::row;
  fusion[LtOperand::alphas] = r.alpha;
  return r.compute.type == GEMMJIT_F16 ? Outcome::types : Outcome::served;
}

bool is_valid(const Fusion& fusion) {
  const LtEpilogue& lt = fusion.lt;
  if (lt.has_bias && fusion[LtOperand::bias] == nullptr) return false;
  if (!lt.has_aux) return true;
  const int64_t multiple = lt.vendor == Vendor::nvidia ? 8 : 1;
  return fusion[LtOperand::aux] != nullptr && lt.aux.ld > 0 && lt.aux.ld % multiple == 0 &&
         lt.aux.stride % multiple == 0;
}

// Beyond fp8, some releases ignore a scale or an amax and others refuse it. hipBLASLt takes the amax of any D, and
// has stored the auxiliary matrix's scale without using it.
bool has_settled_scales(const Request& r, const LtEpilogue& lt) {
  const auto is_narrow = [&](gemmjit_type type) { return is_fp8(r.a.type) && is_fp8(type); };
  const bool on_nvidia = lt.vendor == Vendor::nvidia;
  if ((r.scales_a != nullptr || r.scales_b != nullptr) && !is_fp8(r.a.type)) return false;
  if (lt.has_scale_c && !is_narrow(r.c.type)) return false;
  if ((lt.has_scale_d || (lt.has_amax_d && on_nvidia)) && !is_narrow(r.d.type)) return false;
  if (lt.has_scale_d && lt.is_gradient && lt.has_bias) return false;  // is it summed before the scale, or after?
  // cuBLASLt's manual says that this has D's type, but it writes something else.
  if (on_nvidia && lt.has_aux && !lt.aux_type && is_fp8(r.d.type)) return false;
  if (!lt.has_scale_aux && !lt.has_amax_aux) return true;
  return on_nvidia && lt.has_aux && !lt.is_gradient && is_narrow(lt.aux_type ? in_abi(*lt.aux_type) : r.d.type);
}

// Neither library says what a batch writes to an output that it shares, and they read an aux's stride of 0 differently.
bool has_settled_batch(const LtEpilogue& lt) {
  if (lt.has_amax_d || lt.has_amax_aux || (lt.has_aux && lt.aux.stride == 0)) return false;
  return !(lt.is_gradient && lt.has_bias && lt.bias_stride == 0);
}

// The libraries define these by the rows of a column-major D.
bool needs_column_major(const Request& r, const LtEpilogue& lt) {
  return r.scales_a != nullptr || r.scales_b != nullptr || lt.has_bias || lt.has_aux || lt.alphas.exists();
}

}  // namespace

Outcome read_product(Vendor vendor, const Descriptor& product, Request& r) {
  r.compute = compute_type(vendor, product.number(Attribute::compute)).of(r.a.type);
  r.units = product.number(Attribute::units);
  if (data_type(product.number(Attribute::scalar_type)) != r.compute.type) return Outcome::types;
  const int epilogue = product.number(Attribute::epilogue);
  const int pointer_mode = product.number(Attribute::pointer_mode);
  // The libraries have no epilogue for complex types.
  if (is_complex(r.a.type) && (epilogue != lt_default_epilogue || pointer_mode > device_pointers))
    return Outcome::epilogue;
  const LtKind* kind = find_lt_kind(epilogue);
  const auto scale_a = decode<gemmjit_scale>(lt_scales, product.number(Attribute::scale_mode_a), unknown);
  const auto scale_b = decode<gemmjit_scale>(lt_scales, product.number(Attribute::scale_mode_b), unknown);
  if (kind == nullptr || product.has_extras() || std::min(scale_a, scale_b) == unknown) return Outcome::epilogue;
  if (kind->sums_an_input()) return Outcome::input_sum;
  if (kind->has_mask(vendor)) return Outcome::bit_mask;

  r.scales_a = product.pointer(Attribute::scale_a);
  r.scales_b = product.pointer(Attribute::scale_b);
  if (r.scales_a != nullptr) r.scale_a = scale_a;
  if (r.scales_b != nullptr) r.scale_b = scale_b;
  Fusion& fusion = r.fusion.emplace(fusion_of(vendor, *kind, product));
  fusion[LtOperand::c] = r.c.pointer;
  if (const Outcome outcome = read_scalars(vendor, pointer_mode, r, fusion); outcome != Outcome::served) return outcome;

  const LtEpilogue& lt = fusion.lt;
  if (!is_valid(fusion)) return Outcome::empty_or_invalid;
  if ((lt.has_bias && lt.bias_type == Type::count) || (lt.has_aux && lt.aux_type == Type::count)) return Outcome::types;
  if (!has_settled_scales(r, lt) || (r.batch > 1 && !has_settled_batch(lt))) return Outcome::unsettled;
  // Beside arrays of pointers, the manual does not say which further operands are arrays too.
  if (r.pointers && (needs_column_major(r, lt) || lt.has_scale_c || lt.has_scale_d)) return Outcome::unsettled;
  return r.layout == GEMMJIT_ROW_MAJOR && needs_column_major(r, lt) ? Outcome::layout : Outcome::served;
}

}  // namespace gemmjit::dropin
