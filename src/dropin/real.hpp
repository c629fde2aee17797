// The vendor's own functions, behind those of the same name that the drop-in exports.
#pragma once

#include <atomic>

namespace gemmjit::dropin {

// An address in the program's code that made a call. A process may hold two releases of a library, each with its own
// handles, so the function to pass a call on to depends on who calls.
using Site = const void*;

// The drop-in's function of this name, if the site is in JAX and the library has one too. That library is then the one
// to which JAX's calls are passed on.
void* namesake_for_jax(Site site, void* library, const char* name) noexcept;

class RealAddress {
 public:
  explicit constexpr RealAddress(const char* name) : name_(name) {}

  // Null if no loaded library has the function. Takes no lock for a site that it has seen.
  void* at(Site site);

 private:
  struct Known {
    Site site;
    void* address;
    const Known* next;
  };

  const char* name_;
  std::atomic<const Known*> known_ = nullptr;
};

template <typename Signature>
struct Real : RealAddress {
  using RealAddress::RealAddress;

  auto operator()(Site site, auto... parameters) {
    constexpr int not_initialised = 1;  // in rocBLAS: an invalid handle
    auto* const function = reinterpret_cast<Signature*>(at(site));
    return function != nullptr ? function(parameters...) : not_initialised;
  }
};

// Opens the body of an exported function. Defines `real`, its namesake in the vendor's library, and `site`.
#define GEMMJIT_INTERPOSE(name)                      \
  static constinit Real<decltype(name)> real(#name); \
  const Site site = __builtin_return_address(0)

}  // namespace gemmjit::dropin
