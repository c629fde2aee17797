// The simulated CUDA driver: modules, tensor maps and launches.
#include <algorithm>
#include <cstring>
#include <limits>

#include "simulator/library/architecture.hpp"
#include "simulator/nvidia/context.hpp"
#include "simulator/nvidia/ptx_executor.hpp"
#include "simulator/nvidia/tensor_map.hpp"

using namespace gemmjit::simulator;

namespace {

bool has_clusters(const Function& function) { return capability(function.module->state().arch) >= 90; }

void apply(const CUlaunchAttribute& attribute, Dispatch& dispatch) {
  require(has_clusters(*dispatch.function), CUDA_ERROR_NOT_SUPPORTED,
          "clusters and early launches need sm_90 or later");
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
    dispatch.starts_early = attribute.value.programmaticStreamSerializationAllowed != 0;
    return;
  }
  const auto [x, y, z] = attribute.value.clusterDim;
  require(attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && y == 1 && z == 1, CUDA_ERROR_NOT_SUPPORTED,
          "only early launches, and clusters along x, are simulated");
  require(x >= 1 && x <= (dispatch.function->allows_large_clusters ? 16 : 8), CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "a cluster has up to 8 blocks, or 16 if its function is allowed more");
  require(dispatch.grid.x % x == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE, "the grid is no multiple of the cluster");
  dispatch.cluster = x;
}

void check_sizes(const Dispatch& dispatch) {
  const auto& [function, grid, block] = std::tie(*dispatch.function, dispatch.grid, dispatch.block);
  require(std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) != 0, invalid_value, "the launch is empty");
  require(grid.x <= std::numeric_limits<int32_t>::max(), invalid_value, "the grid has 2^31 blocks or more along x");
  require(std::max(grid.y, grid.z) <= 65535, invalid_value, "the grid is too long in y or z");
  const double threads = 1.0 * block.x * block.y * block.z;
  require(threads <= max_threads && block.z <= 64, invalid_value, "a block has more than 1024 threads, or 64 along z");
  require(threads <= function.entry->max_threads, invalid_value, "a block exceeds its launch bounds");
  require(dispatch.dynamic_shared_bytes <= function.most_dynamic_shared_bytes, invalid_value,
          "the launch asks for more shared memory than its function has been allowed");
}

int element_bytes(CUtensorMapDataType type) {
  constexpr std::array sizes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4};
  require(static_cast<size_t>(type) < sizes.size(), CUDA_ERROR_NOT_SUPPORTED, "tensors of this type are not simulated");
  return sizes[type];
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&](Machine& m) { current_context().modules.add(module, m.load(image)); });
}

CUresult cuModuleUnload(CUmodule hmod) {
  return in_context([&](Machine& m) {
    m.refuse_during_capture("cuModuleUnload is not allowed during capture");
    current_context().modules.remove(hmod);
    ++m.counters.modules_unloaded;
  });
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  return in_context([&](Machine& /*m*/) {
    *hfunc = reinterpret_cast<CUfunction>(&current_context().modules.at(hmod)->function(name));
  });
}

CUresult function_name(const char** name, CUfunction function) GEMMJIT_NAMED(cuFuncGetName);
CUresult function_name(const char** name, CUfunction function) {
  return in_context([&](Machine& /*m*/) { *name = function_of(function).name.c_str(); });
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  return in_context([&](Machine& /*m*/) {
    Function& function = function_of(hfunc);
    if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      require(value >= 0 && function.module->lds_bytes() + value <= max_shared_bytes(function.module->state().arch),
              invalid_value, "the function asks for more shared memory than a block may have on this card");
      function.most_dynamic_shared_bytes = value;
    } else if (attrib == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
      require(has_clusters(function), CUDA_ERROR_NOT_SUPPORTED, "clusters need sm_90 or later");
      function.allows_large_clusters = value != 0;
    }
  });
}

