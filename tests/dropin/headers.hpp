// Holds the drop-in's signatures and numbers to a vendor's headers.
#pragma once

#include <doctest/doctest.h>

#include <type_traits>
#include <vector>

#include "jit/epilogue/lt.hpp"
#include "src/dropin/codes.hpp"
#include "src/dropin/descriptors.hpp"
#include "src/dropin/entry_points.hpp"

namespace gemmjit::dropin {

// How the result and each parameter are passed: 0 for a pointer, else the size of an integer or enum.
template <typename Result, typename... Parameters>
std::vector<size_t> passing(Result (*)(Parameters...)) {
  static_assert(!(std::is_floating_point_v<Parameters> || ...));
  return {sizeof(Result), (std::is_pointer_v<Parameters> ? 0 : sizeof(Parameters))...};
}

#define CHECK_SIGNATURE(Signature, name) \
  CHECK_MESSAGE(passing(static_cast<Signature*>(nullptr)) == passing(static_cast<decltype(&(name))>(nullptr)), #name);

inline bool means(Codes<Attribute> codes, int code, Attribute attribute) {
  return decode(codes, code, Attribute::other) == attribute;
}

inline std::string_view epilogue_name(int code) {
  const LtKind* kind = find_lt_kind(code);
  return kind != nullptr ? kind->name : "";
}

#define CHECK_EPILOGUE(LT, NAME) CHECK(epilogue_name(LT##_EPILOGUE_##NAME) == #NAME)

// What cuBLASLt and hipBLASLt both have, under names that begin with LT.
#define CHECK_LT_CODES(LT, layouts, products)                                                \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_TYPE, Attribute::type));                           \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_ORDER, Attribute::order));                         \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_ROWS, Attribute::rows));                           \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_COLS, Attribute::columns));                        \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_LD, Attribute::ld));                               \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_BATCH_COUNT, Attribute::batch));                   \
  CHECK(means(layouts, LT##_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, Attribute::stride));         \
  CHECK(means(products, LT##_MATMUL_DESC_TRANSA, Attribute::op_a));                          \
  CHECK(means(products, LT##_MATMUL_DESC_TRANSB, Attribute::op_b));                          \
  CHECK(means(products, LT##_MATMUL_DESC_EPILOGUE, Attribute::epilogue));                    \
  CHECK(means(products, LT##_MATMUL_DESC_BIAS_POINTER, Attribute::bias));                    \
  CHECK(means(products, LT##_MATMUL_DESC_BIAS_DATA_TYPE, Attribute::bias_type));             \
  CHECK(means(products, LT##_MATMUL_DESC_A_SCALE_POINTER, Attribute::scale_a));              \
  CHECK(means(products, LT##_MATMUL_DESC_B_SCALE_POINTER, Attribute::scale_b));              \
  CHECK(means(products, LT##_MATMUL_DESC_C_SCALE_POINTER, Attribute::scale_c));              \
  CHECK(means(products, LT##_MATMUL_DESC_D_SCALE_POINTER, Attribute::scale_d));              \
  CHECK(means(products, LT##_MATMUL_DESC_AMAX_D_POINTER, Attribute::amax_d));                \
  CHECK(means(products, LT##_MATMUL_DESC_POINTER_MODE, Attribute::pointer_mode));            \
  CHECK(means(products, LT##_MATMUL_DESC_EPILOGUE_AUX_POINTER, Attribute::aux));             \
  CHECK(means(products, LT##_MATMUL_DESC_EPILOGUE_AUX_LD, Attribute::aux_ld));               \
  CHECK(means(products, LT##_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, Attribute::aux_stride)); \
  CHECK(means(products, LT##_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, Attribute::scale_aux)); \
  CHECK(decode<gemmjit_layout>(lt_orders, LT##_ORDER_COL, unknown) == GEMMJIT_COLUMN_MAJOR); \
  CHECK(decode<gemmjit_layout>(lt_orders, LT##_ORDER_ROW, unknown) == GEMMJIT_ROW_MAJOR);    \
  CHECK(LT##_POINTER_MODE_HOST == host_pointers);                                            \
  CHECK(LT##_POINTER_MODE_DEVICE == device_pointers);                                        \
  CHECK(LT##_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST == alphas_and_host_beta);            \
  CHECK(LT##_EPILOGUE_DEFAULT == lt_default_epilogue);                                       \
  CHECK_EPILOGUE(LT, DEFAULT);                                                               \
  CHECK_EPILOGUE(LT, BIAS);                                                                  \
  CHECK_EPILOGUE(LT, RELU);                                                                  \
  CHECK_EPILOGUE(LT, RELU_BIAS);                                                             \
  CHECK_EPILOGUE(LT, GELU);                                                                  \
  CHECK_EPILOGUE(LT, GELU_BIAS);                                                             \
  CHECK_EPILOGUE(LT, GELU_AUX);                                                              \
  CHECK_EPILOGUE(LT, GELU_AUX_BIAS);                                                         \
  CHECK_EPILOGUE(LT, DGELU);                                                                 \
  CHECK_EPILOGUE(LT, DGELU_BGRAD);                                                           \
  CHECK_EPILOGUE(LT, BGRADA);                                                                \
  CHECK_EPILOGUE(LT, BGRADB)

// The same for types. R begins the names of data types, and BLAS those of operations and compute types.
#define CHECK_TYPE_CODES(R, BLAS, vendor)                                                 \
  CHECK(data_type(R##_R_32F) == GEMMJIT_F32);                                             \
  CHECK(data_type(R##_R_64F) == GEMMJIT_F64);                                             \
  CHECK(data_type(R##_R_16F) == GEMMJIT_F16);                                             \
  CHECK(data_type(R##_R_16BF) == GEMMJIT_BF16);                                           \
  CHECK(data_type(R##_R_8I) == GEMMJIT_I8);                                               \
  CHECK(data_type(R##_R_32I) == GEMMJIT_I32);                                             \
  CHECK(data_type(R##_C_32F) == GEMMJIT_C32);                                             \
  CHECK(data_type(R##_C_64F) == GEMMJIT_C64);                                             \
  CHECK(data_type(R##_C_16F) == unknown);                                                 \
  CHECK(operation(vendor, BLAS##_OP_N) == GEMMJIT_OP_N);                                  \
  CHECK(operation(vendor, BLAS##_OP_T) == GEMMJIT_OP_T);                                  \
  CHECK(operation(vendor, BLAS##_OP_C) == GEMMJIT_OP_C);                                  \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32F) == Compute{GEMMJIT_F32});                \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_64F) == Compute{GEMMJIT_F64});                \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32I) == Compute{GEMMJIT_I32});                \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32F_PEDANTIC) == Compute{GEMMJIT_F32, true}); \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_64F_PEDANTIC) == Compute{GEMMJIT_F64, true}); \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32I_PEDANTIC) == Compute{GEMMJIT_I32, true}); \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32F_FAST_16F) == narrowing);                  \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32F_FAST_16BF) == narrowing);                 \
  CHECK(compute_type(vendor, BLAS##_COMPUTE_32F_FAST_TF32) == in_tf32)

}  // namespace gemmjit::dropin
