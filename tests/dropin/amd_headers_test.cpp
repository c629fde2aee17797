#include "headers.hpp"

#ifdef GEMMJIT_HAS_ROCBLAS
#define ROCBLAS_NO_DEPRECATED_WARNINGS
#include <rocblas/rocblas.h>
#endif
#ifdef GEMMJIT_HAS_HIPBLASLT
#include <hipblaslt/hipblaslt.h>

#include <hipblaslt/hipblaslt-ext.hpp>
#endif

namespace gemmjit::dropin {

TEST_CASE("signatures and numbers are those of rocBLAS's headers") {
#if ROCBLAS_VERSION_MAJOR * 100 + ROCBLAS_VERSION_MINOR >= 403
  GEMMJIT_ROCBLAS_FUNCTIONS(CHECK_SIGNATURE)
  CHECK(rocblas_type(rocblas_datatype_f16_r) == GEMMJIT_F16);
  CHECK(rocblas_type(rocblas_datatype_f32_r) == GEMMJIT_F32);
  CHECK(rocblas_type(rocblas_datatype_f64_r) == GEMMJIT_F64);
  CHECK(rocblas_type(rocblas_datatype_f32_c) == GEMMJIT_C32);
  CHECK(rocblas_type(rocblas_datatype_f64_c) == GEMMJIT_C64);
  CHECK(rocblas_type(rocblas_datatype_bf16_r) == GEMMJIT_BF16);
  CHECK(rocblas_type(rocblas_datatype_i8_r) == GEMMJIT_I8);
  CHECK(rocblas_type(rocblas_datatype_i32_r) == GEMMJIT_I32);
  CHECK(operation(Vendor::amd, rocblas_operation_none) == GEMMJIT_OP_N);
  CHECK(operation(Vendor::amd, rocblas_operation_transpose) == GEMMJIT_OP_T);
  CHECK(operation(Vendor::amd, rocblas_operation_conjugate_transpose) == GEMMJIT_OP_C);
  CHECK(rocblas_pointer_mode_host == host_pointers);
  CHECK(rocblas_pointer_mode_device == device_pointers);
  CHECK(rocblas_xf32_xdl_math_op == rocblas_xf32_math);
  CHECK(rocblas_gemm_algo_standard == 0);
  CHECK(rocblas_gemm_flags_use_cu_efficiency == rocblas_efficiency_hint);
#else
  MESSAGE("skipped: those of ROCm 6.3 or later are not installed");
#endif
}

TEST_CASE("signatures and numbers are those of hipBLASLt's headers") {
#if HIPBLASLT_VERSION_MAJOR * 100 + HIPBLASLT_VERSION_MINOR >= 10
  GEMMJIT_LT_FUNCTIONS(CHECK_SIGNATURE, hipblasLt)
  CHECK_SIGNATURE(LtCopy, hipblaslt_ext::copyMatmul)
  CHECK(hipblas_descriptor_bytes.layout == sizeof(hipblasLtMatrixLayoutOpaque_t));
  CHECK(hipblas_descriptor_bytes.product == sizeof(hipblasLtMatmulDescOpaque_t));
  CHECK_TYPE_CODES(HIP, HIPBLAS, Vendor::amd);
  CHECK_LT_CODES(HIPBLASLT, hipblas_layout_attributes, hipblas_product_attributes);
  CHECK(data_type(HIP_R_8F_E4M3_FNUZ) == GEMMJIT_E4M3_FNUZ);
  CHECK(data_type(HIP_R_8F_E5M2_FNUZ) == GEMMJIT_E5M2_FNUZ);
  CHECK(HIPBLASLT_DATATYPE_INVALID == lt_default_type(Vendor::amd));
#if HIPBLASLT_VERSION_MAJOR * 100 + HIPBLASLT_VERSION_MINOR >= 102
  CHECK(means(hipblas_product_attributes, HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, Attribute::aux_type));
  CHECK_EPILOGUE(HIPBLASLT, RELU_AUX);
  CHECK_EPILOGUE(HIPBLASLT, RELU_AUX_BIAS);
  CHECK_EPILOGUE(HIPBLASLT, SWISH_EXT);
  CHECK_EPILOGUE(HIPBLASLT, SWISH_BIAS_EXT);
#endif
#else
  MESSAGE("skipped: those of ROCm 6.3 or later are not installed");
#endif
}

}  // namespace gemmjit::dropin
