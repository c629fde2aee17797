#include "tools/bench/blas_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "jit/compile/locate.hpp"
#include "jit/error.hpp"

namespace gemmjit {

BlasLibrary::BlasLibrary(Vendor vendor, std::string_view stem) {
  WantedLibrary wanted{.vendor = vendor, .stem = std::string(stem)};
  for (const std::string_view version : {"", ".13", ".12", ".5", ".4", ".3", ".1", ".0"}) {
    wanted.sonames.push_back(fmt::format("lib{}.so{}", stem, version));
  }
  std::string reason = fmt::format("lib{}.so was not found", stem);
  for (const std::string& path : library_candidates(wanted)) {
    handle_ = open_vendor_library(path);
    if (handle_ != nullptr) return;
    if (const std::string why = dlerror(); !why.starts_with(path + ": cannot open")) reason = why;
  }
  throw Error(Cause::unsupported, reason);
}

void* BlasLibrary::symbol(const std::string& name) const {
  void* const address = dlsym(handle_, name.c_str());
  if (address == nullptr) throw Error(Cause::unsupported, "the vendor's library has no " + name);
  return address;
}

void BlasLibrary::require_success(const std::string& name, int status) {
  if (status != 0) throw Error(Cause::unsupported, fmt::format("{} gave status {}", name, status));
}

int data_type_code(Type type) { return info_of(type).cuda_code; }

int compute_type_code(Vendor vendor, const Problem& problem) {
  if (part_of(accumulator(problem)) == Type::f64) return vendor == Vendor::amd ? 7 : 70;
  if (accumulator(problem) == Type::i32) return vendor == Vendor::amd ? 9 : 72;
  if (problem.precision == Precision::tf32) return vendor == Vendor::amd ? 6 : 77;
  return vendor == Vendor::amd ? 2 : 68;
}

int operation_code(Vendor vendor, bool transposed, bool conjugated) {
  return (vendor == Vendor::amd ? 111 : 0) + (!transposed ? 0 : conjugated ? 2 : 1);
}

const void* TypedScalar::pointer() const {
  if (type_ == Type::f64) return &f64_;
  return type_ == Type::f32 ? static_cast<const void*>(&f32_) : &i32_;
}

bool is_plain_gemm(const Problem& p) {
  return !has_epilogue(p) && !is_fp8(p.a.type) && !is_fp8(p.b.type) &&
         std::max({p.m, p.n, p.k, p.batch, p.a.ld, p.b.ld, p.c.ld, p.d.ld}) <= std::numeric_limits<int>::max();
}

}  // namespace gemmjit
