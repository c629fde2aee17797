#include "tools/workload/formats/amd_tools.hpp"

#include <algorithm>

namespace gemmjit {

Type amd_type(std::string_view name, Job& job) {
  const std::string lower = lower_case(name);
  job.native_fp8 = job.native_fp8 || is_among(lower, "f8_r bf8_r");
  return look_up<Type>("type", lower,
                       {{"f32_r s", Type::f32},
                        {"f16_r h", Type::f16},
                        {"bf16_r", Type::bf16},
                        {"f64_r d", Type::f64},
                        {"f32_c c", Type::c32},
                        {"f64_c z", Type::c64},
                        {"i8_r i8", Type::i8},
                        {"i32_r i", Type::i32},
                        {"f8_r f8_ocp_r", Type::e4m3},
                        {"bf8_r bf8_ocp_r", Type::e5m2},
                        {"f8_fnuz_r", Type::e4m3fnuz},
                        {"bf8_fnuz_r", Type::e5m2fnuz}});
}

void apply_compute_type(std::string_view name, Problem& problem, Findings& findings) {
  if (name.starts_with("c_")) name.remove_prefix(2);
  if (part_of(problem.a.type) == Type::f32 && is_among(name, "xf32_r x")) {
    problem.precision = Precision::tf32;
    return;
  }
  const Type sum = accumulator(problem);
  Job unused;
  const bool narrows_inputs = is_among(name, "xf32_r x f32_f16_r f32_bf16_r") || name.starts_with("f32_fast");
  // The Lt libraries name the type of a complex sum's parts.
  if (!narrows_inputs && (amd_type(name, unused) == sum || amd_type(name, unused) == part_of(sum))) return;
  if (!narrows_inputs && size_of(amd_type(name, unused)) > size_of(sum)) {
    reject("the compute type {} is not supported for {} inputs", quote(name), name_of(problem.a.type));
  }
  findings.note(fmt::format("the compute type {} is not followed: gemmjit takes {} inputs whole and sums in {}",
                            quote(name), name_of(problem.a.type), name_of(sum)));
}

void refuse_replay(Fields& fields) {
  if (!fields.has("yaml")) return;
  reject("the command takes its problems from {}; give gemmjit that file", quote(fields.text("yaml")));
}

Job common_fields(Fields& fields, Origin origin) {
  const auto size = [&](std::string_view names) {
    return origin == Origin::log ? fields.whole(names) : fields.whole(names, 128);
  };
  Job job{.problem = {.m = size("m M sizem"),
                      .n = size("n N sizen"),
                      .k = size("k K sizek"),
                      .batch = fields.whole("batch_count batch", 1),
                      .trans_a = fields.transposed("transposeA transA"),
                      .trans_b = fields.transposed("transposeB transB"),
                      .conj_a = fields.conjugated("transposeA transA"),
                      .conj_b = fields.conjugated("transposeB transB")},
          .alpha = fields.scalar("alpha", 1),
          .beta = fields.scalar("beta", 0),
          .calls = fields.whole("call_count", 1)};
  fields.has(test_bookkeeping);
  job.alpha.imag(fields.real("alphai", job.alpha.imag()));
  job.beta.imag(fields.real("betai", job.beta.imag()));
  return job;
}

void raise_ld(Operand& operand, Extent extent) { operand.ld = std::max(operand.ld, extent.rows); }

void raise_stride(Operand& operand, Extent extent) {
  if (extent.columns > 0 && operand.stride / extent.columns < operand.ld) operand.stride = packed_stride;
}

}  // namespace gemmjit
