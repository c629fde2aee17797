// The entry points of cuBLAS and rocBLAS.
#include "src/dropin/entry_points.hpp"
#include "src/dropin/real.hpp"
#include "src/dropin/request.hpp"
#include "src/dropin/shadows.hpp"

namespace gemmjit::dropin {

GEMMJIT_CUBLAS_FUNCTIONS(GEMMJIT_DECLARE)
GEMMJIT_ROCBLAS_FUNCTIONS(GEMMJIT_DECLARE)

namespace {

using Workspaces = Shadows<Workspace>;

#define GEMMJIT_GETTER(variable, name) static constinit Real<decltype(name)> variable(#name)

void read_cublas_handle(Site site, void* handle, Request& request) {
  GEMMJIT_GETTER(get_stream, cublasGetStream_v2);
  GEMMJIT_GETTER(get_pointer_mode, cublasGetPointerMode_v2);
  GEMMJIT_GETTER(get_math_mode, cublasGetMathMode);
  GEMMJIT_GETTER(get_unit_limit, cublasGetSmCountTarget);
  int math = 0;
  if (get_stream(site, handle, &request.stream) != 0 || get_pointer_mode(site, handle, &request.pointer_mode) != 0 ||
      get_math_mode(site, handle, &math) != 0 || get_unit_limit(site, handle, &request.units) != 0) {
    request.declined = Outcome::empty_or_invalid;
  }
  math &= ~cublas_full_reductions;
  if (math > cublas_tf32_math) request.declined = Outcome::setting;
  if (math == cublas_pedantic_math) request.compute.pedantic = true;
  if (math == cublas_tf32_math) request.compute.tf32 = true;
  if (math == cublas_tensor_op_math) request.compute.narrows = true;
  if (request.compute.pedantic) request.compute.narrows = false;
}

void read_rocblas_handle(Site site, void* handle, Request& request) {
  GEMMJIT_GETTER(get_stream, rocblas_get_stream);
  GEMMJIT_GETTER(get_pointer_mode, rocblas_get_pointer_mode);
  GEMMJIT_GETTER(get_math_mode, rocblas_get_math_mode);
  GEMMJIT_GETTER(is_size_query, rocblas_is_device_memory_size_query);
  if (get_stream(site, handle, &request.stream) != 0 || get_pointer_mode(site, handle, &request.pointer_mode) != 0) {
    request.declined = Outcome::empty_or_invalid;
    return;
  }
  int math = 0;
  get_math_mode(site, handle, &math);  // early releases have no modes
  request.compute.tf32 = math == rocblas_xf32_math;
  // During a size query, a call computes nothing.
  if (math > rocblas_xf32_math || is_size_query(site, handle)) request.declined = Outcome::setting;
}

// The request's operations are still in the vendor's numbers.
template <typename PassOn>
int multiply(Vendor vendor, Site site, void* handle, Request request, const PassOn& pass_on) {
  const auto describe = [&] {
    request.op_a = operation(vendor, request.op_a);
    request.op_b = operation(vendor, request.op_b);
    (vendor == Vendor::amd ? read_rocblas_handle : read_cublas_handle)(site, handle, request);
    request.workspace = Workspaces::all().get(handle).value_or(Workspace{});
    return request;
  };
  return serve_or_pass_on(vendor, describe, pass_on);
}

// A program that chooses one of rocBLAS's kernels, or another way to round, gets that.
Outcome rocblas_options(int algorithm, unsigned flags) {
  return algorithm == 0 && (flags & ~rocblas_efficiency_hint) == 0 ? Outcome::served : Outcome::setting;
}

int note_workspace(int status, void* handle, Workspace workspace) {
  if (status != 0 || workspace.memory == nullptr) workspace = {};
  Workspaces::all().put(handle, workspace);
  return status;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): `Int` is a type

#define GEMMJIT_TYPED_GEMM(name, Int, vendor, type)                                                                \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, Int lda, In b, Int ldb, In beta, \
           void* c, Int ldc) {                                                                                     \
    GEMMJIT_INTERPOSE(name);                                                                                       \
    const Matrix d{c, type, ldc};                                                                                  \
    return multiply(vendor, site, handle,                                                                          \
                    {op_a, op_b, m, n, k, 1, alpha, beta, {a, type, lda}, {b, type, ldb}, d, d, {type}},           \
                    [&] { return real(site, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc); }); \
  }

#define GEMMJIT_TYPED_BATCH(name, Int, vendor, type)                                                                \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, Int lda, int64_t stride_a, In b,  \
           Int ldb, int64_t stride_b, In beta, void* c, Int ldc, int64_t stride_c, Int batch) {                     \
    GEMMJIT_INTERPOSE(name);                                                                                        \
    const Matrix d{c, type, ldc, stride_c};                                                                         \
    const Request request{                                                                                          \
        op_a, op_b, m, n, k, batch, alpha, beta, {a, type, lda, stride_a}, {b, type, ldb, stride_b}, d, d, {type}}; \
    return multiply(vendor, site, handle, request, [&] {                                                            \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc,       \
                  stride_c, batch);                                                                                 \
    });                                                                                                             \
  }

