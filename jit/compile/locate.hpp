// Finds the worker program and the vendors' libraries, in the order that docs/install.md gives.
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

// The files of the shared libraries that this process has loaded, of those whose names start so.
std::vector<std::filesystem::path> loaded_libraries(std::string_view prefix = {});

// The folder of the library or program that this code is part of.
std::filesystem::path own_folder();

// Throws an Error that says where it looked.
std::filesystem::path find_worker(const std::filesystem::path& own);

// A vendor's library, whose files are called lib<stem>.so, with or without a version.
struct WantedLibrary {
  Vendor vendor = Vendor::amd;
  std::string stem;
  std::vector<std::string> sonames;  // for the dynamic loader to look up, newest first
};

// Every file that may be the library, best first: paths, then its sonames. It loads none of them.
std::vector<std::string> library_candidates(const WantedLibrary& wanted, const Environment& environment = {},
                                            const std::filesystem::path& own = own_folder());

// The same for hipRTC or NVRTC, which tools/dev may have installed too.
std::vector<std::string> compiler_candidates(Vendor vendor, const Environment& environment,
                                             const std::filesystem::path& own);

// As dlopen, but it first opens the comgr beside a hipRTC or a HIP runtime. Those ask for comgr by its soname, which no
// file in PyTorch's wheel has, and hipRTC crashes if it gets none.
void* open_vendor_library(const std::string& path);

}  // namespace gemmjit
