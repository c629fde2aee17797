#pragma once

#include <functional>

#include "cache/records.hpp"
#include "jit/compile/compiler.hpp"

namespace gemmjit {

// A kernel's instructions. Only NVIDIA's nvdisasm can read a cubin; without it this gives the PTX, and says so.
std::string assembly_of(const cache::Kernel& kernel, Compiler& compiler,
                        const std::function<void(std::string_view)>& note);

}  // namespace gemmjit
