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

// The parameters of any form of GEMM, in the vendor's numbers. Those that its form lacks stay as they are here.
struct Call {
  gemmjit_type type;
  int op_a, op_b;
  int64_t m, n, k;
  In alpha, beta = nullptr, a = nullptr, b = nullptr, c = nullptr;
  std::optional<In> d;
  int64_t lda = 0, ldb = 0, ldc = 0, ldd = 0;
  std::optional<int64_t> batch, stride_a, stride_b, stride_c, stride_d;
  std::optional<int> compute, a_type, b_type, c_type, d_type;
  int algorithm = 0, solution = 0;
  unsigned flags = 0;
};

Request request_of(Vendor vendor, Site site, void* handle, const Call& call) {
  const bool amd = vendor == Vendor::amd;
  const auto matrix = [&](In pointer, std::optional<int> code, int64_t ld, std::optional<int64_t> stride) {
    return Matrix{pointer, !code ? call.type : amd ? rocblas_type(*code) : data_type(*code), ld, stride.value_or(0)};
  };
  Request r{operation(vendor, call.op_a), operation(vendor, call.op_b), call.m, call.n, call.k};
  r.batch = call.batch.value_or(1);
  r.alpha = call.alpha;
  r.beta = call.beta;
  r.a = matrix(call.a, call.a_type, call.lda, call.stride_a);
  r.b = matrix(call.b, call.b_type, call.ldb, call.stride_b);
  r.c = matrix(call.c, call.c_type, call.ldc, call.stride_c);
  r.d = call.d ? matrix(*call.d, call.d_type, call.ldd, call.stride_d) : r.c;
  r.pointers = call.batch && !call.stride_a;
  r.compute = {call.type};
  if (call.compute)
    r.compute = amd ? Compute{rocblas_type(*call.compute)} : compute_type(vendor, *call.compute).of(r.a.type);
  // A program that chooses one of rocBLAS's kernels, or another way to round, gets that.
  if (amd && (call.algorithm != 0 || (call.flags & ~rocblas_efficiency_hint) != 0)) r.declined = Outcome::setting;
  (amd ? read_rocblas_handle : read_cublas_handle)(site, handle, r);
  r.workspace = Workspaces::all().get(handle).value_or(Workspace{});
  return r;
}

int note_workspace(int status, void* handle, Workspace workspace) {
  if (status != 0 || workspace.memory == nullptr) workspace = {};
  Workspaces::all().put(handle, workspace);
  return status;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): they take types and names
#define GEMMJIT_TAKE(Type, name) call.name = name;
#define GEMMJIT_PASS(Type, name) , name
#define GEMMJIT_DEFINE(vendor, FORM, name, type, Int)                                                            \
  int name(GEMMJIT_PARAMETERS(FORM, Int)) {                                                                      \
    GEMMJIT_INTERPOSE(name);                                                                                     \
    Call call{type, op_a, op_b, m, n, k, alpha};                                                                 \
    FORM(GEMMJIT_TAKE, Int)                                                                                      \
    const auto pass_on = [&] { return real(site, handle, op_a, op_b, m, n, k, alpha FORM(GEMMJIT_PASS, Int)); }; \
    return serve_or_pass_on(                                                                                     \
        vendor, [&] { return request_of(vendor, site, handle, call); }, pass_on);                                \
  }
#define GEMMJIT_DEFINE_BOTH(vendor, FORM, name, type) \
  GEMMJIT_DEFINE(vendor, FORM, name, type, int) GEMMJIT_DEFINE(vendor, FORM, name##_64, type, int64_t)
// NOLINTEND(bugprone-macro-parentheses)

GEMMJIT_CUBLAS_GEMMS(GEMMJIT_DEFINE_BOTH, Vendor::nvidia)
GEMMJIT_ROCBLAS_GEMMS(GEMMJIT_DEFINE_BOTH, Vendor::amd)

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
