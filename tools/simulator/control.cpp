#include "simulator/control.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

namespace gemmjit::simulator {

std::string library_path() {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path built = folder / GEMMJIT_SIMULATOR_FILE;
  const std::filesystem::path installed = folder / GEMMJIT_SIMULATOR_INSTALL_FOLDER / GEMMJIT_SIMULATOR_FILE;
  return !exists(built) && exists(installed) ? installed.lexically_normal() : built;
}

Control& control() {
  void* library = dlopen(library_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "gemmjit_simulator_control") : nullptr;
  if (entry == nullptr) throw std::runtime_error(std::string("cannot open the simulator: ") + dlerror());
  return *reinterpret_cast<Control* (*)()>(entry)();
}

}  // namespace gemmjit::simulator
