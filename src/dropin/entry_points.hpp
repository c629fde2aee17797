// The vendors' functions that the drop-in takes over or calls, with handles as plain pointers and enums as ints.
// The tests in tests/dropin hold these signatures to the headers that are installed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace gemmjit::dropin {

using In = const void*;

// A form of GEMM lists its parameters after alpha, each as P(type, name). `Int` is the type of a size: int, or int64_t
// in the functions whose names end in _64. M lists those of one matrix.
// NOLINTBEGIN(bugprone-macro-parentheses): they take types
#define GEMMJIT_PLAIN(P, Int, Pointer, x) P(Pointer, x) P(Int, ld##x)
#define GEMMJIT_TYPED(P, Int, Pointer, x) P(Pointer, x) P(int, x##_type) P(Int, ld##x)
#define GEMMJIT_STRIDED(P, Int, Pointer, x) GEMMJIT_PLAIN(P, Int, Pointer, x) P(int64_t, stride_##x)
#define GEMMJIT_TYPED_STRIDED(P, Int, Pointer, x) GEMMJIT_TYPED(P, Int, Pointer, x) P(int64_t, stride_##x)
#define GEMMJIT_ABC(P, Int, M) M(P, Int, In, a) M(P, Int, In, b) P(In, beta) M(P, Int, void*, c)
#define GEMMJIT_ABCD(P, Int, M) M(P, Int, In, a) M(P, Int, In, b) P(In, beta) M(P, Int, In, c) M(P, Int, void*, d)
#define GEMMJIT_CUBLAS_EX(P) P(int, compute) P(int, algorithm)
#define GEMMJIT_ROCBLAS_EX(P) P(int, compute) P(int, algorithm) P(int, solution) P(unsigned, flags)

// A batch without strides comes as arrays of pointers.
#define GEMMJIT_GEMM(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_PLAIN)
#define GEMMJIT_BATCH(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_STRIDED) P(Int, batch)
#define GEMMJIT_ARRAYS(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_PLAIN) P(Int, batch)
#define GEMMJIT_CUBLAS_TYPED(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_TYPED)
#define GEMMJIT_CUBLAS_GEMM(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_TYPED) GEMMJIT_CUBLAS_EX(P)
#define GEMMJIT_CUBLAS_BATCH(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_TYPED_STRIDED) P(Int, batch) GEMMJIT_CUBLAS_EX(P)
#define GEMMJIT_CUBLAS_ARRAYS(P, Int) GEMMJIT_ABC(P, Int, GEMMJIT_TYPED) P(Int, batch) GEMMJIT_CUBLAS_EX(P)
#define GEMMJIT_ROCBLAS_GEMM(P, Int) GEMMJIT_ABCD(P, Int, GEMMJIT_TYPED) GEMMJIT_ROCBLAS_EX(P)
#define GEMMJIT_ROCBLAS_BATCH(P, Int) GEMMJIT_ABCD(P, Int, GEMMJIT_TYPED_STRIDED) P(Int, batch) GEMMJIT_ROCBLAS_EX(P)
#define GEMMJIT_ROCBLAS_ARRAYS(P, Int) GEMMJIT_ABCD(P, Int, GEMMJIT_TYPED) P(Int, batch) GEMMJIT_ROCBLAS_EX(P)

#define GEMMJIT_PARAMETER(Type, name) , Type name
#define GEMMJIT_PARAMETERS(FORM, Int) \
  void *handle, int op_a, int op_b, Int m, Int n, Int k, In alpha FORM(GEMMJIT_PARAMETER, Int)
// NOLINTEND(bugprone-macro-parentheses)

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

// G(X, form, name, type) for each GEMM. The type is that of its elements and sums, where no parameter gives one.
#define GEMMJIT_CUBLAS_GEMMS(G, X)                                \
  G(X, GEMMJIT_GEMM, cublasSgemm_v2, GEMMJIT_F32)                 \
  G(X, GEMMJIT_GEMM, cublasDgemm_v2, GEMMJIT_F64)                 \
  G(X, GEMMJIT_GEMM, cublasHgemm, GEMMJIT_F16)                    \
  G(X, GEMMJIT_GEMM, cublasCgemm_v2, GEMMJIT_C32)                 \
  G(X, GEMMJIT_GEMM, cublasZgemm_v2, GEMMJIT_C64)                 \
  G(X, GEMMJIT_BATCH, cublasSgemmStridedBatched, GEMMJIT_F32)     \
  G(X, GEMMJIT_BATCH, cublasDgemmStridedBatched, GEMMJIT_F64)     \
  G(X, GEMMJIT_BATCH, cublasHgemmStridedBatched, GEMMJIT_F16)     \
  G(X, GEMMJIT_BATCH, cublasCgemmStridedBatched, GEMMJIT_C32)     \
  G(X, GEMMJIT_BATCH, cublasZgemmStridedBatched, GEMMJIT_C64)     \
  G(X, GEMMJIT_ARRAYS, cublasSgemmBatched, GEMMJIT_F32)           \
  G(X, GEMMJIT_ARRAYS, cublasDgemmBatched, GEMMJIT_F64)           \
  G(X, GEMMJIT_ARRAYS, cublasHgemmBatched, GEMMJIT_F16)           \
  G(X, GEMMJIT_ARRAYS, cublasCgemmBatched, GEMMJIT_C32)           \
  G(X, GEMMJIT_ARRAYS, cublasZgemmBatched, GEMMJIT_C64)           \
  G(X, GEMMJIT_CUBLAS_TYPED, cublasSgemmEx, GEMMJIT_F32)          \
  G(X, GEMMJIT_CUBLAS_TYPED, cublasCgemmEx, GEMMJIT_C32)          \
  G(X, GEMMJIT_CUBLAS_GEMM, cublasGemmEx, unknown)                \
  G(X, GEMMJIT_CUBLAS_BATCH, cublasGemmStridedBatchedEx, unknown) \
  G(X, GEMMJIT_CUBLAS_ARRAYS, cublasGemmBatchedEx, unknown)

