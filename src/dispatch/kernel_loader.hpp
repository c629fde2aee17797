// Gets kernels onto devices, from the cache or the compiler. Each is fetched once, however many threads ask.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>

#include "src/dispatch/policy.hpp"
#include "src/dispatch/prepared.hpp"

namespace gemmjit {

struct Fetch {
  Device* device = nullptr;
  KernelSpec spec;
  bool may_compile = true;
  Copies copies;             // if they have been read already
  bool any_form = false;     // a stored kernel of the same plan in another form will do, or a close equivalent
  bool is_deferred = false;  // the load waits for a quiet moment, unless a thread waits for a kernel
};

struct FetchJob {
  Fetch fetch;
  std::atomic<bool> begun = false;
  bool missed = false;  // nothing was loaded
  std::exception_ptr error;
  std::atomic<bool> done = false;  // the two above are valid from then on
};

// Adds one to a count while it lives.
class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::atomic<int>& count_;
};

// The lock is never held while a kernel is looked up on disk, compiled or loaded.
class KernelLoader {
 public:
  KernelLoader(KernelSupply& supply, const Options& options) : supply_(supply), options_(options) {}

  Decision decide(Device& device, const FirstCall& call);

  // The spec's problem bound to its kernel, if that is loaded.
  std::optional<Prepared> bind(Device& device, const KernelSpec& spec);

  // Fetches on this thread, or waits for the thread that is at it. Returns false on a miss, and throws on failure.
  bool get(const Fetch& fetch);

  // Fetches in the background. The job may be an earlier one that is pending, or that has failed if not `retry`.
  std::shared_ptr<FetchJob> start(const Fetch& fetch, bool retry);

  // Waits for the jobs that are pending now. Throws the error of one that failed in the background, once.
  void wait_for_all();

  // Lets the background's compiles reach the cache, for a limited time, and cancels the rest. It loads nothing more.
  void finish();

  std::atomic<int> first_calls = 0;  // under way, which is no pause however long it takes
  std::atomic<uint64_t> compiles = 0;
  std::atomic<uint64_t> disk_hits = 0;  // kernels that came from a cache file
  std::atomic<uint64_t> wait_ns = 0;    // that callers spent waiting for kernels

 private:
  struct Loaded {
    Module module = nullptr;
    std::map<std::string_view, Function> functions;  // by suffix
  };
  struct OnDevice {
    Inventory inventory;
    std::map<std::string, Loaded> loaded;                   // by name
    std::map<std::string, std::shared_ptr<FetchJob>> jobs;  // those that are pending or have failed
    std::mutex turn;  // deferred loads go one at a time, or each would take the call that another holds up for a pause
    uint64_t calls_at_last_load = 0;
  };

  std::shared_ptr<FetchJob> enlist(const Fetch& fetch, bool retry, bool& is_new);
  void work();
  void complete(FetchJob& job, bool in_background);
  Stored look_up_any(KernelSpec& spec);
  bool run(const Fetch& fetch, bool in_background);
  std::unique_lock<std::mutex> wait_for_quiet(Device& device);

  KernelSupply& supply_;
  const Options& options_;
  std::atomic<int> waiting_ = 0;  // threads that wait for a kernel
  std::atomic<bool> finishing_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  std::map<Device*, OnDevice> devices_;
  std::deque<std::shared_ptr<FetchJob>> queue_;
  int threads_ = 0;  // they exist only while there is work
  std::exception_ptr unreported_;
};

}  // namespace gemmjit
