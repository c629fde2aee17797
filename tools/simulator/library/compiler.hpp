// Builds HIP source for the host: the same text that the real hipRTC is given, behind a prelude.
#pragma once

#include <string>
#include <vector>

namespace gemmjit::simulator {

struct Compiled {
  std::string code;  // a shared object; empty if the compile failed
  std::string log;
};

// Of hipRTC's options it heeds --offload-arch, -D and -std.
Compiled compile(const std::string& source, const std::vector<std::string>& options);

}  // namespace gemmjit::simulator
