// The numbers by which the vendors' libraries name things. No vendor header is needed to build the drop-in:
// The tests in tests/dropin hold these to the headers that are installed.
#pragma once

#include <gemmjit/gemmjit.h>

#include <algorithm>
#include <span>
#include <utility>

#include "jit/target.hpp"
#include "jit/types.hpp"

namespace gemmjit::dropin {

template <typename Meaning>
using Codes = std::span<const std::pair<int, Meaning>>;

template <typename Meaning>
constexpr Meaning decode(Codes<Meaning> codes, int code, Meaning otherwise) {
  const auto found = std::ranges::find(codes, code, &std::pair<int, Meaning>::first);
  return found != codes.end() ? found->second : otherwise;
}

constexpr int unknown = -1;

constexpr bool is_complex(gemmjit_type type) { return type == GEMMJIT_C32 || type == GEMMJIT_C64; }

// How a product is to be summed.
struct Compute {
  gemmjit_type type = unknown;  // also that of alpha and beta
  bool pedantic = false;
  bool narrows = false;  // f32 inputs may be rounded to a 16-bit type,
  bool tf32 = false;     // or to TF32
  bool operator==(const Compute&) const = default;

  // For complex inputs, a compute type of cuBLAS or hipBLAS names the parts.
  [[nodiscard]] constexpr Compute of(gemmjit_type input) const {
    Compute whole = *this;
    if (is_complex(input)) whole.type = type == GEMMJIT_F32 ? GEMMJIT_C32 : type == GEMMJIT_F64 ? GEMMJIT_C64 : unknown;
    return whole;
  }
};

constexpr Compute narrowing{.type = GEMMJIT_F32, .narrows = true};
constexpr Compute in_tf32{.type = GEMMJIT_F32, .tf32 = true};

constexpr std::pair<int, Compute> cublas_computes[]{
    {64, {GEMMJIT_F16}},       {68, {GEMMJIT_F32}}, {69, {GEMMJIT_F32, true}}, {70, {GEMMJIT_F64}},
    {71, {GEMMJIT_F64, true}}, {72, {GEMMJIT_I32}}, {73, {GEMMJIT_I32, true}}, {74, narrowing},
    {75, narrowing},           {77, in_tf32}};

constexpr std::pair<int, Compute> hipblas_computes[]{
    {2, {GEMMJIT_F32}}, {3, {GEMMJIT_F32, true}}, {4, narrowing},     {5, narrowing},           {6, in_tf32},
    {7, {GEMMJIT_F64}}, {8, {GEMMJIT_F64, true}}, {9, {GEMMJIT_I32}}, {10, {GEMMJIT_I32, true}}};

constexpr gemmjit_type in_abi(Type type) { return type == Type::count ? unknown : static_cast<int>(type) + 1; }
constexpr Type from_abi(gemmjit_type type) { return static_cast<Type>(type - 1); }
constexpr gemmjit_type data_type(int code) { return in_abi(type_with(&TypeInfo::cuda_code, code)); }
constexpr gemmjit_type rocblas_type(int code) { return in_abi(type_with(&TypeInfo::rocblas_code, code)); }

constexpr Compute compute_type(Vendor vendor, int code) {
  return decode(vendor == Vendor::amd ? Codes<Compute>(hipblas_computes) : Codes<Compute>(cublas_computes), code, {});
}

constexpr int untransposed(Vendor vendor) { return vendor == Vendor::amd ? 111 : 0; }

constexpr gemmjit_op operation(Vendor vendor, int code) {
  const int none = untransposed(vendor);
  return code >= none && code <= none + GEMMJIT_OP_C ? code - none : unknown;
}

constexpr int host_pointers = 0;
constexpr int device_pointers = 1;
constexpr int alphas_and_no_beta = 3;  // the Lt libraries' modes with a vector of alphas on the device
constexpr int alphas_and_host_beta = 4;

constexpr int cublas_tensor_op_math = 1;
constexpr int cublas_pedantic_math = 2;
constexpr int cublas_tf32_math = 3;
constexpr int cublas_full_reductions = 16;  // a flag beside the mode; gemmjit's always are
constexpr int rocblas_xf32_math = 1;
constexpr unsigned rocblas_efficiency_hint = 2;

constexpr int lt_strided = 0;  // cuBLASLt's modes of a batch
constexpr int lt_arrays = 1;
constexpr int lt_default_epilogue = 1;  // the others are in jit/epilogue/lt.hpp
constexpr int lt_default_type(Vendor vendor) { return vendor == Vendor::amd ? 255 : -1; }
constexpr std::pair<int, gemmjit_scale> lt_scales[]{{0, GEMMJIT_SCALE_SCALAR}, {3, GEMMJIT_SCALE_VECTOR}};
constexpr std::pair<int, gemmjit_layout> lt_orders[]{{0, GEMMJIT_COLUMN_MAJOR}, {1, GEMMJIT_ROW_MAJOR}};

// What an attribute of a matrix layout or of a product sets.
enum class Attribute {
  other,        // something that gemmjit cannot do
  unless_zero,  // the same, but zero is the default
  permission,   // something that gemmjit need not do
  type,
  order,
  rows,
  columns,
  ld,
  batch,
  stride,
  batch_mode,
  compute,
  scalar_type,
  pointer_mode,
  op_a,
  op_b,
  epilogue,
  bias,
  bias_type,
  bias_stride,
  aux,
  aux_type,
  aux_ld,
  aux_stride,
  alphas_stride,
  scale_a,
  scale_b,
  scale_c,
  scale_d,
  scale_aux,
  amax_d,
  amax_aux,
  scale_mode_a,
  scale_mode_b,
  units,
  past_last,
};

constexpr std::pair<int, Attribute> cublas_layout_attributes[]{
    {0, Attribute::type},    {1, Attribute::order},       {2, Attribute::rows},
    {3, Attribute::columns}, {4, Attribute::ld},          {5, Attribute::batch},
    {6, Attribute::stride},  {7, Attribute::unless_zero}, {8, Attribute::batch_mode}};

constexpr std::pair<int, Attribute> hipblas_layout_attributes[]{
    {0, Attribute::batch}, {1, Attribute::stride},      {2, Attribute::type},
    {3, Attribute::order}, {4, Attribute::rows},        {5, Attribute::columns},
    {6, Attribute::ld},    {7, Attribute::unless_zero}, {8, Attribute::unless_zero}};

constexpr std::pair<int, Attribute> cublas_product_attributes[]{
    {0, Attribute::compute},        {1, Attribute::scalar_type},   {2, Attribute::pointer_mode},
    {3, Attribute::op_a},           {4, Attribute::op_b},          {5, Attribute::unless_zero},
    {7, Attribute::epilogue},       {8, Attribute::bias},          {10, Attribute::bias_stride},
    {11, Attribute::aux},           {12, Attribute::aux_ld},       {13, Attribute::aux_stride},
    {14, Attribute::alphas_stride}, {15, Attribute::units},        {17, Attribute::scale_a},
    {18, Attribute::scale_b},       {19, Attribute::scale_c},      {20, Attribute::scale_d},
    {21, Attribute::amax_d},        {22, Attribute::aux_type},     {23, Attribute::scale_aux},
    {24, Attribute::amax_aux},      {25, Attribute::permission},   {26, Attribute::bias_type},
    {31, Attribute::scale_mode_a},  {32, Attribute::scale_mode_b}, {33, Attribute::unless_zero},
    {34, Attribute::unless_zero},   {35, Attribute::unless_zero}};

constexpr std::pair<int, Attribute> hipblas_product_attributes[]{
    {0, Attribute::op_a},          {1, Attribute::op_b},          {2, Attribute::epilogue}, {3, Attribute::bias},
    {4, Attribute::bias_type},     {5, Attribute::scale_a},       {6, Attribute::scale_b},  {7, Attribute::scale_c},
    {8, Attribute::scale_d},       {9, Attribute::scale_aux},     {10, Attribute::aux},     {11, Attribute::aux_ld},
    {12, Attribute::aux_stride},   {13, Attribute::pointer_mode}, {14, Attribute::amax_d},  {22, Attribute::aux_type},
    {31, Attribute::scale_mode_a}, {32, Attribute::scale_mode_b}};

constexpr Codes<Attribute> layout_attributes(Vendor vendor) {
  return vendor == Vendor::amd ? hipblas_layout_attributes : cublas_layout_attributes;
}

constexpr Codes<Attribute> product_attributes(Vendor vendor) {
  return vendor == Vendor::amd ? Codes<Attribute>(hipblas_product_attributes) : cublas_product_attributes;
}

}  // namespace gemmjit::dropin
