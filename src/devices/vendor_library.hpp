// A vendor's runtime library, opened at run time so that one build starts on any machine.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>

#include "jit/error.hpp"
#include "src/device.hpp"

namespace gemmjit {

// These throw an Error of Cause::no_device if the library finds no GPU. `handle` is dlopen's.
std::unique_ptr<Runtime> open_hip(void* handle);
std::unique_ptr<Runtime> open_cuda(void* handle);

// One function of the library. Calling it throws if it fails or is missing, through `Api::fail(name, status)`.
template <typename Api, typename Signature>
class Symbol;

template <typename Api, typename Result, typename... Parameters>
class Symbol<Api, Result(Parameters...)> {
 public:
  using Status = typename Api::Status;

  Symbol(const Api& api, const char* name) : api_(api), name_(name), address_(dlsym(api.handle, name)) {}

  void operator()(Parameters... parameters) const {
    if (!exists()) throw Error(Cause::unsupported, std::string("the GPU's runtime is too old: it has no ") + name_);
    if (const Status status = attempt(parameters...); status != Status{}) api_.fail(name_, status);
  }

  // For calls that may fail in the normal course, and for clean-up.
  Status attempt(Parameters... parameters) const noexcept {  // NOLINT(modernize-use-nodiscard)
    if (!exists()) return Api::missing;
    return reinterpret_cast<Result (*)(Parameters...)>(address_)(parameters...);
  }

  [[nodiscard]] bool exists() const { return address_ != nullptr; }
  [[nodiscard]] const void* address() const { return address_; }

 private:
  const Api& api_;
  const char* name_;
  void* address_;
};

// A member of a struct `Api`, with the type that the vendor's header gives. The name is expanded first, since headers
// choose a function's version by macro.
#define GEMMJIT_QUOTE(text) #text
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define GEMMJIT_SYMBOL_AS(member, name) \
  Symbol<Api, decltype(::name)> member { *this, GEMMJIT_QUOTE(name) }
#define GEMMJIT_SYMBOL(name) GEMMJIT_SYMBOL_AS(name, name)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace gemmjit
