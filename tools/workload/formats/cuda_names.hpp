// What NVIDIA's formats share. hipBLASLt's trace uses their names too.
#pragma once

#include "tools/workload/fields.hpp"

namespace gemmjit {

// `CUDA_R_16BF` or `R_16BF`.
inline Type cuda_type(std::string_view name) {
  if (name.starts_with("CUDA_")) name.remove_prefix(5);
  return look_up<Type>("type", name,
                       {{"R_32F", Type::f32},
                        {"R_16F", Type::f16},
                        {"R_16BF", Type::bf16},
                        {"R_64F", Type::f64},
                        {"C_32F", Type::c32},
                        {"C_64F", Type::c64},
                        {"R_8I", Type::i8},
                        {"R_32I", Type::i32},
                        {"R_8F_E4M3", Type::e4m3},
                        {"R_8F_E5M2", Type::e5m2},
                        {"R_8F_E4M3_FNUZ", Type::e4m3fnuz},
                        {"R_8F_E5M2_FNUZ", Type::e5m2fnuz}});
}

// A row-major D is the column-major transpose, which is the product of the transposes in the other order.
inline void transpose(Problem& p) {
  p = swapped(p);
  p.trans_a = !p.trans_a;
  p.trans_b = !p.trans_b;
}

// Applies a compute type or a math mode.
inline void apply_cuda_math(std::string_view name, Problem& problem, Findings& findings) {
  if (contains(name, "PEDANTIC")) problem.precision = Precision::strict;
  if (contains(name, "TF32") || contains(name, "32XF")) {
    if (problem.precision != Precision::strict) problem.precision = Precision::tf32;
    return;
  }
  const bool narrows_f32 = contains(name, "FAST");
  if (contains(name, "COMPUTE_16F") || contains(name, "R_16F") ||
      (narrows_f32 && part_of(problem.a.type) == Type::f32)) {
    findings.note(fmt::format("{} is not followed: gemmjit takes the inputs whole and sums in f32", quote(name)));
  }
}

}  // namespace gemmjit
