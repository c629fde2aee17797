#include <array>

#include "tools/bench/blas_library.hpp"
#include "tools/bench/peer.hpp"

namespace gemmjit {
namespace {

int rocblas_type(Type type) { return info_of(type).rocblas_code; }

class Rocblas : public PeerLibrary {
 public:
  Rocblas(Rig& rig, void* workspace) : library_(Vendor::amd, "rocblas") {
    library_.call("rocblas_create_handle", &handle_);
    library_.call("rocblas_set_stream", handle_, rig.stream());
    library_.call("rocblas_set_workspace", handle_, workspace, size_t{peer_workspace_bytes});
    library_.call("rocblas_get_version_string", version_.data(), version_.size());
  }
  Rocblas(const Rocblas&) = delete;
  Rocblas& operator=(const Rocblas&) = delete;
  ~Rocblas() override { destroy_(handle_); }

  [[nodiscard]] std::string name() const override { return std::string("rocBLAS ") + version_.data(); }

  std::vector<Routine> routines(const Problem& problem, const kernel::Arguments& /*first*/) override {
    if (!is_plain_gemm(problem)) return {};
    return {[this, problem](const kernel::Arguments& arguments) { gemm(problem, arguments); }};
  }

 private:
  void gemm(const Problem& p, const kernel::Arguments& x) const {
    constexpr int standard_algorithm = 0;
    constexpr int32_t default_solution = 0;
    constexpr uint32_t no_flags = 0;
    const TypedScalar alpha(alpha_of(x, accumulator(p)), accumulator(p));
    const TypedScalar beta(beta_of(x, accumulator(p)), accumulator(p));
    const auto size = [](int64_t value) { return static_cast<int>(value); };
    library_.call("rocblas_gemm_strided_batched_ex", handle_, operation_code(Vendor::amd, p.trans_a, p.conj_a),
                  operation_code(Vendor::amd, p.trans_b, p.conj_b), size(p.m), size(p.n), size(p.k), alpha.pointer(),
                  x.a, rocblas_type(p.a.type), size(p.a.ld), p.a.stride, x.b, rocblas_type(p.b.type), size(p.b.ld),
                  p.b.stride, beta.pointer(), x.c, rocblas_type(p.c.type), size(p.c.ld), p.c.stride, x.d,
                  rocblas_type(p.d.type), size(p.d.ld), p.d.stride, size(p.batch), rocblas_type(accumulator(p)),
                  standard_algorithm, default_solution, no_flags);
  }

  BlasLibrary library_;
  int (*destroy_)(void*) = library_.function<int, void*>("rocblas_destroy_handle");
  void* handle_ = nullptr;
  std::array<char, 256> version_{};
};

}  // namespace

std::unique_ptr<PeerLibrary> open_rocblas(Rig& rig, void* workspace) {
  return std::make_unique<Rocblas>(rig, workspace);
}

}  // namespace gemmjit