#define GEMMJIT_ROCBLAS_GEMMS(G, X)                                     \
  G(X, GEMMJIT_GEMM, rocblas_sgemm, GEMMJIT_F32)                        \
  G(X, GEMMJIT_GEMM, rocblas_dgemm, GEMMJIT_F64)                        \
  G(X, GEMMJIT_GEMM, rocblas_hgemm, GEMMJIT_F16)                        \
  G(X, GEMMJIT_GEMM, rocblas_cgemm, GEMMJIT_C32)                        \
  G(X, GEMMJIT_GEMM, rocblas_zgemm, GEMMJIT_C64)                        \
  G(X, GEMMJIT_BATCH, rocblas_sgemm_strided_batched, GEMMJIT_F32)       \
  G(X, GEMMJIT_BATCH, rocblas_dgemm_strided_batched, GEMMJIT_F64)       \
  G(X, GEMMJIT_BATCH, rocblas_hgemm_strided_batched, GEMMJIT_F16)       \
  G(X, GEMMJIT_BATCH, rocblas_cgemm_strided_batched, GEMMJIT_C32)       \
  G(X, GEMMJIT_BATCH, rocblas_zgemm_strided_batched, GEMMJIT_C64)       \
  G(X, GEMMJIT_ARRAYS, rocblas_sgemm_batched, GEMMJIT_F32)              \
  G(X, GEMMJIT_ARRAYS, rocblas_dgemm_batched, GEMMJIT_F64)              \
  G(X, GEMMJIT_ARRAYS, rocblas_hgemm_batched, GEMMJIT_F16)              \
  G(X, GEMMJIT_ARRAYS, rocblas_cgemm_batched, GEMMJIT_C32)              \
  G(X, GEMMJIT_ARRAYS, rocblas_zgemm_batched, GEMMJIT_C64)              \
  G(X, GEMMJIT_ROCBLAS_GEMM, rocblas_gemm_ex, unknown)                  \
  G(X, GEMMJIT_ROCBLAS_BATCH, rocblas_gemm_strided_batched_ex, unknown) \
  G(X, GEMMJIT_ROCBLAS_ARRAYS, rocblas_gemm_batched_ex, unknown)

// These call X(signature, name) for each function.
#define GEMMJIT_BOTH_WIDTHS(X, FORM, name, type)                    \
  X(std::type_identity_t<int(GEMMJIT_PARAMETERS(FORM, int))>, name) \
  X(std::type_identity_t<int(GEMMJIT_PARAMETERS(FORM, int64_t))>, name##_64)

#define GEMMJIT_CUBLAS_FUNCTIONS(X)            \
  GEMMJIT_CUBLAS_GEMMS(GEMMJIT_BOTH_WIDTHS, X) \
  X(Destroy, cublasDestroy_v2)                 \
  X(SetStream, cublasSetStream_v2)             \
  X(SetWorkspace, cublasSetWorkspace_v2)       \
  X(GetStream, cublasGetStream_v2)             \
  X(GetSetting, cublasGetPointerMode_v2)       \
  X(GetSetting, cublasGetMathMode)             \
  X(GetSetting, cublasGetSmCountTarget)

#define GEMMJIT_ROCBLAS_FUNCTIONS(X)            \
  GEMMJIT_ROCBLAS_GEMMS(GEMMJIT_BOTH_WIDTHS, X) \
  X(Destroy, rocblas_destroy_handle)            \
  X(SetWorkspace, rocblas_set_workspace)        \
  X(SetSize, rocblas_set_device_memory_size)    \
  X(GetStream, rocblas_get_stream)              \
  X(GetSetting, rocblas_get_pointer_mode)       \
  X(GetSetting, rocblas_get_math_mode)          \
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
