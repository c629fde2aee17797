// The part of the HIP runtime that gemmjit calls. These signatures, and the enum values and structs passed to them, are
// the same in ROCm 5.2 to 7. The device properties are not.
#pragma once

#include <fmt/core.h>
#include <hip/hip_runtime_api.h>

#include <cstring>

#include "src/devices/vendor_device.hpp"

namespace gemmjit::hip {

// Where hipDeviceProp_t has the fields that we read. ROCm 6 laid it out anew under a new symbol, and the runtime that
// we meet need not be the one whose header we were built with.
struct PropertiesLayout {
  size_t memory, units, arch;
  bool operator==(const PropertiesLayout&) const = default;
};
constexpr PropertiesLayout rocm5_layout{256, 336, 396};
constexpr PropertiesLayout rocm6_layout{288, 388, 1160};

static_assert((HIP_VERSION_MAJOR < 6 ? rocm5_layout : rocm6_layout) ==
              PropertiesLayout{offsetof(hipDeviceProp_t, totalGlobalMem),
                               offsetof(hipDeviceProp_t, multiProcessorCount), offsetof(hipDeviceProp_t, gcnArchName)});

struct Api {
  using Status = int;  // not hipError_t, which is [[nodiscard]] and gains values from release to release
  static constexpr Status missing = hipErrorNotSupported;
  static constexpr auto non_blocking = hipStreamNonBlocking;
  static constexpr auto global_capture = hipStreamCaptureModeGlobal, relaxed_capture = hipStreamCaptureModeRelaxed;
  static constexpr auto buffer_id = HIP_POINTER_ATTRIBUTE_BUFFER_ID;
  static constexpr auto registers = HIP_FUNC_ATTRIBUTE_NUM_REGS, shared_bytes = HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                        local_bytes = HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
  void* handle;

  static void start() {}
  void select(int ordinal) const { hipSetDevice(ordinal); }
  static int gpu_of(uint64_t id) { return static_cast<int>(id); }

  // These two clear the error, which since ROCm 7 would stay for the application to take for its own.
  [[noreturn]] void fail(const char* call, Status status) const {
    const auto error_string = reinterpret_cast<const char* (*)(Status)>(dlsym(handle, "hipGetErrorString"));
    const std::string message =
        fmt::format("{}: {} (HIP error {})", call, error_string != nullptr ? error_string(status) : "failed", status);
    succeeded(status);
    throw Error(status == hipErrorOutOfMemory ? Cause::out_of_memory : Cause::device, message);
  }

  bool succeeded(Status status) const {  // NOLINT(modernize-use-nodiscard)
    if (status != hipSuccess) hipGetLastError.attempt();
    return status == hipSuccess;
  }

  [[nodiscard]] DeviceInfo describe(int ordinal) const {
    const bool rocm6 = properties_rocm6.exists();
    const PropertiesLayout& layout = rocm6 ? rocm6_layout : rocm5_layout;
    alignas(8) std::array<char, 4096> properties{};  // the two layouts take 792 and 1472
    (rocm6 ? properties_rocm6 : properties_rocm5)(properties.data(), ordinal);
    int units = 0;
    int64_t memory = 0;
    std::memcpy(&units, &properties.at(layout.units), sizeof units);
    std::memcpy(&memory, &properties.at(layout.memory), sizeof memory);
    const std::string_view features = &properties.at(layout.arch);  // gfx942:sramecc+:xnack-
    const Target target = parse_target(fmt::format("{}@{}", features.substr(0, features.find(':')), units));
    return {.target = target, .name = properties.data(), .ordinal = ordinal, .memory_bytes = memory};
  }

  [[nodiscard]] std::string version() const {
    int number = 0;
    hipRuntimeGetVersion(&number);
    return fmt::format("HIP {}.{}", number / 10'000'000, number / 100'000 % 100);
  }

  [[nodiscard]] uint64_t current_id() const {
    int ordinal = 0;
    hipGetDevice(&ordinal);
    return ordinal;
  }

  GEMMJIT_SYMBOL_AS(count_devices, hipGetDeviceCount);
  Symbol<Api, hipError_t(void**, size_t)> allocate{*this, "hipMalloc"};  // the header overloads it with a template
  GEMMJIT_SYMBOL_AS(pointer_attribute, hipPointerGetAttribute);
  GEMMJIT_SYMBOL_AS(memory_info, hipMemGetInfo);
  GEMMJIT_SYMBOL_AS(fill, hipMemsetAsync);
  GEMMJIT_SYMBOL_AS(create_stream, hipStreamCreateWithFlags);
  GEMMJIT_SYMBOL_AS(destroy_stream, hipStreamDestroy);
  GEMMJIT_SYMBOL_AS(synchronize, hipStreamSynchronize);
  GEMMJIT_SYMBOL_AS(record, hipEventRecord);
  GEMMJIT_SYMBOL_AS(wait_for_event, hipEventSynchronize);
  GEMMJIT_SYMBOL_AS(elapsed_time, hipEventElapsedTime);
  GEMMJIT_SYMBOL_AS(exchange_capture_mode, hipThreadExchangeStreamCaptureMode);
  GEMMJIT_SYMBOL_AS(begin_capture, hipStreamBeginCapture);
  GEMMJIT_SYMBOL_AS(end_capture, hipStreamEndCapture);
  GEMMJIT_SYMBOL_AS(launch_graph, hipGraphLaunch);
  GEMMJIT_SYMBOL_AS(destroy_graph, hipGraphDestroy);
  GEMMJIT_SYMBOL_AS(function_attribute, hipFuncGetAttribute);
  GEMMJIT_SYMBOL_AS(occupancy, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor);

  GEMMJIT_SYMBOL(hipRuntimeGetVersion);
  GEMMJIT_SYMBOL(hipGetLastError);
  GEMMJIT_SYMBOL(hipGetDevice);
  GEMMJIT_SYMBOL(hipSetDevice);
  GEMMJIT_SYMBOL(hipModuleLoadData);
  GEMMJIT_SYMBOL(hipModuleGetFunction);
  GEMMJIT_SYMBOL(hipModuleLaunchKernel);
  GEMMJIT_SYMBOL(hipFree);
  GEMMJIT_SYMBOL(hipMemcpyAsync);
  GEMMJIT_SYMBOL(hipEventCreate);
  GEMMJIT_SYMBOL(hipEventDestroy);
  GEMMJIT_SYMBOL(hipStreamIsCapturing);
  GEMMJIT_SYMBOL(hipStreamGetCaptureInfo_v2);
  GEMMJIT_SYMBOL(hipGraphNodeGetDependencies);
  GEMMJIT_SYMBOL(hipGraphInstantiate);
  GEMMJIT_SYMBOL(hipGraphExecDestroy);
  Symbol<Api, hipError_t(hipStream_t, unsigned long long*)> stream_id{*this, "hipStreamGetId"};  // late in ROCm 7
  Symbol<Api, hipError_t(void*, int)> properties_rocm5{*this, "hipGetDeviceProperties"};
  Symbol<Api, hipError_t(void*, int)> properties_rocm6{*this, "hipGetDevicePropertiesR0600"};
};

}  // namespace gemmjit::hip
