// Finds the vendor's runtime: the path that the user names, else the application's copy, else the system's.
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <set>

#include "src/devices/vendor_library.hpp"

namespace gemmjit {
namespace {

struct Place {
  Vendor vendor;
  std::string path;
};

// By file name and not by soname, which Python wheels change.
std::vector<Place> loaded_places() {
  std::vector<Place> places;
  const auto visit = [](dl_phdr_info* info, size_t, void* found) {
    const std::string name = std::filesystem::path(info->dlpi_name).filename();
    auto& list = *static_cast<std::vector<Place>*>(found);
    if (name.starts_with("libamdhip64")) list.push_back({Vendor::amd, info->dlpi_name});
    if (name.starts_with("libcuda.so")) list.push_back({Vendor::nvidia, info->dlpi_name});
    return 0;
  };
  dl_iterate_phdr(visit, &places);
  return places;
}

std::vector<Place> system_places() {
  const char* rocm = std::getenv("ROCM_PATH");
  std::vector<Place> places{{Vendor::nvidia, "libcuda.so.1"}};
  if (rocm != nullptr) places.push_back({Vendor::amd, std::string(rocm) + "/lib/libamdhip64.so"});
  for (const char* path :
       {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so", "libamdhip64.so.5"}) {
    places.push_back({Vendor::amd, path});
  }
  return places;
}

// Never closed: runtimes start threads and register exit handlers.
void* open_library(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

std::unique_ptr<Runtime> start(void* handle, const std::string& path) {
  if (dlsym(handle, "hipModuleLaunchKernel") != nullptr) return open_hip(handle);
  if (dlsym(handle, "cuInit") == nullptr) {
    throw Error(Cause::no_device, path + " is neither a HIP runtime nor a CUDA driver");
  }
#ifdef GEMMJIT_CUDA
  return open_cuda(handle);
#else
  throw Error(Cause::no_device, path + " is a CUDA driver, but gemmjit was built without CUDA's headers");
#endif
}

std::unique_ptr<Runtime> search(std::optional<Vendor> vendor) {
  std::vector<Place> places = loaded_places();
  for (Place& place : system_places()) places.push_back(std::move(place));

  // Two runtimes of one vendor cannot share a process, so only the first of each is tried.
  std::set<Vendor> tried;
  std::string reasons;
  const auto add_reason = [&](const std::string& reason) { reasons += (reasons.empty() ? "" : "; ") + reason; };
  for (const Place& place : places) {
    if (place.vendor != vendor.value_or(place.vendor) || tried.contains(place.vendor)) continue;
    void* handle = open_library(place.path);
    if (handle == nullptr) {
      // One that is there and does not load is worth a word; one that is absent is not.
      const std::string why = dlerror();
      if (!why.starts_with(place.path + ": cannot open")) add_reason(why);
      continue;
    }
    tried.insert(place.vendor);
    try {
      return start(handle, place.path);
    } catch (const Error& error) {
      add_reason(error.what());
    }
  }
  if (vendor != Vendor::nvidia && !tried.contains(Vendor::amd)) add_reason("no HIP runtime (libamdhip64.so) was found");
  if (vendor != Vendor::amd && !tried.contains(Vendor::nvidia)) add_reason("no CUDA driver (libcuda.so.1) was found");
  throw Error(Cause::no_device, "no GPU: " + reasons);
}

}  // namespace

std::unique_ptr<Runtime> open_runtime(const std::string& path) {
  if (path.empty()) return search(std::nullopt);
  void* handle = open_library(path);
  if (handle == nullptr) throw Error(Cause::no_device, std::string("cannot open the GPU's runtime: ") + dlerror());
  return start(handle, path);
}

std::unique_ptr<Runtime> open_runtime(Vendor vendor) { return search(vendor); }

}  // namespace gemmjit
