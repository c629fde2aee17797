#pragma once

#include <mutex>
#include <new>
#include <optional>
#include <unordered_map>

namespace gemmjit::dropin {

// Our copies of what a program has told the vendor's handles and descriptors, which cannot all be asked for it.
template <typename Value>
class Shadows {
 public:
  // Never destroyed, since programs destroy their handles during exit.
  static Shadows& all() {
    static auto* const shadows = new Shadows;
    return *shadows;
  }

  void put(const void* handle, const Value& value) try {
    const std::lock_guard lock(mutex_);
    values_.insert_or_assign(handle, value);
  } catch (const std::bad_alloc&) {
    // An object that has no shadow is left to the vendor.
  }

  std::optional<Value> get(const void* handle) {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(handle);
    return found != values_.end() ? std::optional(found->second) : std::nullopt;
  }

  void erase(const void* handle) {
    const std::lock_guard lock(mutex_);
    values_.erase(handle);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, Value> values_;
};

}  // namespace gemmjit::dropin
