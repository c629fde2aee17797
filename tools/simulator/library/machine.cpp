#include "simulator/library/machine.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

#include "simulator/library/architecture.hpp"

namespace gemmjit::simulator {
namespace {

constexpr size_t max_argument_bytes = 4096;

std::vector<Gpu> gpus_from_environment() {
  const char* list = std::getenv("GEMMJIT_SIMULATED_GPUS");
  if (list == nullptr) return {default_gpu()};
  std::vector<Gpu> gpus;
  std::istringstream targets(list);
  for (std::string target; std::getline(targets, target, ',');) {
    if (is_nvidia(target) != is_nvidia(default_gpu().arch)) continue;
    Gpu& gpu = gpus.emplace_back(default_gpu());
    std::istringstream fields(target);
    std::getline(fields, gpu.arch, '@');
    fields >> gpu.units;
  }
  return gpus;
}

// Device memory must hold all of the bytes. Anything else is taken for the host's, unless `on_device`.
void require_inside(const Memory& memory, const void* begin, size_t bytes, bool on_device) {
  const Allocation* allocation = memory.find(begin);
  require(allocation != nullptr ? allocation->range().holds(reinterpret_cast<Address>(begin), bytes) : !on_device,
          invalid_value, "a copy or fill leaves its allocation");
}

class MachineControl final : public Control {
 public:
  void set_gpus(const std::vector<Gpu>& gpus) override {
    const std::lock_guard lock(machine().mutex);
    machine().gpus = gpus;
    caller().device = 0;
  }

  void sample(const std::vector<Region>& regions) override { caller().sample = regions; }

  void confine(const void* begin, size_t bytes) override {
    const std::lock_guard lock(machine().mutex);
    machine().memory.confine(begin, bytes);
  }

  void exclude(const void* begin, const std::vector<Gap>& gaps) override {
    std::vector<Range> ranges(gaps.size());
    std::ranges::transform(gaps, ranges.begin(), [&](const Gap& gap) {
      return range_of(static_cast<const char*>(begin) + gap.offset, gap.bytes);
    });
    const std::lock_guard lock(machine().mutex);
    machine().memory.exclude(begin, std::move(ranges));
  }

  void declare_single_writer(const void* begin) override {
    const std::lock_guard lock(machine().mutex);
    machine().memory.declare_single_writer(begin);
  }

  void declare_constant(const void* begin, size_t bytes) override {
    const std::lock_guard lock(machine().mutex);
    machine().memory.declare_constant(begin, bytes);
  }

  void set_runtime_version(int version) override {
    const std::lock_guard lock(machine().mutex);
    machine().runtime_version = version;
  }

  void count_bank_conflicts(bool on) override {
    const std::lock_guard lock(machine().mutex);
    machine().counts_bank_conflicts = on;
  }

