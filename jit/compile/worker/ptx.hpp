// NVRTC makes a global variable of every constexpr one, though no instruction reads it, and has no option against that.
// The driver takes 1 ms to load a kernel's hundreds of them, and 0.02 ms to load it without. So they are taken out of
// the PTX, which then goes back to NVRTC to be assembled.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "jit/words.hpp"

namespace gemmjit::worker {

// A module's PTX after its header, less the global variables that nothing names.
inline std::string used_part_of(std::string_view ptx) {
  take_until(ptx, "\n.address_size 64\n");
  std::string used;
  while (!ptx.empty()) {
    const std::string_view line = take_until(ptx, "\n");
    if (const size_t start = line.find(" _Z"); line.starts_with(".global ") && start != std::string_view::npos) {
      const std::string_view name = line.substr(start + 1, line.find_first_of(" [;", start + 1) - start - 1);
      if (memmem(ptx.data(), ptx.size(), name.data(), name.size()) == nullptr) continue;
    }
    used.append(line) += '\n';
  }
  return used;
}

// NVRTC takes PTX only as assembly inside a function. This ends that function and begins another, around the given
// PTX. Nothing calls the two, so they are not in the cubin.
inline std::string as_source(const std::string& ptx) {
  return "__device__ __attribute__((used, noinline)) void before() { asm volatile(R\"ptx(ret; }\n" + ptx +
         ".func after() {)ptx\"); }\n";
}

}  // namespace gemmjit::worker
