// What the simulated driver writes into the 128 opaque bytes of a CUtensorMap.
#pragma once

#include <array>
#include <cstdint>

namespace gemmjit::simulator {

struct TensorMap {
  static constexpr uint64_t encoded = 0x70616d726f736e65;

  uint64_t mark = encoded;
  char* base = nullptr;
  std::array<int64_t, 5> sizes{1, 1, 1, 1, 1};
  std::array<int64_t, 5> strides{};  // in bytes; the first is an element's size
  std::array<uint16_t, 5> box{1, 1, 1, 1, 1};
  uint16_t rank = 0;
  uint16_t swizzle_bytes = 0;
  bool rounds = false;  // f32 to TF32
};
static_assert(sizeof(TensorMap) <= 128);

}  // namespace gemmjit::simulator
