// The part of the CUDA driver API that gemmjit calls. It needs a driver for CUDA 12.0 or later.
#pragma once

#include <cuda.h>
#include <fmt/core.h>

#include "src/devices/vendor_device.hpp"

namespace gemmjit::cuda {

struct Api {
  using Status = CUresult;
  static constexpr Status missing = CUDA_ERROR_NOT_SUPPORTED;
  static constexpr auto non_blocking = CU_STREAM_NON_BLOCKING;
  static constexpr auto global_capture = CU_STREAM_CAPTURE_MODE_GLOBAL,
                        relaxed_capture = CU_STREAM_CAPTURE_MODE_RELAXED;
  static constexpr auto buffer_id = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  static constexpr auto registers = CU_FUNC_ATTRIBUTE_NUM_REGS, shared_bytes = CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                        local_bytes = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
  void* handle;

  void start() const { cuInit(0); }
  static bool succeeded(CUresult status) { return status == CUDA_SUCCESS; }

  [[noreturn]] void fail(const char* call, CUresult status) const {
    const char* text = nullptr;
    if (cuGetErrorString.attempt(status, &text) != CUDA_SUCCESS) text = "unknown error";
    throw Error(status == CUDA_ERROR_OUT_OF_MEMORY ? Cause::out_of_memory : Cause::device,
                fmt::format("{}: {} (CUDA error {})", call, text, static_cast<int>(status)));
  }

  [[nodiscard]] DeviceInfo describe(int ordinal) const {
    CUdevice device = 0;
    cuDeviceGet(&device, ordinal);
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      cuDeviceGetAttribute(&value, which, device);
      return value;
    };
    std::array<char, 256> name{};
    cuDeviceGetName(name.data(), name.size() - 1, device);
    size_t memory = 0;
    cuDeviceTotalMem(&memory, device);
    const std::string target = fmt::format("sm_{}{}@{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                                           attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    return {.target = parse_target(target, name.data()),
            .name = name.data(),
            .ordinal = ordinal,
            .memory_bytes = static_cast<int64_t>(memory)};
  }

  [[nodiscard]] std::string version() const {
    int number = 0;
    cuDriverGetVersion(&number);
    return fmt::format("CUDA {}.{}", number / 1000, number % 1000 / 10);
  }

  // The thread's context, by id, because a new context may get the address of one that was destroyed.
  [[nodiscard]] uint64_t current_id() const {
    unsigned long long id = 0;
    if (cuCtxGetId.attempt(nullptr, &id) == CUDA_SUCCESS) return id;
    CUcontext context = nullptr;
    cuCtxGetCurrent(&context);
    cuCtxGetId(context != nullptr ? context : select(0), &id);
    return id;
  }

  // Enters a GPU's primary context. It is never released: the application's memory and graphs may live in it.
  CUcontext select(int ordinal) const {
    CUcontext context = nullptr;
    CUdevice gpu = 0;
    cuDeviceGet(&gpu, ordinal);
    cuDevicePrimaryCtxRetain(&context, gpu);
    cuCtxSetCurrent(context);
    return context;
  }

  [[nodiscard]] CUdevice gpu_of(uint64_t /*current_id*/) const {
    CUdevice gpu = 0;
    cuCtxGetDevice(&gpu);
    return gpu;
  }

