// The vendors' functions that the drop-in takes over or calls, with handles as plain pointers and enums as ints.
// The tests in tests/dropin hold these signatures to the headers that are installed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gemmjit::dropin {

using In = const void*;

// `Int` is the type of a size: int, or int64_t in the functions whose names end in _64.
template <typename Int>
using TypedGemm = int(void*, int, int, Int, Int, Int, In, In, Int, In, Int, In, void*, Int);
template <typename Int>
using TypedBatch = int(void*, int, int, Int, Int, Int, In, In, Int, int64_t, In, Int, int64_t, In, void*, Int, int64_t,
                       Int);
template <typename Int>
using CublasSgemmEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, In, int, Int, In, void*, int, Int);
template <typename Int>
using CublasGemmEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, In, int, Int, In, void*, int, Int, int, int);
template <typename Int>
using CublasBatchEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, int64_t, In, int, Int, int64_t, In, void*,
                          int, Int, int64_t, Int, int, int);
template <typename Int>
using RocblasGemmEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, In, int, Int, In, In, int, Int, void*, int,
                          Int, int, int, int, unsigned);
template <typename Int>
using RocblasBatchEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, int64_t, In, int, Int, int64_t, In, In,
                           int, Int, int64_t, void*, int, Int, int64_t, Int, int, int, int, unsigned);

// These take their batches as arrays of pointers.
template <typename Int>
using TypedArrays = int(void*, int, int, Int, Int, Int, In, In, Int, In, Int, In, void*, Int, Int);
template <typename Int>
using CublasArraysEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, In, int, Int, In, void*, int, Int, Int,
                           int, int);
template <typename Int>
using RocblasArraysEx = int(void*, int, int, Int, Int, Int, In, In, int, Int, In, int, Int, In, In, int, Int, void*,
                            int, Int, Int, int, int, int, unsigned);

using Destroy = int(void*);
using SetStream = int(void*, void*);
using SetWorkspace = int(void*, void*, size_t);
using SetSize = int(void*, size_t);
using GetStream = int(void*, void**);
using GetSetting = int(void*, int*);
using Question = bool(void*);

using LtCreateLayout = int(void**, int, uint64_t, uint64_t, int64_t);
using LtCreateProduct = int(void**, int, int);
using LtCopy = int(void*, void*);
using LtVersion = size_t();
using LtSet = int(void*, int, In, size_t);
using LtMatmul = int(void*, void*, In, In, void*, In, void*, In, In, void*, void*, void*, In, void*, size_t, void*);

// X(signature, name) for a function in both its widths.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it names a template
#define GEMMJIT_BOTH_WIDTHS(X, Signature, name) X(Signature<int>, name) X(Signature<int64_t>, name##_64)

#define GEMMJIT_CUBLAS_FUNCTIONS(X)                                 \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, cublasSgemm_v2)                 \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, cublasDgemm_v2)                 \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, cublasHgemm)                    \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, cublasCgemm_v2)                 \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, cublasZgemm_v2)                 \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, cublasSgemmStridedBatched)     \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, cublasDgemmStridedBatched)     \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, cublasHgemmStridedBatched)     \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, cublasCgemmStridedBatched)     \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, cublasZgemmStridedBatched)     \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, cublasSgemmBatched)           \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, cublasDgemmBatched)           \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, cublasHgemmBatched)           \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, cublasCgemmBatched)           \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, cublasZgemmBatched)           \
  GEMMJIT_BOTH_WIDTHS(X, CublasSgemmEx, cublasSgemmEx)              \
  GEMMJIT_BOTH_WIDTHS(X, CublasSgemmEx, cublasCgemmEx)              \
  GEMMJIT_BOTH_WIDTHS(X, CublasGemmEx, cublasGemmEx)                \
  GEMMJIT_BOTH_WIDTHS(X, CublasBatchEx, cublasGemmStridedBatchedEx) \
  GEMMJIT_BOTH_WIDTHS(X, CublasArraysEx, cublasGemmBatchedEx)       \
  X(Destroy, cublasDestroy_v2)                                      \
  X(SetStream, cublasSetStream_v2)                                  \
  X(SetWorkspace, cublasSetWorkspace_v2)                            \
  X(GetStream, cublasGetStream_v2)                                  \
  X(GetSetting, cublasGetPointerMode_v2)                            \
  X(GetSetting, cublasGetMathMode)                                  \
  X(GetSetting, cublasGetSmCountTarget)

#define GEMMJIT_ROCBLAS_FUNCTIONS(X)                                      \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, rocblas_sgemm)                        \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, rocblas_dgemm)                        \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, rocblas_hgemm)                        \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, rocblas_cgemm)                        \
  GEMMJIT_BOTH_WIDTHS(X, TypedGemm, rocblas_zgemm)                        \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, rocblas_sgemm_strided_batched)       \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, rocblas_dgemm_strided_batched)       \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, rocblas_hgemm_strided_batched)       \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, rocblas_cgemm_strided_batched)       \
  GEMMJIT_BOTH_WIDTHS(X, TypedBatch, rocblas_zgemm_strided_batched)       \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, rocblas_sgemm_batched)              \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, rocblas_dgemm_batched)              \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, rocblas_hgemm_batched)              \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, rocblas_cgemm_batched)              \
  GEMMJIT_BOTH_WIDTHS(X, TypedArrays, rocblas_zgemm_batched)              \
  GEMMJIT_BOTH_WIDTHS(X, RocblasGemmEx, rocblas_gemm_ex)                  \
  GEMMJIT_BOTH_WIDTHS(X, RocblasBatchEx, rocblas_gemm_strided_batched_ex) \
  GEMMJIT_BOTH_WIDTHS(X, RocblasArraysEx, rocblas_gemm_batched_ex)        \
  X(Destroy, rocblas_destroy_handle)                                      \
  X(SetWorkspace, rocblas_set_workspace)                                  \
  X(SetSize, rocblas_set_device_memory_size)                              \
  X(GetStream, rocblas_get_stream)                                        \
  X(GetSetting, rocblas_get_pointer_mode)                                 \
  X(GetSetting, rocblas_get_math_mode)                                    \
  X(Question, rocblas_is_device_memory_size_query)

// `lt` is cublasLt or hipblasLt.
#define GEMMJIT_LT_FUNCTIONS(X, lt)         \
  X(LtCreateLayout, lt##MatrixLayoutCreate) \
  X(LtSet, lt##MatrixLayoutSetAttribute)    \
  X(Destroy, lt##MatrixLayoutDestroy)       \
  X(LtCreateProduct, lt##MatmulDescCreate)  \
  X(LtSet, lt##MatmulDescSetAttribute)      \
  X(Destroy, lt##MatmulDescDestroy)         \
  X(LtMatmul, lt##Matmul)

#define GEMMJIT_CUBLAS_LT_FUNCTIONS(X) GEMMJIT_LT_FUNCTIONS(X, cublasLt)

// The last is C++'s hipblaslt_ext::copyMatmul.
#define GEMMJIT_HIPBLAS_LT_FUNCTIONS(X) \
  GEMMJIT_LT_FUNCTIONS(X, hipblasLt)    \
  X(LtCopy, _ZN13hipblaslt_ext10copyMatmulEP27hipblasLtMatmulDescOpaque_tS1_)

#define GEMMJIT_DECLARE(Signature, name) extern "C" __attribute__((visibility("default"))) Signature name;

}  // namespace gemmjit::dropin
