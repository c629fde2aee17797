// The stand-in HIP runtime: modules and launches.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "simulator/library/architecture.hpp"
#include "simulator/library/executor.hpp"
#include "simulator/library/machine.hpp"

using namespace gemmjit::simulator;

namespace {

constexpr size_t max_argument_bytes = 4096;

const Function& function_of(hipFunction_t handle) {
  require(handle != nullptr, hipErrorInvalidHandle, "the function is null");
  return *reinterpret_cast<const Function*>(handle);
}

void check_sizes(const Dispatch& dispatch, size_t dynamic_lds) {
  const auto& [function, grid, block] = std::tie(*dispatch.function, dispatch.grid, dispatch.block);
  for (const auto& [groups, threads] : {std::pair{grid.x, block.x}, {grid.y, block.y}, {grid.z, block.z}}) {
    require(groups != 0 && threads != 0, hipErrorInvalidValue, "the launch is empty");
    require(uint64_t{groups} * threads <= std::numeric_limits<uint32_t>::max(), hipErrorInvalidConfiguration,
            "the grid has 2^32 threads or more along one axis");
  }
  require(std::max(grid.y, grid.z) <= 65535, hipErrorInvalidConfiguration, "the grid is too long in y or z");
  const double threads = 1.0 * block.x * block.y * block.z;
  require(threads <= max_threads, hipErrorInvalidConfiguration, "a workgroup has more than 1024 threads");
  require(threads <= function.entry->max_threads, hipErrorLaunchFailure, "a workgroup exceeds its launch bounds");
  require(function.module->lds_bytes() + dynamic_lds <= max_lds_bytes(function.module->state().arch),
          hipErrorInvalidValue, "the launch asks for more LDS than a workgroup has");
}

// The parameters in one block, from an array of pointers or from HIP's list of extras.
std::vector<char> pack_arguments(const Entry& entry, void** parameters, void** extra) {
  const size_t bytes =
      entry.parameters == 0 ? 0 : entry.offsets[entry.parameters - 1] + entry.sizes[entry.parameters - 1];
  require(bytes <= max_argument_bytes, hipErrorInvalidValue, "the kernel takes more than 4096 bytes of arguments");
  require(bytes == 0 || (parameters == nullptr) != (extra == nullptr), hipErrorInvalidValue,
          "arguments must come in kernelParams or in extra");
  std::vector<char> packed(bytes);
  if (extra == nullptr) {
    for (unsigned i = 0; i < entry.parameters; ++i)
      std::memcpy(&packed[entry.offsets[i]], parameters[i], entry.sizes[i]);
    return packed;
  }
  require(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE &&
              extra[4] == HIP_LAUNCH_PARAM_END,
          hipErrorInvalidValue, "extra must list the buffer, its size and the end, in that order");
  // A struct that stands for the parameters may end in padding.
  const size_t given = *static_cast<size_t*>(extra[3]);
  if (given < bytes || given > (bytes + 7) / 8 * 8) {
    throw Failure{hipErrorInvalidValue, fmt::format("the kernel takes {} bytes of arguments, not {}", bytes, given)};
  }
  std::copy_n(static_cast<const char*>(extra[1]), bytes, packed.begin());
  return packed;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return hip_call([&](Machine& m) {
    m.modules.add(module, std::make_shared<Module>(image, m.gpu(caller().device).arch, caller().device));
    ++m.counters.modules_loaded;
  });
}

hipError_t hipModuleUnload(hipModule_t module) {
  return hip_call([&](Machine& m) {
    m.refuse_during_capture("hipModuleUnload is not allowed during capture");
    m.modules.remove(module);
    ++m.counters.modules_unloaded;
  });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* kname) {
  return hip_call(
      [&](Machine& m) { *function = reinterpret_cast<hipFunction_t>(&m.modules.at(module)->function(kname)); });
}

// Host code has no registers or spills to report.
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attrib, hipFunction_t hfunc) {
  return hip_call([&](Machine& /*m*/) {
    const Function& function = function_of(hfunc);
    *value = 0;
    if (attrib == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = static_cast<int>(function.entry->max_threads);
    if (attrib == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = static_cast<int>(function.module->lds_bytes());
  });
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, hipFunction_t /*f*/, int /*blockSize*/,
                                                              size_t /*dynSharedMemPerBlk*/) {
  *numBlocks = 1;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
                                 unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
                                 unsigned int sharedMemBytes, hipStream_t stream, void** kernelParams, void** extra) {
  return hip_call([&](Machine& m) {
    const Function& function = function_of(f);
    Dispatch dispatch{.function = &function,
                      .grid = {gridDimX, gridDimY, gridDimZ},
                      .block = {blockDimX, blockDimY, blockDimZ},
                      .arguments = pack_arguments(*function.entry, kernelParams, extra),
                      .sample = caller().sample,
                      .count_bank_conflicts = m.counts_bank_conflicts};
    check_sizes(dispatch, sharedMemBytes);
    require(function.module->device() == m.stream(stream).device, hipErrorInvalidDevice,
            "the kernel was loaded on another device than the stream's");
    m.submit(stream, [&m, dispatch = std::move(dispatch), module = function.module->weak_from_this()] {
      require(!module.expired(), hipErrorIllegalAddress, "a kernel was unloaded before it ran");
      run(dispatch, m.memory, m.counters);
    });
  });
}
}
#pragma GCC visibility pop