  Counters counters() override {
    const std::lock_guard lock(machine().mutex);
    Counters counters = machine().counters;
    for (int device = 0; device < std::ssize(machine().gpus); ++device) {
      counters.live_bytes += static_cast<int64_t>(machine().memory.live_bytes(device));
    }
    return counters;
  }
};

}  // namespace

Caller& caller() {
  // The main thread's thread-locals go before static objects do, and their destructors may still call the runtime.
  thread_local Caller* state = nullptr;
  static const pthread_key_t owner = [] {
    pthread_key_t key = 0;
    pthread_key_create(&key, [](void* /*state*/) { delete std::exchange(state, nullptr); });
    return key;
  }();
  if (state == nullptr) pthread_setspecific(owner, state = new Caller);
  return *state;
}

Machine& machine() {
  static Machine* const instance = [] {
    auto* made = new Machine;
    made->gpus = gpus_from_environment();
    const auto unlock = [] { machine().mutex.unlock(); };
    pthread_atfork([] { machine().mutex.lock(); }, unlock, unlock);
    return made;
  }();
  return *instance;
}

int call(const std::function<void(Machine&)>& body) {
  try {
    const std::lock_guard lock(machine().mutex);
    body(machine());
    return success;
  } catch (const Failure& failure) {
    caller().last_failure = failure;
  } catch (const std::exception& error) {
    caller().last_failure = {unknown, error.what()};
  }
  return caller().last_error = caller().last_failure.code;
}

const Gpu& Machine::gpu(int device) const {
  require(!gpus.empty(), no_device, "no GPU is simulated");
  require(device >= 0 && device < std::ssize(gpus), invalid_device, "there is no such device");
  return gpus[device];
}

void* Machine::allocate(size_t bytes) {
  refuse_during_capture("an allocation is not allowed during capture");
  if (bytes == 0) return nullptr;
  const int device = caller().device;
  require(bytes <= gpu(device).memory - memory.live_bytes(device), out_of_memory, "out of memory");
  const auto allocation = std::make_shared<Allocation>(bytes, device);
  memory.insert(allocation);
  return allocation->data();
}

void Machine::free(void* data) {
  refuse_during_capture("freeing memory is not allowed during capture");
  drain();
  if (data != nullptr) memory.erase(data);
}

const Allocation& Machine::allocation_at(const void* pointer) const {
  const Allocation* allocation = memory.find(pointer);
  if (allocation == nullptr) throw Failure{invalid_value, "the pointer is not allocated"};
  return *allocation;
}

void Machine::copy(void* to, bool to_on_device, const void* from, bool from_on_device, size_t bytes, void* handle) {
  if (bytes == 0) return;
  submit(handle, [=, this] {
    require_inside(memory, to, bytes, to_on_device);
    require_inside(memory, from, bytes, from_on_device);
    std::memmove(to, from, bytes);
  });
  // A copy to or from pageable host memory is done when the call returns.
  const bool touches_host = memory.find(to) == nullptr || memory.find(from) == nullptr;
  if (touches_host && !stream(handle).capture) drain();
}

void Machine::fill(void* to, int byte, size_t bytes, void* handle) {
  if (bytes == 0) return;
  submit(handle, [=, this] {
    require_inside(memory, to, bytes, true);
    std::memset(to, byte, bytes);
  });
}

std::shared_ptr<Module> Machine::load(const void* image) {
  auto module = std::make_shared<Module>(image, gpu(caller().device).arch, caller().device);
  ++counters.modules_loaded;
  return module;
}

void Machine::submit_launch(Dispatch dispatch, void* handle, const std::function<void(const Dispatch&)>& run) {
  Module& module = *dispatch.function->module;
  require(module.device() == stream(handle).device, invalid_device,
          "the kernel was loaded on another device than the stream's");
  dispatch.sample = caller().sample;
  dispatch.count_bank_conflicts = counts_bank_conflicts;
  const std::pair kind{dispatch.function, dispatch.starts_early};
  submit(handle, [run, dispatch = std::move(dispatch), loaded = module.weak_from_this()] {
    require(!loaded.expired(), illegal_address, "a kernel was unloaded before it ran");
    run(dispatch);
  });
  for (Node* captured : stream(handle).tails) std::tie(captured->kernel, captured->starts_early) = kind;
}

Function& function_of(void* handle) {
  require(handle != nullptr, invalid_handle, "the function is null");
  return *static_cast<Function*>(handle);
}

std::vector<char> pack_arguments(const Entry& entry, void** parameters, void** extra, const void* end) {
  const size_t bytes =
      entry.parameters == 0 ? 0 : entry.offsets[entry.parameters - 1] + entry.sizes[entry.parameters - 1];
  require(bytes <= max_argument_bytes, invalid_value, "the kernel takes more than 4096 bytes of arguments");
  require(bytes == 0 || (parameters == nullptr) != (extra == nullptr), invalid_value,
          "arguments must come in kernelParams or in extra");
  std::vector<char> packed(bytes);
  if (extra == nullptr) {
    for (unsigned i = 0; i < entry.parameters; ++i)
      std::memcpy(&packed[entry.offsets[i]], parameters[i], entry.sizes[i]);
    return packed;
  }
  require(reinterpret_cast<Address>(extra[0]) == 1 && reinterpret_cast<Address>(extra[2]) == 2 && extra[4] == end,
          invalid_value, "extra must list the buffer, its size and the end, in that order");
  // A struct that stands for the parameters may end in padding.
  const size_t given = *static_cast<size_t*>(extra[3]);
  if (given < bytes || given > (bytes + 7) / 8 * 8) {
    throw Failure{invalid_value, fmt::format("the kernel takes {} bytes of arguments, not {}", bytes, given)};
  }
  std::copy_n(static_cast<const char*>(extra[1]), bytes, packed.begin());
  return packed;
}

}  // namespace gemmjit::simulator

extern "C" __attribute__((visibility("default"))) gemmjit::simulator::Control* gemmjit_simulator_control() {
  static gemmjit::simulator::MachineControl control;
  return &control;
}
