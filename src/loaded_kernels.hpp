// The kernels that are loaded on each device, and those on their way. Each is fetched once, however many threads ask.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "src/background.hpp"
#include "src/kernel_supply.hpp"
#include "src/lulls.hpp"
#include "src/options.hpp"
#include "src/prepared.hpp"

namespace gemmjit {

struct FetchRequest {
  Device* device = nullptr;
  KernelSpec spec;
  bool any_form = false;  // a stored kernel of the same plan in another form will do
  bool may_compile = true;
  bool patient = false;  // the load is put off until there is a lull, unless a thread waits for a kernel
};

// The work of getting one kernel from disk or from the compiler.
struct Fetch {
  FetchRequest request;
  std::atomic<bool> begun = false;
  bool missed = false;  // it is not on disk, and was not to be compiled
  std::exception_ptr error;
  std::atomic<bool> done = false;  // the two above are valid from then on
};

// The lock is held only to read and write the tables: never while a kernel is looked up on disk, compiled or loaded.
class LoadedKernels {
 public:
  LoadedKernels(KernelSupply& supply, std::function<void(Level, const std::string&)> log, int threads)
      : supply_(supply), log_(std::move(log)), background_(threads) {}

  // The spec's problem bound to its kernel, if that is loaded.
  std::optional<Prepared> bind(Device& device, const KernelSpec& spec);

  // What the device's open kernels were compiled for.
  std::vector<KernelSpec> open_kernels(Device& device);

  // The fetch of this kernel that is under way, or that failed in the background.
  std::shared_ptr<Fetch> pending(Device& device, const KernelSpec& spec);

  // Fetches on this thread, or waits for the thread that is at it. Returns false on a miss, and throws on failure.
  bool fetch(const FetchRequest& request);

  // Returns the fetch to watch, which may be an earlier one.
  std::shared_ptr<Fetch> fetch_in_background(const FetchRequest& request);

  // Carries the fetch out if no thread has begun it, so as not to wait for those ahead of it. Throws its error, and
  // forgets that, so that the next request tries again.
  void wait(Fetch& fetch);
  void wait_for_all();

  // Cancels the compiler if the background is using it, and waits for the background to end.
  void stop();

  Lulls& lulls() { return lulls_; }
  [[nodiscard]] uint64_t compiles() const { return compiles_; }
  [[nodiscard]] uint64_t disk_hits() const { return disk_hits_; }

 private:
  using Key = std::pair<Device*, std::string>;
  struct Kernel {
    Module module = nullptr;
    std::map<std::string_view, Function> functions;  // by suffix
  };

  static Key key_of(Device& device, const KernelSpec& spec);
  std::pair<std::shared_ptr<Fetch>, bool> enlist(const FetchRequest& request);
  bool load(const FetchRequest& request, bool patient);
  void complete(Fetch& fetch, bool patient);
  Function function(const Key& key, Kernel& kernel, const Launch& launch);

  KernelSupply& supply_;
  std::function<void(Level, const std::string&)> log_;
  std::atomic<uint64_t> compiles_ = 0;
  std::atomic<uint64_t> disk_hits_ = 0;
  std::atomic<bool> stopped_ = false;
  Lulls lulls_;

  std::mutex mutex_;
  std::condition_variable fetched_;
  std::atomic<int> waiting_ = 0;  // threads that wait for a kernel
  std::map<Key, Kernel> kernels_;
  std::map<Device*, std::vector<KernelSpec>> open_;
  std::map<Key, std::shared_ptr<Fetch>> fetches_;
  Background background_;  // last, so that its threads end first
};

}  // namespace gemmjit
