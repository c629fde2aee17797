// One AMD GPU as a Device.
#include "src/devices/hip_api.hpp"

namespace gemmjit::hip {
namespace {

// It attaches nothing to graphs. HIP's user objects cannot be trusted with that: before ROCm 6.2 an instantiated graph
// does not hold them, and hipGraphExecUpdate does not pass them on.
class HipDevice final : public VendorDevice<Api> {
 public:
  HipDevice(const Api& api, uint64_t ordinal) : VendorDevice(api, ordinal) {}

  void make_current() override { api_.hipSetDevice(info().ordinal); }

  Function function(Module module, const std::string& name, uint32_t /*shared_bytes*/) override {
    const RelaxedCapture relaxed(api_);
    hipFunction_t found = nullptr;
    api_.hipModuleGetFunction(&found, Native{module}, name.c_str());
    return found;
  }

  void launch(Function function, const Launch& launch, const kernel::Arguments& arguments, Stream stream) override {
    start(function, launch, std::as_bytes(std::span(&arguments, 1)), stream);
  }

  void launch_plain(Function function, const Launch& launch, std::span<const std::byte> parameters,
                    Stream stream) override {
    start(function, launch, parameters, stream);
  }

  // Without ids the handle will do, since destroying a stream waits for its work. So does the end of a thread.
  uint64_t stream_id(Stream stream) override {
    thread_local char own_stream = 0;
    unsigned long long id = reinterpret_cast<uintptr_t>(stream == hipStreamPerThread ? &own_stream : stream);
    if (api_.stream_id.exists()) api_.stream_id(Native{stream}, &id);
    return id;
  }

  bool is_capturing(Stream stream) override {
    // The null stream cannot be captured, and asking about it fails while another stream is.
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    if (stream != nullptr) api_.succeeded(api_.hipStreamIsCapturing.attempt(Native{stream}, &status));
    return status != hipStreamCaptureStatusNone;
  }

  Capture capture_on(Stream stream) override {
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    unsigned long long id = 0;
    const hipGraphNode_t* tails = nullptr;
    size_t count = 0;
    api_.hipStreamGetCaptureInfo_v2(Native{stream}, &status, &id, nullptr, &tails, &count);
    if (status != hipStreamCaptureStatusActive) api_.fail("a capture", hipErrorStreamCaptureInvalidated);
    return {.id = id, .tails = std::vector<GraphNode>(tails, tails + count)};
  }

  size_t dependencies(GraphNode node, std::span<GraphNode> found) override {
    size_t count = found.size();
    api_.hipGraphNodeGetDependencies(Native{node}, Native{found.data()}, &count);
    return std::min(count, found.size());
  }

  void copy(void* to, const void* from, int64_t bytes, Stream stream) override {
    api_.hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, Native{stream});
  }

  Owned create_event() override { return made(api_.hipEventCreate, api_.hipEventDestroy); }

 private:
  Module load_anew(std::string_view code) override {
    auto image = std::make_unique<std::string>(code);
    hipModule_t module = nullptr;
    api_.hipModuleLoadData(&module, image->data());
    std::ignore = image.release();  // the runtime keeps a pointer into it
    return module;
  }

  std::function<void(void*)> deleter() override {
    return [&api = api_](void* memory) { api.succeeded(api.hipFree.attempt(memory)); };
  }

  Owned instantiate(void* graph) override {
    return made(api_.hipGraphInstantiate, api_.hipGraphExecDestroy, Native{graph}, nullptr, nullptr, size_t{0});
  }

  void start(Function function, const Launch& launch, std::span<const std::byte> parameters, Stream stream) const {
    size_t size = parameters.size();
    // The runtime insists on this order.
    std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(parameters.data()),
                               HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    api_.hipModuleLaunchKernel(Native{function}, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads, 1, 1,
                               launch.shared_bytes, Native{stream}, nullptr, extra.data());
  }
};

}  // namespace
}  // namespace gemmjit::hip

std::unique_ptr<gemmjit::Runtime> gemmjit::open_hip(void* handle) {
  return std::make_unique<VendorRuntime<hip::Api, hip::HipDevice>>(handle);
}
