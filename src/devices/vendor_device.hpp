// What HIP and CUDA do alike, written once over an `Api` that gives their functions the same names.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "cache/records.hpp"
#include "src/devices/vendor_library.hpp"

namespace gemmjit {

// One of our handles or addresses, or a pointer to one, as whichever type the vendor has for it.
struct Native {
  const void* value;
  template <typename T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<T>(const_cast<void*>(value));
  }
};

// While this lives, the thread's calls do not break a capture that it or another thread has under way.
template <typename Api>
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Api& api) : api_(api) { api_.exchange_capture_mode.attempt(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { api_.exchange_capture_mode.attempt(&mode_); }

 private:
  const Api& api_;
  std::remove_const_t<decltype(Api::relaxed_capture)> mode_ = Api::relaxed_capture;
};

template <typename Api>
class VendorDevice : public Device {
 public:
  Module load(std::string_view code) final {
    struct Kept {
      std::mutex loading;
      Module module = nullptr;
    };
    Kept& kept = kept_for<Kept>(std::pair(identity(), cache::digest({target().arch, code})));
    const std::lock_guard lock(kept.loading);
    const RelaxedCapture relaxed(api_);
    if (kept.module == nullptr) kept.module = load_anew(code);
    return kept.module;
  }

  Owned allocate(int64_t bytes) final {
    const RelaxedCapture relaxed(api_);
    void* memory = nullptr;
    api_.allocate(Native{&memory}, std::max<int64_t>(bytes, 1));
    return {memory, [&api = api_, id = allocation_id(memory), free = deleter()](void* owned) {
              const RelaxedCapture still_relaxed(api);
              if (id_of(api, owned) == id) free(owned);
            }};
  }

  uint64_t allocation_id(void* memory) final { return id_of(api_, memory); }

  int64_t free_bytes() final {
    size_t free = 0;
    size_t total = 0;
    api_.memory_info(&free, &total);
    return static_cast<int64_t>(free);
  }

  void fill(void* device, uint8_t byte, int64_t bytes, Stream stream) final {
    api_.fill(Native{device}, byte, bytes, Native{stream});
  }

  Owned create_stream() final { return made(api_.create_stream, api_.destroy_stream, Api::non_blocking); }
  void synchronize(Stream stream) final { api_.synchronize(Native{stream}); }
  void record(Event event, Stream stream) final { api_.record(Native{event}, Native{stream}); }
  void replay(Graph graph, Stream stream) final { api_.launch_graph(Native{graph}, Native{stream}); }

  double elapsed_us(Event start, Event stop) final {
    api_.wait_for_event(Native{stop});
    float ms = 0;
    api_.elapsed_time(&ms, Native{start}, Native{stop});
    return ms * 1e3;
  }

  Owned capture(Stream stream, const std::function<void()>& work) final {
    api_.begin_capture(Native{stream}, Api::global_capture);
    void* graph = nullptr;
    try {
      work();
    } catch (...) {
      if (api_.succeeded(api_.end_capture.attempt(Native{stream}, Native{&graph})))
        api_.destroy_graph.attempt(Native{graph});
      throw;
    }
    api_.end_capture(Native{stream}, Native{&graph});
    return instantiate(owned(graph, api_.destroy_graph).get());
  }

  KernelUsage usage(Function function, uint32_t threads, uint32_t shared_bytes) final {
    KernelUsage used;
    api_.function_attribute(&used.registers, Api::registers, Native{function});
    api_.function_attribute(&used.shared_bytes, Api::shared_bytes, Native{function});
    api_.function_attribute(&used.local_bytes, Api::local_bytes, Native{function});
    api_.occupancy(&used.occupancy, Native{function}, static_cast<int>(threads), shared_bytes);
    used.shared_bytes += static_cast<int>(shared_bytes);
    return used;
  }

 protected:
  VendorDevice(const Api& api, uint64_t id) : Device(api.describe(api.gpu_of(id)), {&api, id}), api_(api) {}

  static Owned owned(void* handle, const auto& destroy) {
    return {handle, [&destroy](void* gone) { destroy.attempt(Native{gone}); }};
  }

  static Owned made(const auto& create, const auto& destroy, auto... arguments) {
    void* handle = nullptr;
    create(Native{&handle}, arguments...);
    return owned(handle, destroy);
  }

  const Api& api_;  // NOLINT(misc-non-private-member-variables-in-classes): it is constant

 private:
  virtual Module load_anew(std::string_view code) = 0;
  virtual std::function<void(void*)> deleter() = 0;  // of device memory; it may outlive this
  virtual Owned instantiate(void* graph) = 0;

  static uint64_t id_of(const Api& api, void* memory) {
    uint64_t id = 0;  // HIP writes only its low half
    return api.succeeded(api.pointer_attribute.attempt(&id, Api::buffer_id, Native{memory})) ? id + 1 : 0;
  }
};

// Keeps one device for each GPU or context that calls come from.
template <typename Api, typename OwnDevice>
class VendorRuntime final : public Runtime {
 public:
  // The functions are looked up once and kept, since memory that a graph uses outlives any Runtime.
  explicit VendorRuntime(void* handle) : api_(kept_for<Api>(handle, handle)) {
    try {
      api_.start();
      api_.count_devices(&count_);
    } catch (const Error& error) {
      throw Error(Cause::no_device, path() + " finds no GPU (" + error.what() + ")");
    }
    if (count_ == 0) throw Error(Cause::no_device, path() + " finds no GPU");
  }

  ~VendorRuntime() override {
    for (Known* known = head_; known != nullptr;) delete std::exchange(known, known->next);
  }

  [[nodiscard]] std::string path() const override {
    Dl_info info{};
    return dladdr(api_.count_devices.address(), &info) != 0 ? info.dli_fname : "";
  }

  [[nodiscard]] std::string version() const override { return api_.version(); }

  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> all(count_);
    for (int ordinal = 0; ordinal < count_; ++ordinal) all[ordinal] = api_.describe(ordinal);
    return all;
  }

  // The list only grows, so reading it needs no lock.
  Device& current() override {
    const uint64_t id = api_.current_id();
    if (Device* device = find(id)) return *device;
    const std::lock_guard lock(adding_);
    if (find(id) == nullptr) head_ = new Known{id, OwnDevice(api_, id), head_};
    return *find(id);
  }

  Device& select(int ordinal) override {
    api_.select(ordinal);
    return current();
  }

 private:
  struct Known {
    uint64_t id;
    OwnDevice device;
    Known* next;
  };

  [[nodiscard]] Device* find(uint64_t id) const {
    Known* known = head_.load(std::memory_order_acquire);
    while (known != nullptr && known->id != id) known = known->next;
    return known != nullptr ? &known->device : nullptr;
  }

  const Api& api_;
  int count_ = 0;
  std::mutex adding_;
  std::atomic<Known*> head_ = nullptr;
};

}  // namespace gemmjit
