#include "jit/compile/locate.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "jit/error.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace fs = std::filesystem;
namespace {

using Paths = std::vector<fs::path>;

// Adds what a shell's pattern matches below a root, the highest version first. A root that is not set adds nothing.
void add_matches(Paths& paths, const fs::path& root, std::string_view pattern) {
  if (!root.is_absolute()) return;
  std::string text;
  for (const char c : root.string())
    text += std::string_view("*?[{\\").find(c) == std::string::npos ? std::string{c} : std::string{'\\', c};
  glob_t found{};
  glob(fmt::format("{}/{}", text, pattern).c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found);
  const std::span names(found.gl_pathv, found.gl_pathc);
  std::ranges::sort(names, [](const char* a, const char* b) { return strverscmp(a, b) > 0; });
  paths.insert(paths.end(), names.begin(), names.end());
  globfree(&found);
}

// Adds the file that a path leads to, unless it is missing or listed already.
void add_file(std::vector<std::string>& files, const fs::path& path) {
  std::error_code missing;
  const std::string real = fs::canonical(path, missing);
  if (!missing && std::ranges::count(files, real) == 0) files.push_back(real);
}

void add_versions(std::vector<std::string>& files, const fs::path& folder, std::string_view stem) {
  Paths versions;
  add_matches(versions, folder, fmt::format("lib{}.so*", stem));
  for (const fs::path& path : versions) add_file(files, path);
}

// Some wheels put a hash in the name.
bool is_named(const fs::path& library, std::string_view stem) {
  return fnmatch(fmt::format("lib{}?(-+([0-9a-f])).so*", stem).c_str(), library.filename().c_str(), FNM_EXTMATCH) == 0;
}

Paths folders_in(std::string_view list) {
  Paths folders;
  while (!list.empty()) folders.emplace_back(take_until(list, ":"));
  return folders;
}

// Where pip installs: for the Python that gemmjit is a package of, for the one on PATH, and for the system's.
Paths site_packages(const Environment& environment, const fs::path& own) {
  constexpr std::string_view below_prefix = "lib/python3*/{site,dist}-packages";
  Paths sites;
  for (fs::path folder = own; folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.string().ends_with("-packages")) sites.push_back(folder);
  }
  const Paths path = folders_in(environment.get("PATH"));
  const auto python =
      std::ranges::find_if(path, [](const fs::path& bin) { return access((bin / "python3").c_str(), X_OK) == 0; });
  if (python != path.end()) add_matches(sites, *python / "..", below_prefix);
  add_matches(sites, fs::path(environment.get("HOME")) / ".local", below_prefix);
  add_matches(sites, "/usr/local", below_prefix);
  return sites;
}

Paths vendor_folders(Vendor vendor, const Environment& environment, const fs::path& own) {
  const bool amd = vendor == Vendor::amd;
  Paths folders;
  for (const fs::path& library : loaded_libraries()) {
    if (amd ? is_named(library, "amdhip64") : is_named(library, "cudart") || is_named(library, "cublas?(Lt)")) {
      folders.push_back(library.parent_path());
      // pip's packages of one release lie side by side.
      add_matches(folders, library.parent_path(), amd ? "../../_rocm_sdk_*/lib" : "../../{cuda_nvrtc,cublas}/lib");
    }
  }
  for (const fs::path& folder : folders_in(environment.get("LD_LIBRARY_PATH"))) folders.push_back(folder);
  const Paths roots = amd ? Paths{environment.get("ROCM_PATH"), "/opt/rocm"}
                          : Paths{environment.get("CUDA_HOME"), environment.get("CUDA_PATH"), "/usr/local/cuda"};
  for (const fs::path& root : roots) add_matches(folders, root, amd ? "lib" : "lib64");
  for (const fs::path& site : site_packages(environment, own)) {
    add_matches(folders, site, amd ? "{torch,_rocm_sdk_*}/lib" : "nvidia/cu*/lib");
  }
  return folders;
}

