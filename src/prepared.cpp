#include "src/prepared.hpp"

namespace gemmjit {
namespace {

// Scratch from the device's pool, for the launches that are put on the stream while this lives.
class PoolScratch {
 public:
  PoolScratch(Device& device, int64_t bytes, Stream stream)
      : device_(device), stream_(stream), memory_(device.take_scratch(bytes, stream)) {}
  PoolScratch(const PoolScratch&) = delete;
  PoolScratch& operator=(const PoolScratch&) = delete;
  ~PoolScratch() { device_.release_scratch(memory_, stream_); }

  [[nodiscard]] void* memory() const { return memory_; }

 private:
  Device& device_;
  Stream stream_;
  void* memory_;
};

void launch_each(const Prepared& prepared, const kernel::Arguments& arguments, Stream stream) {
  for (size_t i = 0; i < prepared.functions.size(); ++i) {
    prepared.device->launch(prepared.functions[i], prepared.schedule.launches[i], arguments, stream);
  }
  if (!prepared.functions.empty()) prepared.device->mark_if_watched(stream);
}

}  // namespace

void launch(const Prepared& prepared, kernel::Arguments arguments, Stream stream) {
  arguments.shape = prepared.shape;
  if (arguments.scratch != nullptr || prepared.schedule.scratch_bytes == 0) {
    launch_each(prepared, arguments, stream);
    return;
  }
  const PoolScratch scratch(*prepared.device, prepared.schedule.scratch_bytes, stream);
  arguments.scratch = scratch.memory();
  launch_each(prepared, arguments, stream);
}

}  // namespace gemmjit