// Host code has no registers or spills to report.
CUresult cuFuncGetAttribute(int* pi, CUfunction_attribute attrib, CUfunction hfunc) {
  return in_context([&](Machine& /*m*/) {
    const Function& function = function_of(hfunc);
    *pi = 0;
    if (attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *pi = static_cast<int>(function.entry->max_threads);
    if (attrib == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *pi = static_cast<int>(function.module->lds_bytes());
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, CUfunction /*func*/, int /*blockSize*/,
                                                     size_t /*dynamicSMemSize*/) {
  *numBlocks = 1;
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                const cuuint32_t* boxDim, const cuuint32_t* elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill) {
  return in_context([&](Machine& m) {
    const auto valid = [](bool holds, const char* message) { require(holds, invalid_value, message); };
    const auto simulated = [](bool holds) {
      require(holds, CUDA_ERROR_NOT_SUPPORTED,
              "interleaving, steps between elements, NaN fill and other swizzles are not simulated");
    };
    require(capability(m.gpu(caller().device).arch) >= 90, CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90 or later");
    valid(reinterpret_cast<Address>(tensorMap) % 64 == 0, "a tensor map must lie at a multiple of 64 bytes");
    valid(tensorRank >= 1 && tensorRank <= 5, "a tensor has from 1 to 5 dimensions");
    valid(reinterpret_cast<Address>(globalAddress) % 16 == 0, "a tensor must start at a multiple of 16 bytes");
    valid(l2Promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "there is no such L2 promotion");
    simulated(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B &&
              oobFill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    TensorMap map{.base = static_cast<char*>(globalAddress),
                  .strides = {element_bytes(tensorDataType)},
                  .rank = static_cast<uint16_t>(tensorRank),
                  .swizzle_bytes = static_cast<uint16_t>(swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << swizzle),
                  .rounds = tensorDataType == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32};
    for (size_t axis = 0; axis < tensorRank; ++axis) {
      valid(globalDim[axis] >= 1 && globalDim[axis] <= uint64_t{1} << 32, "a tensor's sizes are from 1 to 2^32");
      valid(boxDim[axis] >= 1 && boxDim[axis] <= 256, "a box's sizes are from 1 to 256");
      simulated(elementStrides[axis] == 1);
      map.sizes[axis] = static_cast<int64_t>(globalDim[axis]);
      map.box[axis] = boxDim[axis];
      if (axis == 0) continue;
      valid(globalStrides[axis - 1] % 16 == 0 && globalStrides[axis - 1] < uint64_t{1} << 40,
            "a tensor's strides are multiples of 16 bytes, under 2^40");
      map.strides[axis] = static_cast<int64_t>(globalStrides[axis - 1]);
    }
    const int64_t row_bytes = map.box[0] * map.strides[0];
    valid(row_bytes % 16 == 0, "a box's rows are multiples of 16 bytes");
    valid(map.swizzle_bytes == 0 || row_bytes <= map.swizzle_bytes, "a box's rows are no wider than its swizzle");
    std::memcpy(tensorMap, &map, sizeof map);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** kernelParams, void** extra) {
  return in_context([&](Machine& m) {
    Function& function = function_of(f);
    require(current_context().modules.contains(function.module), invalid_handle,
            "the kernel was loaded in another context");
    Dispatch dispatch{.function = &function,
                      .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                      .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                      .dynamic_shared_bytes = config->sharedMemBytes,
                      .arguments = pack_arguments(*function.entry, kernelParams, extra, CU_LAUNCH_PARAM_END)};
    check_sizes(dispatch);
    for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) apply(attribute, dispatch);
    m.launch<PtxExecutor>(std::move(dispatch), handle_of(config->hStream));
  });
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                        void** kernelParams, void** extra) {
  const CUlaunchConfig config{gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream};
  return cuLaunchKernelEx(&config, f, kernelParams, extra);
}
}
#pragma GCC visibility pop
