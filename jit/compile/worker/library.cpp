#include "jit/compile/worker/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <span>

#include "jit/compile/elf.hpp"
#include "jit/compile/locate.hpp"

namespace gemmjit::worker {
namespace {

const link_map& map_of(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, &map);
  return *map;
}

std::string build_id(const dl_phdr_info& library) {
  std::string id;
  for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE || segment.p_align != 4) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    const std::string_view bytes(reinterpret_cast<const char*>(library.dlpi_addr + segment.p_vaddr), segment.p_memsz);
    for (const elf::Note& note : elf::notes(bytes)) {
      if (note.owner != "GNU" || note.type != NT_GNU_BUILD_ID) continue;
      for (const unsigned char byte : note.bytes) id += fmt::format("{:02x}", byte);
    }
  }
  return id;
}

}  // namespace

Library::Library(const std::string& name) : handle_(open_vendor_library(name)) {
  if (handle_ == nullptr) throw Error(Cause::compiler, dlerror());
}

bool Library::has(const std::string& symbol) const { return dlsym(handle_, symbol.c_str()) != nullptr; }

void* Library::address_of(const std::string& symbol) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address == nullptr) throw Error(Cause::compiler, fmt::format("{} has no function {}", path().string(), symbol));
  return address;
}

std::filesystem::path Library::path() const { return std::filesystem::canonical(map_of(handle_).l_name); }

std::string Library::id() const {
  struct Query {
    ElfW(Addr) base;
    std::string id;
  } query{.base = map_of(handle_).l_addr};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) {
        auto& asked = *static_cast<Query*>(data);
        if (library->dlpi_addr == asked.base) asked.id = build_id(*library);
        return 0;
      },
      &query);
  if (!query.id.empty()) return query.id;
  return fmt::format("{}:{}", path().filename().string(), std::filesystem::file_size(path()));
}

}  // namespace gemmjit::worker