  GEMMJIT_SYMBOL_AS(count_devices, cuDeviceGetCount);
  GEMMJIT_SYMBOL_AS(allocate, cuMemAlloc);
  GEMMJIT_SYMBOL_AS(pointer_attribute, cuPointerGetAttribute);
  GEMMJIT_SYMBOL_AS(memory_info, cuMemGetInfo);
  GEMMJIT_SYMBOL_AS(fill, cuMemsetD8Async);
  GEMMJIT_SYMBOL_AS(create_stream, cuStreamCreate);
  GEMMJIT_SYMBOL_AS(destroy_stream, cuStreamDestroy);
  GEMMJIT_SYMBOL_AS(synchronize, cuStreamSynchronize);
  GEMMJIT_SYMBOL_AS(record, cuEventRecord);
  GEMMJIT_SYMBOL_AS(wait_for_event, cuEventSynchronize);
  GEMMJIT_SYMBOL_AS(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  GEMMJIT_SYMBOL_AS(begin_capture, cuStreamBeginCapture);
  GEMMJIT_SYMBOL_AS(end_capture, cuStreamEndCapture);
  GEMMJIT_SYMBOL_AS(launch_graph, cuGraphLaunch);
  GEMMJIT_SYMBOL_AS(destroy_graph, cuGraphDestroy);
  GEMMJIT_SYMBOL_AS(function_attribute, cuFuncGetAttribute);
  GEMMJIT_SYMBOL_AS(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor);
  // Newer headers choose a version of this that older drivers lack.
  Symbol<Api, CUresult(float*, CUevent, CUevent)> elapsed_time{*this, "cuEventElapsedTime"};

  GEMMJIT_SYMBOL(cuInit);
  GEMMJIT_SYMBOL(cuDriverGetVersion);
  GEMMJIT_SYMBOL(cuGetErrorString);
  GEMMJIT_SYMBOL(cuDeviceGet);
  GEMMJIT_SYMBOL(cuDeviceGetName);
  GEMMJIT_SYMBOL(cuDeviceGetAttribute);
  GEMMJIT_SYMBOL(cuDeviceTotalMem);
  GEMMJIT_SYMBOL(cuDevicePrimaryCtxRetain);
  GEMMJIT_SYMBOL(cuCtxGetCurrent);
  GEMMJIT_SYMBOL(cuCtxSetCurrent);
  GEMMJIT_SYMBOL(cuCtxPushCurrent);
  GEMMJIT_SYMBOL(cuCtxPopCurrent);
  GEMMJIT_SYMBOL(cuCtxGetDevice);
  GEMMJIT_SYMBOL(cuCtxGetId);
  GEMMJIT_SYMBOL(cuModuleLoadData);
  GEMMJIT_SYMBOL(cuModuleGetFunction);
  GEMMJIT_SYMBOL(cuFuncSetAttribute);
  GEMMJIT_SYMBOL(cuTensorMapEncodeTiled);
  GEMMJIT_SYMBOL(cuLaunchKernel);
  GEMMJIT_SYMBOL(cuLaunchKernelEx);
  GEMMJIT_SYMBOL(cuMemFree);
  GEMMJIT_SYMBOL(cuMemcpyAsync);
  GEMMJIT_SYMBOL(cuStreamGetId);
  GEMMJIT_SYMBOL(cuEventCreate);
  GEMMJIT_SYMBOL(cuEventDestroy);
  GEMMJIT_SYMBOL(cuEventQuery);
  GEMMJIT_SYMBOL(cuStreamIsCapturing);
  GEMMJIT_SYMBOL(cuGraphInstantiateWithFlags);
  GEMMJIT_SYMBOL(cuGraphExecDestroy);
  GEMMJIT_SYMBOL(cuGraphNodeGetType);
  GEMMJIT_SYMBOL(cuGraphKernelNodeGetParams);
  GEMMJIT_SYMBOL(cuUserObjectCreate);
  GEMMJIT_SYMBOL(cuGraphRetainUserObject);

  // CUDA 12.3 gave a graph's edges data, and then fails these two unless they are called in their newer versions.
  template <typename... EdgeData>
  using CaptureInfo = CUresult(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, const CUgraphNode**,
                               EdgeData..., size_t*);
  Symbol<Api, CaptureInfo<>> capture_info{*this, "cuStreamGetCaptureInfo_v2"};
  Symbol<Api, CaptureInfo<const void**>> capture_info_with_edges{*this, "cuStreamGetCaptureInfo_v3"};
  Symbol<Api, CUresult(CUgraphNode, GraphNode*, size_t*)> dependencies{*this, "cuGraphNodeGetDependencies"};
  Symbol<Api, CUresult(CUgraphNode, GraphNode*, uint64_t*, size_t*)> dependencies_with_edges{
      *this, "cuGraphNodeGetDependencies_v2"};
  Symbol<Api, CUresult(const char**, CUfunction)> function_name{*this, "cuFuncGetName"};  // came with 12.3 too

  // These came with CUDA 12.4, so older headers lack them.
  Symbol<Api, CUresult(unsigned*, CUmodule)> module_function_count{*this, "cuModuleGetFunctionCount"};
  Symbol<Api, CUresult(CUfunction*, unsigned, CUmodule)> module_functions{*this, "cuModuleEnumerateFunctions"};
  Symbol<Api, CUresult(CUfunction)> load_function{*this, "cuFuncLoad"};
};

}  // namespace gemmjit::cuda