std::vector<std::string> candidates_in(const Paths& folders, const WantedLibrary& wanted) {
  std::vector<std::string> candidates;
  for (const fs::path& library : loaded_libraries()) {
    if (is_named(library, wanted.stem)) add_file(candidates, library);
  }
  for (const fs::path& folder : folders) {
    if (!folder.is_absolute()) continue;
    add_versions(candidates, folder, wanted.stem);
    for (const std::string& soname : wanted.sonames) add_file(candidates, folder / soname);
  }
  candidates.insert(candidates.end(), wanted.sonames.begin(), wanted.sonames.end());
  return candidates;
}

}  // namespace

Environment::Environment() {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) entries_.emplace_back(*entry);
}

std::string Environment::get(std::string_view name) const {
  const std::string prefix = fmt::format("{}=", name);
  const auto entry = std::ranges::find_if(entries_, [&](const std::string& e) { return e.starts_with(prefix); });
  return entry == entries_.end() ? "" : entry->substr(prefix.size());
}

std::vector<fs::path> loaded_libraries(std::string_view prefix) {
  std::vector<fs::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        static_cast<std::vector<fs::path>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  std::erase_if(paths, [&](const fs::path& path) { return !path.filename().string().starts_with(prefix); });
  return paths;
}

fs::path own_folder() {
  // Never destroyed, since it may serve during exit.
  static const fs::path* const folder = [] {
    Dl_info info{};
    link_map* map = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
    const bool in_library = map != nullptr && *map->l_name != '\0';
    std::error_code ignored;
    return new fs::path(fs::canonical(in_library ? map->l_name : "/proc/self/exe", ignored).parent_path());
  }();
  return *folder;
}

fs::path find_worker(const fs::path& own) {
  for (const char* folder : {".", GEMMJIT_WORKER_FROM_LIB, GEMMJIT_WORKER_FROM_BIN}) {
    fs::path program = (own / folder / "gemmjit-worker").lexically_normal();
    if (own.is_absolute() && access(program.c_str(), F_OK) == 0) return program;
  }
  throw Error(Cause::compiler, fmt::format("the program gemmjit-worker, which runs the compiler, is not in {} or {}",
                                           own.string(), (own / GEMMJIT_WORKER_FROM_LIB).lexically_normal().string()));
}

std::vector<std::string> library_candidates(const WantedLibrary& wanted, const Environment& environment,
                                            const fs::path& own) {
  return candidates_in(vendor_folders(wanted.vendor, environment, own), wanted);
}

std::vector<std::string> compiler_candidates(Vendor vendor, const Environment& environment, const fs::path& own) {
  const bool amd = vendor == Vendor::amd;
  Paths folders = vendor_folders(vendor, environment, own);
  for (const fs::path& root : {own, fs::path(environment.get("XDG_DATA_HOME")) / "gemmjit",
                               fs::path(environment.get("HOME")) / ".local/share/gemmjit"}) {
    add_matches(folders, root, amd ? "rocm/lib" : "cuda13/lib");
    add_matches(folders, root, amd ? "rocm7/lib" : "cuda12/lib");
  }
  // Early ROCm 5 has hipRTC inside the runtime's library.
  return candidates_in(
      folders,
      amd ? WantedLibrary{vendor,
                          "hiprtc",
                          {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libhiprtc.so", "libamdhip64.so.5"}}
          : WantedLibrary{vendor, "nvrtc", {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"}});
}

void* open_vendor_library(const std::string& path) {
  std::vector<std::string> comgrs;
  if (is_named(path, "@(hiprtc|amdhip64)")) add_versions(comgrs, fs::path(path).parent_path(), "amd_comgr");
  // Among several releases, only the library knows which is its own.
  if (comgrs.size() == 1) dlopen(comgrs.front().c_str(), RTLD_NOW | RTLD_LOCAL);
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace gemmjit
