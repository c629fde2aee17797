// What the drop-in knows of the Lt libraries' descriptors. A program can change one without a call that we see: the
// headers define them as plain structs, which it may assign or initialise again in place. So a descriptor's state
// counts as known only while its bytes are those that our last look found.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>

#include "src/dropin/request.hpp"
#include "src/dropin/shadows.hpp"

namespace gemmjit::dropin {

// The sizes of those structs. 0 if they are not known, which leaves the descriptors to the vendor.
struct DescriptorBytes {
  size_t layout = 0;
  size_t product = 0;
};

constexpr DescriptorBytes hipblas_descriptor_bytes{.layout = 32, .product = 32};

// `version` is what cublasLtGetVersion gives.
constexpr DescriptorBytes cublas_descriptor_bytes(size_t version) {
  if (version < 120000) return {};
  return {.layout = version < 130200 ? 64U : 112U, .product = version < 120205 ? 184U : 256U};
}

// The attributes of a matrix layout or of a product, in the vendor's numbers.
class Descriptor {
 public:
  // The rest start at 0.
  Descriptor(std::initializer_list<std::pair<Attribute, int64_t>> start = {}) {
    for (const auto& [attribute, value] : start) values_[static_cast<size_t>(attribute)] = value;
  }

  [[nodiscard]] int64_t operator[](Attribute attribute) const { return values_[static_cast<size_t>(attribute)]; }
  [[nodiscard]] int number(Attribute attribute) const { return static_cast<int>((*this)[attribute]); }
  [[nodiscard]] const float* pointer(Attribute attribute) const {
    return std::bit_cast<const float*>((*this)[attribute]);
  }

  // Whether any is set to something that gemmjit cannot do.
  [[nodiscard]] bool has_extras() const { return extras_ != 0; }

  // A value has 1, 4 or 8 bytes.
  void set(Codes<Attribute> codes, int code, const void* bytes, size_t size) {
    const Attribute attribute = decode(codes, code, Attribute::other);
    int64_t& value = values_[static_cast<size_t>(attribute)] = 0;
    std::memcpy(&value, bytes, std::min(size, sizeof value));
    const uint64_t bit = uint64_t{1} << std::min<unsigned>(code, 63);
    if (attribute == Attribute::unless_zero) extras_ &= ~bit;
    if (attribute == Attribute::other || (attribute == Attribute::unless_zero && value != 0)) extras_ |= bit;
  }

  // Takes this for the state of the vendor's struct, while that keeps its present bytes. A size of 0 forgets it.
  void remember(const void* handle, size_t size) {
    if (size == 0) return forget(handle);
    std::memcpy(seen_.data(), handle, size_ = size);
    Shadows<Descriptor>::all().put(handle, *this);
  }

  static void forget(const void* handle) { Shadows<Descriptor>::all().erase(handle); }

  static Descriptor of(const void* handle) {
    Descriptor last = Shadows<Descriptor>::all().get(handle).value_or(Descriptor());
    if (last.is_known() && std::memcmp(last.seen_.data(), handle, last.size_) != 0) last.size_ = 0;
    return last;
  }
  [[nodiscard]] bool is_known() const { return size_ != 0; }

  // Makes the vendor's `call`, and the same `change` to what we know. A call that fails may have done a part of it.
  static int change(const void* handle, const auto& call, const auto& change) {
    Descriptor state = of(handle);
    const int status = call();
    if (status == 0 && state.is_known()) change(state);
    state.remember(handle, status == 0 ? state.size_ : 0);
    return status;
  }

 private:
  std::array<int64_t, static_cast<size_t>(Attribute::past_last)> values_{};
  uint64_t extras_ = 0;  // a bit for each code
  size_t size_ = 0;
  std::array<std::byte, 256> seen_{};
};

// Adds to a request, which has its matrices, all that a product's descriptor says beside the transposes.
Outcome read_product(Vendor vendor, const Descriptor& product, Request& request);

}  // namespace gemmjit::dropin