#define GEMMJIT_CUBLAS_SGEMM_EX(name, Int, type)                                                                    \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda, In b,        \
           int b_type, Int ldb, In beta, void* c, int c_type, Int ldc) {                                            \
    GEMMJIT_INTERPOSE(name);                                                                                        \
    Request request{op_a, op_b, m, n, k, 1, alpha, beta, {a, data_type(a_type), lda}, {b, data_type(b_type), ldb}}; \
    request.c = request.d = {c, data_type(c_type), ldc};                                                            \
    request.compute = {type};                                                                                       \
    return multiply(Vendor::nvidia, site, handle, request, [&] {                                                    \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc);  \
    });                                                                                                             \
  }

#define GEMMJIT_CUBLAS_GEMM_EX(name, Int)                                                                           \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda, In b,        \
           int b_type, Int ldb, In beta, void* c, int c_type, Int ldc, int compute, int algorithm) {                \
    GEMMJIT_INTERPOSE(name);                                                                                        \
    Request request{op_a, op_b, m, n, k, 1, alpha, beta, {a, data_type(a_type), lda}, {b, data_type(b_type), ldb}}; \
    request.c = request.d = {c, data_type(c_type), ldc};                                                            \
    request.compute = compute_type(Vendor::nvidia, compute).of(request.a.type);                                     \
    return multiply(Vendor::nvidia, site, handle, request, [&] {                                                    \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,   \
                  compute, algorithm);                                                                              \
    });                                                                                                             \
  }

#define GEMMJIT_CUBLAS_BATCH_EX(name, Int)                                                                            \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda,                \
           int64_t stride_a, In b, int b_type, Int ldb, int64_t stride_b, In beta, void* c, int c_type, Int ldc,      \
           int64_t stride_c, Int batch, int compute, int algorithm) {                                                 \
    GEMMJIT_INTERPOSE(name);                                                                                          \
    Request request{op_a, op_b, m, n, k, batch, alpha, beta};                                                         \
    request.a = {a, data_type(a_type), lda, stride_a};                                                                \
    request.b = {b, data_type(b_type), ldb, stride_b};                                                                \
    request.c = request.d = {c, data_type(c_type), ldc, stride_c};                                                    \
    request.compute = compute_type(Vendor::nvidia, compute).of(request.a.type);                                       \
    return multiply(Vendor::nvidia, site, handle, request, [&] {                                                      \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, stride_a, b, b_type, ldb, stride_b, beta, \
                  c, c_type, ldc, stride_c, batch, compute, algorithm);                                               \
    });                                                                                                               \
  }

#define GEMMJIT_ROCBLAS_GEMM_EX(name, Int)                                                                           \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda, In b,         \
           int b_type, Int ldb, In beta, In c, int c_type, Int ldc, void* d, int d_type, Int ldd, int compute,       \
           int algorithm, int solution, unsigned flags) {                                                            \
    GEMMJIT_INTERPOSE(name);                                                                                         \
    Request request{op_a, op_b, m, n, k, 1, alpha, beta};                                                            \
    request.a = {a, rocblas_type(a_type), lda};                                                                      \
    request.b = {b, rocblas_type(b_type), ldb};                                                                      \
    request.c = {c, rocblas_type(c_type), ldc};                                                                      \
    request.d = {d, rocblas_type(d_type), ldd};                                                                      \
    request.compute = {rocblas_type(compute)};                                                                       \
    request.declined = rocblas_options(algorithm, flags);                                                            \
    return multiply(Vendor::amd, site, handle, request, [&] {                                                        \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, d, \
                  d_type, ldd, compute, algorithm, solution, flags);                                                 \
    });                                                                                                              \
  }

