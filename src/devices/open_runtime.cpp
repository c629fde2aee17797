// Finds the vendor's runtime: the path that the user names, else the application's copy, else an installed one.
#include <filesystem>
#include <optional>
#include <set>

#include "jit/compile/locate.hpp"
#include "src/devices/vendor_library.hpp"

namespace gemmjit {
namespace {

// What is opened is never closed: runtimes start threads and register exit handlers.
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
  std::unique_ptr<Runtime> runtime;
  // Two runtimes of one vendor cannot share a process, so only the first of each is tried.
  std::set<Vendor> tried;
  std::string reasons;
  const auto add_reason = [&](const std::string& reason) { reasons += (reasons.empty() ? "" : "; ") + reason; };
  const auto attempt = [&](Vendor maker, const std::string& path) {
    if (runtime || maker != vendor.value_or(maker) || tried.contains(maker)) return;
    void* handle = open_vendor_library(path);
    if (handle == nullptr) {
      // One that is there and does not load is worth a word; one that is absent is not.
      if (const std::string why = dlerror(); !why.starts_with(path + ": cannot open")) add_reason(why);
      return;
    }
    tried.insert(maker);
    try {
      runtime = start(handle, path);
    } catch (const Error& error) {
      add_reason(error.what());
    }
  };
  // By file name and not by soname, which Python wheels change.
  for (const std::filesystem::path& library : loaded_libraries()) {
    const std::string name = library.filename();
    if (name.starts_with("libamdhip64")) attempt(Vendor::amd, library);
    if (name.starts_with("libcuda.so")) attempt(Vendor::nvidia, library);
  }
  attempt(Vendor::nvidia, "libcuda.so.1");
  if (runtime) return runtime;  // before the search, which looks through many folders
  for (const std::string& path : library_candidates(
           {Vendor::amd, "amdhip64", {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"}})) {
    attempt(Vendor::amd, path);
  }
  if (runtime) return runtime;
  if (vendor != Vendor::nvidia && !tried.contains(Vendor::amd)) add_reason("no HIP runtime (libamdhip64.so) was found");
  if (vendor != Vendor::amd && !tried.contains(Vendor::nvidia)) add_reason("no CUDA driver (libcuda.so.1) was found");
  throw Error(Cause::no_device, "no GPU: " + reasons);
}

}  // namespace

std::unique_ptr<Runtime> open_runtime(const std::string& path) {
  if (path.empty()) return search(std::nullopt);
  void* handle = open_vendor_library(path);
  if (handle == nullptr) throw Error(Cause::no_device, std::string("cannot open the GPU's runtime: ") + dlerror());
  return start(handle, path);
}

std::unique_ptr<Runtime> open_runtime(Vendor vendor) { return search(vendor); }

}  // namespace gemmjit
