#include "src/dropin/real.hpp"

#include <dlfcn.h>
#include <link.h>

#include <new>
#include <string>
#include <vector>

namespace gemmjit::dropin {
namespace {

Dl_info place_of(const void* address) {
  Dl_info place{};
  dladdr(address, &place);
  return place;
}

// In a loaded library and those that it needs.
void* find_from(const char* file, const char* name) {
  void* library = file != nullptr ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return nullptr;
  void* found = dlsym(library, name);
  dlclose(library);
  const bool is_ours = place_of(found).dli_fbase == place_of(reinterpret_cast<void*>(&place_of)).dli_fbase;
  return is_ours ? nullptr : found;
}

void* find_anywhere(const char* name) try {
  std::vector<std::string> files;
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(visit, &files);
  for (const std::string& file : files) {
    if (void* found = find_from(file.c_str(), name)) return found;
  }
  return nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

// What the dynamic linker would have bound. It looks in the global scope first, and then, for code that came by dlopen,
// among that code's own libraries. But cuBLAS gives each release's symbols a version, which only the caller's own has.
void* find(Site site, const char* name) {
  void* const global = dlsym(RTLD_NEXT, name);
  void* const own = find_from(place_of(site).dli_fname, name);
  if (own != nullptr && (global == nullptr || std::string_view(name).starts_with("cublas"))) return own;
  // After a tail call, the site is in code that knows nothing of the library.
  return global != nullptr ? global : find_anywhere(name);
}

}  // namespace

void* RealAddress::at(Site site) {
  for (const Known* known = known_.load(std::memory_order_acquire); known != nullptr; known = known->next) {
    if (known->site == site) return known->address;
  }
  void* const address = find(site, name_);
  // The address must outlast the program's dlclose.
  if (address != nullptr) dlopen(place_of(address).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  dlerror();
  if (auto* added = new (std::nothrow) Known{site, address, known_}) {
    while (!known_.compare_exchange_weak(added->next, added)) continue;
  }
  return address;
}

}  // namespace gemmjit::dropin
