// A GPU, as the library and the tools see it whoever made it. Every failure is an Error that names the vendor's call.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/schedule.hpp"
#include "jit/target.hpp"
#include "src/devices/scratch.hpp"
#include "templates/common/arguments.cuh"

namespace gemmjit {

// The vendor's own handles. A null stream is the default one.
using Stream = void*;
using Module = void*;
using Function = void*;
using Event = void*;
using Graph = void*;      // instantiated
using GraphNode = void*;  // of a graph that is being captured

// Device memory, a stream, an event or a graph, released when this goes.
using Owned = std::unique_ptr<void, std::function<void(void*)>>;

struct DeviceInfo {
  Target target;
  std::string name;
  int ordinal = 0;
  int64_t memory_bytes = 0;
};

struct KernelUsage {
  int registers = 0;
  int shared_bytes = 0;  // static and dynamic
  int local_bytes = 0;   // spills and stack, for each thread
  int occupancy = 0;     // workgroups resident on one compute unit
};

struct Capture {
  uint64_t id = 0;  // a later capture has a higher one
  void* graph = nullptr;
  std::vector<GraphNode> tails;  // what the stream's next work will depend on
};

// One HIP device or CUDA context. It must be the calling thread's current one (see Runtime::current).
class Device {
 public:
  // The same for every Runtime of the process: the vendor's library, and its number for the device or context.
  using Identity = std::pair<const void*, uint64_t>;

  virtual ~Device() = default;

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const Target& target() const { return info_.target; }
  [[nodiscard]] Identity identity() const { return identity_; }

  // Makes this the current device of a thread of our own, which one of the program's must first have expected.
  virtual void expect_threads() noexcept {}
  virtual void make_current() = 0;

  // A module is never unloaded, since a graph may hold its kernels. So the process loads each only once on a device,
  // which may wait for the GPU's queue.
  virtual Module load(std::string_view code) = 0;
  // Also allows the function this much dynamic shared memory.
  virtual Function function(Module module, const std::string& name, uint32_t shared_bytes) = 0;
  virtual void launch(Function function, const Launch& launch, const kernel::Arguments& arguments, Stream stream) = 0;

  Scratch& scratch() { return scratch_; }

  // May be called, and its result dropped, during a capture. Memory that a reset has freed is not freed again.
  virtual Owned allocate(int64_t bytes) = 0;
  // Tells an allocation from a later one at its address.
  virtual uint64_t allocation_id(void* memory) = 0;
  // Work on streams with equal ids runs in order. Not for a stream that is being captured.
  virtual uint64_t stream_id(Stream stream) = 0;

  virtual bool is_capturing(Stream stream) = 0;
  virtual Capture capture_on(Stream stream) = 0;
  virtual size_t dependencies(GraphNode node, std::span<GraphNode> found) = 0;  // says how many of them fit
  // Keeps a copy of `token` until the captured graph, and all that are made from it, have gone. False if it cannot.
  virtual bool attach(const Capture& /*capture*/, const std::shared_ptr<void>& /*token*/) { return false; }

  // NVIDIA's driver holds up every thread's launches while a load waits. So that one can be put off until the queue is
  // empty, each call leaves a mark on its stream while the queue has a watcher.
  void watch() {
    std::call_once(marks_made_, [this] { make_marks(); });
    ++watchers_;
  }
  void unwatch() { --watchers_; }
  void mark_if_watched(Stream stream) noexcept {
    if (watchers_ == 0) return;
    ++watched_calls_;
    mark(stream);
  }
  [[nodiscard]] uint64_t watched_calls() const { return watched_calls_; }
  virtual bool has_passed_marks() { return true; }

  // The rest serves checks and benchmarks.

  virtual int64_t free_bytes() = 0;
  virtual void copy(void* to, const void* from, int64_t bytes, Stream stream) = 0;  // either may be the host's
  // These two return when the copy is done.
  void upload(void* device, const void* host, int64_t bytes, Stream stream) {
    copy(device, host, bytes, stream);
    synchronize(stream);
  }
  void download(void* host, const void* device, int64_t bytes, Stream stream) { upload(host, device, bytes, stream); }
  virtual void fill(void* device, uint8_t byte, int64_t bytes, Stream stream) = 0;

  virtual Owned create_stream() = 0;  // one that does not wait for the default stream
  virtual void synchronize(Stream stream) = 0;

  virtual Owned create_event() = 0;
  virtual void record(Event event, Stream stream) = 0;
  virtual double elapsed_us(Event start, Event stop) = 0;  // waits for `stop`

  // The graph of what `work` puts on the stream. The capture is global: the kind that is easiest to break.
  virtual Owned capture(Stream stream, const std::function<void()>& work) = 0;
  virtual void replay(Graph graph, Stream stream) = 0;

  // Launches any kernel, with no cluster or early start. `parameters` are laid out as the members of a struct are: pass
  // std::as_bytes(std::span(&parameters, 1)).
  virtual void launch_plain(Function function, const Launch& launch, std::span<const std::byte> parameters,
                            Stream stream) = 0;
  virtual KernelUsage usage(Function function, uint32_t threads, uint32_t shared_bytes) = 0;

 protected:
  Device(DeviceInfo info, Identity identity) : info_(std::move(info)), identity_(std::move(identity)) {}

 private:
  virtual void make_marks() noexcept {}
  virtual void mark(Stream /*stream*/) noexcept {}

  DeviceInfo info_;
  Identity identity_;
  Scratch scratch_{*this};
  std::once_flag marks_made_;
  std::atomic<int> watchers_ = 0;
  std::atomic<uint64_t> watched_calls_ = 0;
};

// The process's one T for a key, for what outlives a context. It is never destroyed, since it may serve during exit.
template <typename T, typename Key>
T& kept_for(const Key& key, auto... arguments) {
  static std::mutex mutex;
  static auto* const all = new std::map<Key, std::unique_ptr<T>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<T>& kept = (*all)[key];
  if (!kept) kept.reset(new T{arguments...});
  return *kept;
}

// A HIP runtime or CUDA driver that has at least one GPU. It owns its devices; the library stays loaded for good.
class Runtime {
 public:
  virtual ~Runtime() = default;

  [[nodiscard]] virtual std::string path() const = 0;
  [[nodiscard]] virtual std::string version() const = 0;  // `HIP 6.3`, `CUDA 13.0`
  virtual std::vector<DeviceInfo> devices() = 0;

  // The calling thread's device. On CUDA that is its current context, or else GPU 0's primary one, which then becomes
  // current. Takes no lock once it has seen the device.
  virtual Device& current() = 0;
  // Makes a GPU (its primary context) the calling thread's current one.
  virtual Device& select(int ordinal) = 0;
};

// The library at `path`, of either vendor. With no path: one that the application has loaded, else the system's. Throws
// an Error of Cause::no_device that says what was tried.
std::unique_ptr<Runtime> open_runtime(const std::string& path = {});

// The same search, for one vendor.
std::unique_ptr<Runtime> open_runtime(Vendor vendor);

}  // namespace gemmjit
