// AMD's code object manager, the library that hipRTC compiles with.
#pragma once

#include <string_view>
#include <vector>

#include "jit/compile/worker/library.hpp"

namespace gemmjit::worker {

std::vector<std::string> known_architectures(const Library& comgr);

std::string disassemble(const Library& comgr, const std::string& arch, std::string_view code_object);

}  // namespace gemmjit::worker
