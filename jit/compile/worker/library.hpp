// A shared library that the worker has opened. It stays loaded until the worker ends.
#pragma once

#include <filesystem>
#include <string>

#include "jit/error.hpp"

namespace gemmjit::worker {

class Library {
 public:
  explicit Library(const std::string& name);

  [[nodiscard]] bool has(const std::string& symbol) const;

  // Calls a function that returns a status, as all of hipRTC's, NVRTC's and comgr's do; 0 is success. The arguments'
  // types must be the parameters' own.
  template <class... Arguments>
  int try_call(const std::string& function, Arguments... arguments) const {  // NOLINT(modernize-use-nodiscard)
    return reinterpret_cast<int (*)(Arguments...)>(address_of(function))(arguments...);
  }

  template <class... Arguments>
  void call(const std::string& function, Arguments... arguments) const {
    const int status = try_call(function, arguments...);
    if (status != 0) throw Error(Cause::compiler, function + " failed with status " + std::to_string(status));
  }

  [[nodiscard]] std::filesystem::path path() const;

  // Its ELF build id; for a library linked without one, its name and size.
  [[nodiscard]] std::string id() const;

 private:
  [[nodiscard]] void* address_of(const std::string& symbol) const;

  void* handle_;
};

}  // namespace gemmjit::worker
