// Builds and launches kernels through the simulator's hipRTC and HIP entry points, as any HIP program would.
#pragma once

#include <doctest/doctest.h>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <array>
#include <span>
#include <string>

#include "simulator/control.hpp"

namespace gemmjit::testing {

inline std::string compile(const std::string& source, const std::string& arch) {
  hiprtcProgram program = nullptr;
  hiprtcCreateProgram(&program, source.c_str(), "test", 0, nullptr, nullptr);
  const std::string option = "--offload-arch=" + arch;
  const char* options = option.c_str();
  const bool compiled = hiprtcCompileProgram(program, 1, &options) == HIPRTC_SUCCESS;
  size_t size = 0;
  (compiled ? hiprtcGetCodeSize : hiprtcGetProgramLogSize)(program, &size);
  std::string output(size, '\0');
  (compiled ? hiprtcGetCode : hiprtcGetProgramLog)(program, output.data());
  hiprtcDestroyProgram(&program);
  if (!compiled) FAIL(output);
  return output;
}

struct Geometry {
  dim3 grid = 1;
  unsigned threads = 64;
  unsigned dynamic_lds = 0;
  size_t argument_bytes = sizeof(void*) + sizeof(int);
};

// A module on a simulated GPU, whose kernels take a pointer to one buffer and a number.
class Program {
 public:
  static constexpr size_t buffer_bytes = 16384;

  Program(const std::string& code, const std::string& arch) {
    simulator::control().set_gpus({{.arch = arch}});
    REQUIRE(hipModuleLoadData(&module_, code.data()) == hipSuccess);
    REQUIRE(hipMalloc(&buffer_, buffer_bytes) == hipSuccess);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    CHECK(hipFree(buffer_) == hipSuccess);
    CHECK(hipModuleUnload(module_) == hipSuccess);
  }

  // Simulated memory is the host's.
  template <typename T>
  [[nodiscard]] std::span<T> buffer() const {
    return {static_cast<T*>(buffer_), buffer_bytes / sizeof(T)};
  }

  // What the runtime says went wrong; empty if nothing did.
  [[nodiscard]] std::string run(const std::string& kernel, int number = 0, Geometry geometry = {}) const {
    struct {
      void* buffer;
      int number;
    } arguments{buffer_, number};
    std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                               &geometry.argument_bytes, HIP_LAUNCH_PARAM_END};
    hipFunction_t function = nullptr;
    REQUIRE(hipModuleGetFunction(&function, module_, kernel.c_str()) == hipSuccess);
    hipError_t error =
        hipModuleLaunchKernel(function, geometry.grid.x, geometry.grid.y, geometry.grid.z, geometry.threads, 1, 1,
                              geometry.dynamic_lds, nullptr, nullptr, extra.data());
    if (error == hipSuccess) error = hipDeviceSynchronize();
    return error == hipSuccess ? "" : hipGetErrorString(error);
  }

 private:
  hipModule_t module_ = nullptr;
  void* buffer_ = nullptr;
};

}  // namespace gemmjit::testing
