// What a compiled kernel takes of a GPU, read from its code object.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gemmjit {

struct Resources {
  int registers = 0;         // for each thread; on AMD, vector and accumulation registers together
  int scalar_registers = 0;  // AMD only
  int shared_bytes = 0;      // static shared memory or LDS, for each workgroup
  int scratch_bytes = 0;     // spills and stack, for each thread
  int wave_size = 32;
  int argument_bytes = 0;  // AMD only: those that a launch passes, without the runtime's own
  int max_threads = 0;     // AMD only
};

// Throws an Error if the code object has no such entry point.
Resources resources_of(std::string_view code, const std::string& entry);

struct Occupancy {
  int workgroups = 0;  // resident on one compute unit (SM, or RDNA's pair of units)
  int waves = 0;       // the same in waves
  int max_waves = 0;
  std::string_view limit;  // "registers", "shared memory", "waves" or "workgroups"
};

// Nothing for an architecture whose limits we do not know.
std::optional<Occupancy> occupancy_of(const std::string& arch, const Resources& resources, int threads,
                                      int dynamic_shared_bytes);

}  // namespace gemmjit
