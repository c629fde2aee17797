#include <fmt/core.h>

#include "tools/bench/blas_library.hpp"
#include "tools/bench/peer.hpp"

namespace gemmjit {
namespace {

class Cublas : public PeerLibrary {
 public:
  Cublas(Rig& rig, void* workspace) : library_(Vendor::nvidia, "cublas"), units_(rig.target().units) {
    library_.call("cublasCreate_v2", &handle_);
    library_.call("cublasSetStream_v2", handle_, rig.stream());  // first, since it resets the workspace
    library_.call("cublasSetWorkspace_v2", handle_, workspace, size_t{peer_workspace_bytes});
    library_.call("cublasGetVersion_v2", handle_, &version_);
  }
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() override { destroy_(handle_); }

  [[nodiscard]] std::string name() const override {
    return fmt::format("cuBLAS {}.{}.{}", version_ / 10000, version_ / 100 % 100, version_ % 100);
  }

  std::vector<Routine> routines(const Problem& problem, const kernel::Arguments& /*first*/) override {
    if (!is_plain_gemm(problem)) return {};
    return {[this, problem](const kernel::Arguments& arguments) { gemm(problem, arguments); }};
  }

 private:
  // cuBLAS has no D apart from C, so it works in place on D, which moves as many bytes.
  void gemm(const Problem& p, const kernel::Arguments& x) const {
    constexpr int default_algorithm = -1;
    const TypedScalar alpha(alpha_of(x, accumulator(p)), accumulator(p));
    const TypedScalar beta(beta_of(x, accumulator(p)), accumulator(p));
    const int op_a = operation_code(Vendor::nvidia, p.trans_a, p.conj_a);
    const int op_b = operation_code(Vendor::nvidia, p.trans_b, p.conj_b);
    const int compute = compute_type_code(Vendor::nvidia, p);
    const auto size = [](int64_t value) { return static_cast<int>(value); };
    library_.call("cublasSetSmCountTarget", handle_, p.units < units_ ? size(p.units) : 0);
    if (p.batch == 1) {
      library_.call("cublasGemmEx", handle_, op_a, op_b, size(p.m), size(p.n), size(p.k), alpha.pointer(), x.a,
                    data_type_code(p.a.type), size(p.a.ld), x.b, data_type_code(p.b.type), size(p.b.ld), beta.pointer(),
                    x.d, data_type_code(p.d.type), size(p.d.ld), compute, default_algorithm);
      return;
    }
    library_.call("cublasGemmStridedBatchedEx", handle_, op_a, op_b, size(p.m), size(p.n), size(p.k), alpha.pointer(),
                  x.a, data_type_code(p.a.type), size(p.a.ld), p.a.stride, x.b, data_type_code(p.b.type), size(p.b.ld),
                  p.b.stride, beta.pointer(), x.d, data_type_code(p.d.type), size(p.d.ld), p.d.stride, size(p.batch),
                  compute, default_algorithm);
  }

  BlasLibrary library_;
  int units_;
  int (*destroy_)(void*) = library_.function<int, void*>("cublasDestroy_v2");
  void* handle_ = nullptr;
  int version_ = 0;
};

}  // namespace

std::unique_ptr<PeerLibrary> open_cublas(Rig& rig, void* workspace) { return std::make_unique<Cublas>(rig, workspace); }

}  // namespace gemmjit
