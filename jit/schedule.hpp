// What the host does to run a plan: a short list of launches from one module.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "jit/problem.hpp"

namespace gemmjit {

// A tiled TMA descriptor, less the address. Axis 0 is contiguous; out-of-bounds elements read as zero.
struct TensorMap {
  std::optional<Role> operand;  // or else scratch memory
  int64_t offset = 0;           // bytes from its start
  int element_bytes = 2;        // 1, 2, 4 or 8: elements are moved as unsigned integers
  int rank = 3;
  std::array<uint64_t, 5> sizes{};
  std::array<uint64_t, 4> strides{};  // in bytes, of axes 1 and up
  std::array<uint32_t, 5> box{};
  int swizzle = 128;       // 0, 32, 64 or 128 bytes
  int l2_promotion = 128;  // 0, 64, 128 or 256 bytes
  bool rounds = false;     // its elements are f32, and a load rounds them to TF32
};

// The kernel's parameters are one Arguments (templates/common/arguments.cuh), then each tensor map by value.
struct Launch {
  std::string_view suffix;  // the entry point is the source's name followed by this
  std::array<uint32_t, 3> grid{1, 1, 1};
  uint32_t threads = 0;
  uint32_t cluster = 1;       // workgroups along x that form a cluster
  uint32_t shared_bytes = 0;  // dynamic shared memory; the same for every problem that a kernel serves
  bool starts_early = false;  // programmatic dependent launch: the kernel itself waits for the work before it
  std::vector<TensorMap> maps;
};

struct Schedule {
  std::vector<Launch> launches;
  int64_t scratch_bytes = 0;  // aligned to 256 bytes; its contents are undefined when the first launch starts
};

constexpr int64_t max_scratch_bytes = int64_t{256} << 20;

}  // namespace gemmjit
