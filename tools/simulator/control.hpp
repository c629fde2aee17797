// What the command and the tests may ask of the simulator, beyond what a vendor's runtime and compiler offer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gemmjit::simulator {

struct Gpu {
  std::string arch = "gfx942";
  int units = 304;
  size_t memory = size_t{64} << 30;  // committed only where it is touched
};

// A rectangle of one matrix of D.
struct Region {
  int64_t batch = 0;
  int64_t row = 0;
  int64_t column = 0;
  int64_t rows = 1;
  int64_t columns = 1;
};

// Bytes, counted from some address.
struct Gap {
  size_t offset = 0;
  size_t bytes = 0;
};

// Totals since the process began.
struct Counters {
  int64_t launches = 0;
  int64_t early_launches = 0;
  int64_t modules_loaded = 0;
  int64_t modules_unloaded = 0;
  int64_t live_bytes = 0;  // device memory now allocated
  int64_t matrix_instructions = 0;
  int64_t lds_instructions = 0;  // these two advance only under `count_bank_conflicts`
  int64_t bank_conflicts = 0;    // cycles lost
};

class Control {
 public:
  // The devices that the runtime reports. At first they are those in GEMMJIT_SIMULATED_GPUS (`gfx90a@104,gfx942@304`),
  // or one MI300X or H100. Release whatever was made on the old ones first.
  virtual void set_gpus(const std::vector<Gpu>& gpus) = 0;

  // GEMM kernels that this thread launches from now on compute only the tiles that overlap a region. The rest of D is
  // left undefined, and rows of A and columns of B outside those tiles are not read. No regions: every tile.
  virtual void sample(const std::vector<Region>& regions) = 0;

  // Makes it a fault for a kernel to touch any other part of the allocation that holds these bytes, such as its guard
  // bands. It holds until the next call for that allocation, and does not bind copies.
  virtual void confine(const void* begin, size_t bytes) = 0;

  // The same for gaps among those bytes, which are given in order.
  virtual void exclude(const void* begin, const std::vector<Gap>& gaps) = 0;

  // Makes it a fault for two clusters of a launch to write one byte of this allocation, whichever would have come last.
  virtual void declare_single_writer(const void* begin) = 0;

  // Says that no kernel writes these bytes, so one that starts early may read them before it has waited for the kernel
  // before it. A write to them is a fault. It holds until the next call for that allocation.
  virtual void declare_constant(const void* begin, size_t bytes) = 0;

  // What hipRuntimeGetVersion reports. At first it is 60200000, for ROCm 6.2.
  virtual void set_runtime_version(int version) = 0;

  virtual void count_bank_conflicts(bool on) = 0;
  virtual Counters counters() = 0;

 protected:
  ~Control() = default;
};

// The library beside the running program that simulates both the compiler and the runtime of an architecture's
// vendor. Each vendor's has its own GPUs, memory and counters.
std::string library_path(std::string_view arch = "gfx942");

// Opens that library. Throws std::runtime_error if it is not there.
Control& control(std::string_view arch = "gfx942");

}  // namespace gemmjit::simulator
