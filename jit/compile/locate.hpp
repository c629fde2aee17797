// Finds the worker program and the vendors' compilers, without loading anything.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "jit/target.hpp"

namespace gemmjit {

// A copy of the process's environment, as NAME=VALUE.
class Environment {
 public:
  Environment();
  [[nodiscard]] std::string get(std::string_view name) const;  // empty if it is unset
  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::vector<std::string> entries_;
};

// The files of the shared libraries that this process has loaded.
std::vector<std::filesystem::path> loaded_libraries();

// The folder of the library or program that this code is part of.
std::filesystem::path own_folder();

// Throws an Error that says where it looked.
std::filesystem::path find_worker(const std::filesystem::path& own);

// Every library that may be this vendor's compiler, best first: paths, then names for the dynamic loader to look up.
std::vector<std::string> compiler_candidates(Vendor vendor, const Environment& environment,
                                             const std::filesystem::path& own);

}  // namespace gemmjit
