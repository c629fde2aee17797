#include "tools/bench/hold.hpp"

namespace gemmjit {

// It gives up after some tenths of a second, since the timed work may itself be waiting for the held units.
Source hold_source(const Target& target) {
  return {.name = "hold",
          .text = R"(extern "C" __global__ void hold(const volatile char* is_over) {
  for (int turn = 0; turn < (1 << 21) && *is_over == 0; ++turn) {}
})",
          .arch = target.arch,
          .vendor = target.vendor};
}

Hold::Hold(Rig& rig, int units)
    : rig_(rig),
      units_(units),
      shared_bytes_(rig.target().architecture->block_shared_kib * 1024),
      wait_(rig.device().function(rig.context().build(hold_source(rig.target())), "hold", shared_bytes_)),
      stream_(rig.device().create_stream()),
      is_over_(rig.device().allocate(1)) {}

void Hold::begin() {
  const void* const is_over = is_over_.get();
  rig_.device().fill(is_over_.get(), 0, 1, rig_.stream());
  rig_.wait();
  rig_.device().launch_plain(wait_, {.grid = {units_, 1, 1}, .threads = 1, .shared_bytes = shared_bytes_},
                             std::as_bytes(std::span(&is_over, 1)), stream_.get());
}

void Hold::end() {
  rig_.device().fill(is_over_.get(), 1, 1, rig_.stream());
  rig_.device().synchronize(stream_.get());
}

}  // namespace gemmjit
