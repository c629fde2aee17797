// What the peers share: opening a library, calling into it, and the codes of its types. No vendor header is needed to
// build them; a test holds the codes to the headers where those are installed.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "jit/scalar.hpp"
#include "jit/target.hpp"

namespace gemmjit {

class BlasLibrary {
 public:
  // `cublas` is libcublas.so or one of its versions, found as the runtime is. It stays open.
  BlasLibrary(Vendor vendor, std::string_view stem);

  // Calls a function that returns a status, and throws an Error unless that is 0. The arguments have its very types.
  template <typename... Arguments>
  void call(const std::string& name, Arguments... arguments) const {
    require_success(name, function<int, Arguments...>(name)(arguments...));
  }

  template <typename Returns, typename... Arguments>
  auto function(const std::string& name) const {
    return reinterpret_cast<Returns (*)(Arguments...)>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const std::string& name) const;
  static void require_success(const std::string& name, int status);

  void* handle_ = nullptr;
};

// cudaDataType and hipDataType, which agree wherever both have a type.
int data_type_code(Type type);
// cublasComputeType_t or hipblasComputeType_t. For f32 it is true SGEMM, unless the problem allows TF32.
int compute_type_code(Vendor vendor, const Problem& problem);
// cublasOperation_t, or hipblasOperation_t and rocblas_operation.
int operation_code(Vendor vendor, bool transposed, bool conjugated = false);

// Alpha or beta in the accumulator's type.
class TypedScalar {
 public:
  TypedScalar(Scalar value, Type type)
      : type_(part_of(type)),
        f64_{value.real(), value.imag()},
        f32_{static_cast<float>(value.real()), static_cast<float>(value.imag())},
        i32_(static_cast<int32_t>(value.real())) {}
  [[nodiscard]] const void* pointer() const;

 private:
  Type type_;
  alignas(16) std::array<double, 2> f64_;
  std::array<float, 2> f32_;
  int32_t i32_;
};

// Whether the plain BLAS call can say the problem: no epilogue, no fp8, and sizes that fit an int.
bool is_plain_gemm(const Problem& problem);

}  // namespace gemmjit
