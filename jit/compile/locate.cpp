#include "jit/compile/locate.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "jit/error.hpp"

namespace gemmjit {
namespace fs = std::filesystem;
namespace {

struct Search {
  std::vector<std::string> names;            // newest first
  std::string_view compiler;                 // how the file name of a loaded compiler starts
  std::vector<std::string_view> neighbours;  // loaded libraries beside which a compiler is installed
  std::vector<fs::path> folders;
};

void add_below(std::vector<fs::path>& folders, const fs::path& root, const fs::path& below) {
  if (root.is_absolute()) folders.push_back(root / below);
}

Search nvrtc_search(const Environment& environment) {
  Search search{.names = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"},
                .compiler = "libnvrtc.",
                .neighbours = {"libcudart.", "libcublas"}};
  add_below(search.folders, environment.get("CUDA_HOME"), "lib64");
  add_below(search.folders, environment.get("CUDA_PATH"), "lib64");
  search.folders.emplace_back("/usr/local/cuda/lib64");
  return search;
}

Search hiprtc_search(const Environment& environment, const fs::path& own) {
  // Early ROCm 5 has hipRTC inside the runtime's library.
  Search search{.names = {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libhiprtc.so", "libamdhip64.so.5"},
                .compiler = "libhiprtc.",
                .neighbours = {"libamdhip64."}};
  add_below(search.folders, environment.get("ROCM_PATH"), "lib");
  search.folders.emplace_back("/opt/rocm/lib");
  // Where tools/dev puts a hipRTC that is newer than the system's.
  add_below(search.folders, own, "rocm/lib");
  add_below(search.folders, environment.get("XDG_DATA_HOME"), "gemmjit/rocm/lib");
  add_below(search.folders, environment.get("HOME"), ".local/share/gemmjit/rocm/lib");
  return search;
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

std::vector<fs::path> loaded_libraries() {
  std::vector<fs::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        static_cast<std::vector<fs::path>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

fs::path own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool in_library = map != nullptr && *map->l_name != '\0';
  std::error_code ignored;
  return fs::canonical(in_library ? map->l_name : "/proc/self/exe", ignored).parent_path();
}

fs::path find_worker(const fs::path& own) {
  for (const char* folder : {".", GEMMJIT_WORKER_FROM_LIB, GEMMJIT_WORKER_FROM_BIN}) {
    fs::path program = (own / folder / "gemmjit-worker").lexically_normal();
    if (own.is_absolute() && access(program.c_str(), F_OK) == 0) return program;
  }
  throw Error(Cause::compiler, fmt::format("the program gemmjit-worker, which runs the compiler, is not in {} or {}",
                                           own.string(), (own / GEMMJIT_WORKER_FROM_LIB).lexically_normal().string()));
}

std::vector<std::string> compiler_candidates(Vendor vendor, const Environment& environment, const fs::path& own) {
  const Search search = vendor == Vendor::nvidia ? nvrtc_search(environment) : hiprtc_search(environment, own);
  std::vector<std::string> candidates;
  const auto add = [&](const fs::path& path) {
    std::error_code missing;
    const std::string real = fs::canonical(path, missing);
    if (!missing && std::ranges::find(candidates, real) == candidates.end()) candidates.push_back(real);
  };

  std::vector<fs::path> folders;
  for (const fs::path& library : loaded_libraries()) {
    const std::string name = library.filename();
    if (name.starts_with(search.compiler)) add(library);
    if (std::ranges::any_of(search.neighbours, [&](std::string_view start) { return name.starts_with(start); })) {
      folders.push_back(library.parent_path());
      folders.push_back(library.parent_path() / "../../cuda_nvrtc/lib");  // pip's layout of CUDA 12
    }
  }
  std::istringstream library_path(environment.get("LD_LIBRARY_PATH"));
  for (std::string folder; std::getline(library_path, folder, ':');) add_below(folders, folder, "");
  folders.insert(folders.end(), search.folders.begin(), search.folders.end());

  for (const fs::path& folder : folders) {
    for (const std::string& name : search.names) add(folder / name);
  }
  candidates.insert(candidates.end(), search.names.begin(), search.names.end());
  return candidates;
}

}  // namespace gemmjit
