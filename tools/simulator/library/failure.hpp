#pragma once

#include <hip/hip_runtime_api.h>

#include <string>

namespace gemmjit::simulator {

// Thrown inside the simulator. At the HIP boundary it becomes the code, and hipGetErrorString gives the message.
struct Failure {
  hipError_t code = hipErrorUnknown;
  std::string message;
};

inline void require(bool holds, hipError_t code, const char* message) {
  if (!holds) throw Failure{code, message};
}

}  // namespace gemmjit::simulator