#define GEMMJIT_ROCBLAS_BATCH_EX(name, Int)                                                                           \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda,                \
           int64_t stride_a, In b, int b_type, Int ldb, int64_t stride_b, In beta, In c, int c_type, Int ldc,         \
           int64_t stride_c, void* d, int d_type, Int ldd, int64_t stride_d, Int batch, int compute, int algorithm,   \
           int solution, unsigned flags) {                                                                            \
    GEMMJIT_INTERPOSE(name);                                                                                          \
    Request request{op_a, op_b, m, n, k, batch, alpha, beta};                                                         \
    request.a = {a, rocblas_type(a_type), lda, stride_a};                                                             \
    request.b = {b, rocblas_type(b_type), ldb, stride_b};                                                             \
    request.c = {c, rocblas_type(c_type), ldc, stride_c};                                                             \
    request.d = {d, rocblas_type(d_type), ldd, stride_d};                                                             \
    request.compute = {rocblas_type(compute)};                                                                        \
    request.declined = rocblas_options(algorithm, flags);                                                             \
    return multiply(Vendor::amd, site, handle, request, [&] {                                                         \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, stride_a, b, b_type, ldb, stride_b, beta, \
                  c, c_type, ldc, stride_c, d, d_type, ldd, stride_d, batch, compute, algorithm, solution, flags);    \
    });                                                                                                               \
  }

#define GEMMJIT_TYPED_ARRAYS(name, Int, vendor, type)                                                              \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, Int lda, In b, Int ldb, In beta, \
           void* c, Int ldc, Int batch) {                                                                          \
    GEMMJIT_INTERPOSE(name);                                                                                       \
    const Matrix d{c, type, ldc};                                                                                  \
    Request request{op_a, op_b, m, n, k, batch, alpha, beta, {a, type, lda}, {b, type, ldb}, d, d, {type}};        \
    request.pointers = true;                                                                                       \
    return multiply(vendor, site, handle, request, [&] {                                                           \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batch);                  \
    });                                                                                                            \
  }

#define GEMMJIT_CUBLAS_ARRAYS_EX(name, Int)                                                                       \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda, In b,      \
           int b_type, Int ldb, In beta, void* c, int c_type, Int ldc, Int batch, int compute, int algorithm) {   \
    GEMMJIT_INTERPOSE(name);                                                                                      \
    Request request{op_a, op_b, m, n, k, batch, alpha, beta};                                                     \
    request.a = {a, data_type(a_type), lda};                                                                      \
    request.b = {b, data_type(b_type), ldb};                                                                      \
    request.c = request.d = {c, data_type(c_type), ldc};                                                          \
    request.compute = compute_type(Vendor::nvidia, compute).of(request.a.type);                                   \
    request.pointers = true;                                                                                      \
    return multiply(Vendor::nvidia, site, handle, request, [&] {                                                  \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, \
                  batch, compute, algorithm);                                                                     \
    });                                                                                                           \
  }

#define GEMMJIT_ROCBLAS_ARRAYS_EX(name, Int)                                                                         \
  int name(void* handle, int op_a, int op_b, Int m, Int n, Int k, In alpha, In a, int a_type, Int lda, In b,         \
           int b_type, Int ldb, In beta, In c, int c_type, Int ldc, void* d, int d_type, Int ldd, Int batch,         \
           int compute, int algorithm, int solution, unsigned flags) {                                               \
    GEMMJIT_INTERPOSE(name);                                                                                         \
    Request request{op_a, op_b, m, n, k, batch, alpha, beta};                                                        \
    request.a = {a, rocblas_type(a_type), lda};                                                                      \
    request.b = {b, rocblas_type(b_type), ldb};                                                                      \
    request.c = {c, rocblas_type(c_type), ldc};                                                                      \
    request.d = {d, rocblas_type(d_type), ldd};                                                                      \
    request.compute = {rocblas_type(compute)};                                                                       \
    request.pointers = true;                                                                                         \
    request.declined = rocblas_options(algorithm, flags);                                                            \
    return multiply(Vendor::amd, site, handle, request, [&] {                                                        \
      return real(site, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, d, \
                  d_type, ldd, batch, compute, algorithm, solution, flags);                                          \
    });                                                                                                              \
  }

// NOLINTEND(bugprone-macro-parentheses)

