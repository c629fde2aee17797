// One CUDA context as a Device.
#include "jit/compile/cubin.hpp"
#include "jit/render.hpp"
#include "src/devices/cuda_api.hpp"

namespace gemmjit::cuda {
namespace {

constexpr size_t max_maps = 4 + most_extra_operands;  // A, B, D, and C or a second A

CUtensorMapDataType element_type(const TensorMap& map) {
  const int bytes = map.element_bytes;
  if (map.rounds) return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  if (bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (bytes == 2) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  return bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

CUtensorMapSwizzle swizzle(int bytes) {
  if (bytes == 0) return CU_TENSOR_MAP_SWIZZLE_NONE;
  if (bytes == 32) return CU_TENSOR_MAP_SWIZZLE_32B;
  return bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
}

CUtensorMapL2promotion l2_promotion(int bytes) {
  if (bytes == 0) return CU_TENSOR_MAP_L2_PROMOTION_NONE;
  if (bytes == 64) return CU_TENSOR_MAP_L2_PROMOTION_L2_64B;
  return bytes == 128 ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B : CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
}

void* start_of(const TensorMap& map, const kernel::Arguments& arguments) {
  const void* buffer = map.operand ? pointer_of(arguments, *map.operand) : arguments.scratch;
  // A null operand is never read, but the encoder wants an aligned address all the same.
  const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  return std::bit_cast<void*>(buffer != nullptr ? address(buffer) + map.offset : address(arguments.d) / 128 * 128);
}

// The handle of a destroyed context points to freed memory, and the driver follows it. An address is safe to ask about,
// so a byte that is left to the context tells whether that still exists.
struct Witness {
  std::mutex mutex;
  void* memory = nullptr;  // null where the GPU had no room
  uint64_t allocation = 0;
};

class CudaDevice final : public VendorDevice<Api> {
 public:
  CudaDevice(const Api& api, uint64_t context_id) : VendorDevice(api, context_id) { api_.cuCtxGetCurrent(&context_); }

  void expect_threads() noexcept override {
    const std::lock_guard lock(witness_.mutex);
    const RelaxedCapture relaxed(api_);
    if (witness_.memory == nullptr && api_.allocate.attempt(Native{&witness_.memory}, 1) == CUDA_SUCCESS)
      witness_.allocation = allocation_id(witness_.memory);
  }

  void make_current() override {
    const std::lock_guard lock(witness_.mutex);
    if (witness_.memory != nullptr && allocation_id(witness_.memory) != witness_.allocation)
      throw Error(Cause::device, "the CUDA context was destroyed before its kernel was ready");
    api_.cuCtxSetCurrent(context_);
  }

  Function function(Module module, const std::string& name, uint32_t shared_bytes) override {
    const RelaxedCapture relaxed(api_);
    CUfunction found = nullptr;
    api_.cuModuleGetFunction(&found, Native{module}, name.c_str());
    if (shared_bytes > 0) {
      api_.cuFuncSetAttribute(found, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(shared_bytes));
    }
    // Clusters of more than 8. GPUs without clusters refuse this.
    api_.cuFuncSetAttribute.attempt(found, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return found;
  }

  void launch(Function function, const Launch& launch, const kernel::Arguments& arguments, Stream stream) override {
    if (launch.maps.size() > max_maps) throw Error(Cause::internal, "a launch has too many tensor maps");
    std::array<CUtensorMap, max_maps> maps;
    std::array<void*, 1 + max_maps> parameters{const_cast<kernel::Arguments*>(&arguments)};
    for (size_t i = 0; i < launch.maps.size(); ++i) {
      encode(maps[i], launch.maps[i], arguments);
      parameters[1 + i] = &maps[i];
    }

    std::array<CUlaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (launch.cluster > 1) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attributes[count++].value.clusterDim = {launch.cluster, 1, 1};
    }
    if (launch.starts_early && gains_by_early_start(stream)) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attributes[count++].value.programmaticStreamSerializationAllowed = 1;
    }
    const CUlaunchConfig config{.gridDimX = launch.grid[0],
                                .gridDimY = launch.grid[1],
                                .gridDimZ = launch.grid[2],
                                .blockDimX = launch.threads,
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = launch.shared_bytes,
                                .hStream = Native{stream},
                                .attrs = attributes.data(),
                                .numAttrs = count};
    api_.cuLaunchKernelEx(&config, Native{function}, parameters.data(), nullptr);
  }

  // A destroyed stream's work may still be running when a new stream gets its handle.
  uint64_t stream_id(Stream stream) override {
    unsigned long long id = 0;
    api_.cuStreamGetId(Native{stream}, &id);
    return id;
  }

  bool is_capturing(Stream stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    api_.cuStreamIsCapturing(Native{stream}, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  Capture capture_on(Stream stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = nullptr;
    const CUgraphNode* tails = nullptr;
    const void* edges = nullptr;
    size_t count = 0;
    if (api_.capture_info_with_edges.exists()) {
      api_.capture_info_with_edges(Native{stream}, &status, &id, &graph, &tails, &edges, &count);
    } else {
      api_.capture_info(Native{stream}, &status, &id, &graph, &tails, &count);
    }
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) api_.fail("a capture", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return {id, graph, std::vector<GraphNode>(tails, tails + count)};
  }

  size_t dependencies(GraphNode node, std::span<GraphNode> found) override {
    std::vector<uint64_t> edges(found.size());  // each is a CUgraphEdgeData
    size_t count = found.size();
    if (api_.dependencies_with_edges.exists()) {
      api_.dependencies_with_edges(Native{node}, found.data(), edges.data(), &count);
    } else {
      api_.dependencies(Native{node}, found.data(), &count);
    }
    return std::min(count, found.size());
  }

  bool attach(const Capture& capture, const std::shared_ptr<void>& token) override {
    auto copy = std::make_unique<std::shared_ptr<void>>(token);
    const auto drop = [](void* kept) { delete static_cast<std::shared_ptr<void>*>(kept); };
    CUuserObject object = nullptr;
    api_.cuUserObjectCreate(&object, copy.get(), drop, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    std::ignore = copy.release();
    api_.cuGraphRetainUserObject(Native{capture.graph}, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    return true;
  }

  // Waiting for the whole context would be simpler, but it would break a capture on another thread.
  bool has_passed_marks() override {
    // The marks went with the context, if the program has destroyed or reset it.
    unsigned long long id = 0;
    if (api_.cuCtxGetId.attempt(nullptr, &id) != CUDA_SUCCESS || id != identity().second) return true;
    const RelaxedCapture relaxed(api_);
    return std::ranges::none_of(marks_,
                                [&](CUevent mark) { return api_.cuEventQuery.attempt(mark) == CUDA_ERROR_NOT_READY; });
  }

  void copy(void* to, const void* from, int64_t bytes, Stream stream) override {
    api_.cuMemcpyAsync(Native{to}, Native{from}, bytes, Native{stream});
  }

  Owned create_event() override { return made(api_.cuEventCreate, api_.cuEventDestroy, CU_EVENT_DEFAULT); }

  void launch_plain(Function function, const Launch& launch, std::span<const std::byte> parameters,
                    Stream stream) override {
    size_t size = parameters.size();
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(parameters.data()),
                               CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    api_.cuLaunchKernel(Native{function}, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads, 1, 1,
                        launch.shared_bytes, Native{stream}, nullptr, parameters.empty() ? nullptr : extra.data());
  }

 private:
  // An early start always saves time on a stream. In a graph it costs some tenths of a microsecond, unless the kernel
  // before lets the next one in early.
  bool gains_by_early_start(Stream stream) {
    if (!api_.function_name.exists() || !is_capturing(stream)) return true;
    return std::ranges::any_of(capture_on(stream).tails, [&](GraphNode node) { return lets_next_in(node); });
  }

  // Our kernels do, and so most likely does any other that started early itself.
  bool lets_next_in(GraphNode node) {
    CUgraphNodeType type{};
    if (api_.cuGraphNodeGetType.attempt(Native{node}, &type) != CUDA_SUCCESS || type != CU_GRAPH_NODE_TYPE_KERNEL)
      return false;
    std::array<GraphNode, 4> earlier{};
    std::array<uint64_t, 4> edges{};  // a plain one is all zeros
    size_t count = edges.size();
    api_.dependencies_with_edges.attempt(Native{node}, earlier.data(), edges.data(), &count);
    if (edges != decltype(edges){}) return true;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    const char* name = "";
    if (api_.cuGraphKernelNodeGetParams.attempt(Native{node}, &kernel) == CUDA_SUCCESS && kernel.func != nullptr)
      api_.function_name.attempt(&name, kernel.func);
    return std::string_view(name).starts_with(kernel_prefix);
  }

  Module load_anew(std::string_view code) override {
    int driver_version = 0;
    api_.cuDriverGetVersion(&driver_version);
    cubin::require_loadable(code, driver_version);
    CUmodule module = nullptr;
    api_.cuModuleLoadData(&module, code.data());
    // The driver would put off loading each function, and waiting for the GPU, until its first use on another thread.
    unsigned count = 0;
    if (api_.module_function_count.attempt(&count, module) == CUDA_SUCCESS && count > 0) {
      std::vector<CUfunction> functions(count);
      api_.module_functions(functions.data(), count, module);
      for (CUfunction function : functions) api_.load_function(function);
    }
    return module;
  }

  std::function<void(void*)> deleter() override {
    return [&api = api_, context = context_](void* memory) {
      if (api.cuCtxPushCurrent.attempt(context) != CUDA_SUCCESS) return;
      api.cuMemFree.attempt(Native{memory});
      CUcontext popped = nullptr;
      api.cuCtxPopCurrent.attempt(&popped);
    };
  }

  Owned instantiate(void* graph) override {
    return made(api_.cuGraphInstantiateWithFlags, api_.cuGraphExecDestroy, Native{graph}, 0ULL);
  }

  void encode(CUtensorMap& encoded, const TensorMap& map, const kernel::Arguments& arguments) const {
    static constexpr std::array<cuuint32_t, 5> dense{1, 1, 1, 1, 1};
    api_.cuTensorMapEncodeTiled(&encoded, element_type(map), map.rank, start_of(map, arguments), map.sizes.data(),
                                map.strides.data(), map.box.data(), dense.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                swizzle(map.swizzle), l2_promotion(map.l2_promotion),
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }

  // One that cannot be made stays null, and counts as passed.
  void make_marks() noexcept override {
    const RelaxedCapture relaxed(api_);
    for (CUevent& mark : marks_) api_.cuEventCreate.attempt(&mark, CU_EVENT_DISABLE_TIMING);
  }

  void mark(Stream stream) noexcept override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    api_.cuStreamIsCapturing.attempt(Native{stream}, &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) return;
    api_.record.attempt(marks_[reinterpret_cast<uintptr_t>(stream) % marks_.size()], Native{stream});
  }

  CUcontext context_ = nullptr;
  Witness& witness_ = kept_for<Witness>(identity());
  // A prime count, so that streams seldom share one. They are left to the context, which may go before this does.
  std::array<CUevent, 13> marks_{};
};

}  // namespace
}  // namespace gemmjit::cuda

std::unique_ptr<gemmjit::Runtime> gemmjit::open_cuda(void* handle) {
  auto runtime = std::make_unique<VendorRuntime<cuda::Api, cuda::CudaDevice>>(handle);
  if (dlsym(handle, "cuCtxGetId") != nullptr) return runtime;
  throw Error(Cause::no_device,
              runtime->path() + " is for " + runtime->version() + "; gemmjit needs CUDA 12.0 or later");
}
