// What differs between the architectures that the simulator stands in for.
#pragma once

#include <cstddef>
#include <string_view>

namespace gemmjit::simulator {

constexpr unsigned max_threads = 1024;

constexpr bool is_rdna(std::string_view arch) { return arch.starts_with("gfx1"); }
constexpr unsigned wave_size(std::string_view arch) { return is_rdna(arch) ? 32 : 64; }
constexpr size_t max_lds_bytes(std::string_view arch) { return size_t{arch == "gfx950" ? 160U : 64U} << 10; }

}  // namespace gemmjit::simulator