#define GEMMJIT_DEFINE(FORM, name, ...) \
  FORM(name, int __VA_OPT__(, ) __VA_ARGS__) FORM(name##_64, int64_t __VA_OPT__(, ) __VA_ARGS__)

GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, cublasSgemm_v2, Vendor::nvidia, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, cublasDgemm_v2, Vendor::nvidia, GEMMJIT_F64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, cublasHgemm, Vendor::nvidia, GEMMJIT_F16)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, cublasCgemm_v2, Vendor::nvidia, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, cublasZgemm_v2, Vendor::nvidia, GEMMJIT_C64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, cublasSgemmStridedBatched, Vendor::nvidia, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, cublasDgemmStridedBatched, Vendor::nvidia, GEMMJIT_F64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, cublasHgemmStridedBatched, Vendor::nvidia, GEMMJIT_F16)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, cublasCgemmStridedBatched, Vendor::nvidia, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, cublasZgemmStridedBatched, Vendor::nvidia, GEMMJIT_C64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, cublasSgemmBatched, Vendor::nvidia, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, cublasDgemmBatched, Vendor::nvidia, GEMMJIT_F64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, cublasHgemmBatched, Vendor::nvidia, GEMMJIT_F16)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, cublasCgemmBatched, Vendor::nvidia, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, cublasZgemmBatched, Vendor::nvidia, GEMMJIT_C64)
GEMMJIT_DEFINE(GEMMJIT_CUBLAS_SGEMM_EX, cublasSgemmEx, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_CUBLAS_SGEMM_EX, cublasCgemmEx, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_CUBLAS_GEMM_EX, cublasGemmEx)
GEMMJIT_DEFINE(GEMMJIT_CUBLAS_BATCH_EX, cublasGemmStridedBatchedEx)
GEMMJIT_DEFINE(GEMMJIT_CUBLAS_ARRAYS_EX, cublasGemmBatchedEx)

GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, rocblas_sgemm, Vendor::amd, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, rocblas_dgemm, Vendor::amd, GEMMJIT_F64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, rocblas_hgemm, Vendor::amd, GEMMJIT_F16)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, rocblas_cgemm, Vendor::amd, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_GEMM, rocblas_zgemm, Vendor::amd, GEMMJIT_C64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, rocblas_sgemm_strided_batched, Vendor::amd, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, rocblas_dgemm_strided_batched, Vendor::amd, GEMMJIT_F64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, rocblas_hgemm_strided_batched, Vendor::amd, GEMMJIT_F16)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, rocblas_cgemm_strided_batched, Vendor::amd, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_BATCH, rocblas_zgemm_strided_batched, Vendor::amd, GEMMJIT_C64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, rocblas_sgemm_batched, Vendor::amd, GEMMJIT_F32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, rocblas_dgemm_batched, Vendor::amd, GEMMJIT_F64)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, rocblas_hgemm_batched, Vendor::amd, GEMMJIT_F16)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, rocblas_cgemm_batched, Vendor::amd, GEMMJIT_C32)
GEMMJIT_DEFINE(GEMMJIT_TYPED_ARRAYS, rocblas_zgemm_batched, Vendor::amd, GEMMJIT_C64)
GEMMJIT_DEFINE(GEMMJIT_ROCBLAS_GEMM_EX, rocblas_gemm_ex)
GEMMJIT_DEFINE(GEMMJIT_ROCBLAS_BATCH_EX, rocblas_gemm_strided_batched_ex)
GEMMJIT_DEFINE(GEMMJIT_ROCBLAS_ARRAYS_EX, rocblas_gemm_batched_ex)

// Neither library can be asked for a handle's workspace, so every call that changes it is watched.

int cublasSetWorkspace_v2(void* handle, void* memory, size_t bytes) {
  GEMMJIT_INTERPOSE(cublasSetWorkspace_v2);
  return note_workspace(real(site, handle, memory, bytes), handle, {memory, bytes});
}

int cublasSetStream_v2(void* handle, void* stream) {
  GEMMJIT_INTERPOSE(cublasSetStream_v2);
  return note_workspace(real(site, handle, stream), handle, {});
}

int cublasDestroy_v2(void* handle) {
  GEMMJIT_INTERPOSE(cublasDestroy_v2);
  Workspaces::all().erase(handle);
  return real(site, handle);
}

int rocblas_set_workspace(void* handle, void* memory, size_t bytes) {
  GEMMJIT_INTERPOSE(rocblas_set_workspace);
  return note_workspace(real(site, handle, memory, bytes), handle, {memory, bytes});
}

int rocblas_set_device_memory_size(void* handle, size_t bytes) {
  GEMMJIT_INTERPOSE(rocblas_set_device_memory_size);
  return note_workspace(real(site, handle, bytes), handle, {});
}

int rocblas_destroy_handle(void* handle) {
  GEMMJIT_INTERPOSE(rocblas_destroy_handle);
  Workspaces::all().erase(handle);
  return real(site, handle);
}

}  // namespace gemmjit::dropin
