// The state behind a simulated HIP runtime or CUDA driver: GPUs, their memory, and streams of work yet to run.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "simulator/control.hpp"
#include "simulator/library/executor.hpp"

namespace gemmjit::simulator {

using Work = std::function<void()>;

struct Node {
  Work work;
  std::vector<Node*> dependencies;
  size_t depth = 0;  // the length of the longest path to it
  Function* kernel = nullptr;
  bool starts_early = false;
};

struct Graph {
  int device = 0;
  std::vector<std::shared_ptr<Node>> nodes;
  std::vector<std::shared_ptr<void>> kept;  // user objects, until its copies and launches have gone too

  Node* add(Work work, const std::vector<Node*>& dependencies);
  // Branches take turns, so that those which share memory corrupt it.
  [[nodiscard]] std::vector<Work> in_order() const;
};

// Both vendors number these alike.
enum CaptureMode : int { global_capture, thread_local_capture, relaxed_capture };
enum CaptureStatus : int { not_capturing, capturing, capture_spoilt };

struct Capture {
  uint64_t id = 0;
  int mode = global_capture;
  std::thread::id thread;
  bool invalidated = false;
  std::shared_ptr<Graph> graph;
};

struct Stream {
  uint64_t id = 0;
  int device = 0;
  bool blocking = true;  // keeps in order with the default stream
  std::deque<Work> queue;
  std::shared_ptr<Capture> capture;  // shared with the streams that were forked from it
  std::vector<Node*> tails;          // in that capture: what its next work will depend on

  [[nodiscard]] CaptureStatus status() const {
    return !capture ? not_capturing : capture->invalidated ? capture_spoilt : capturing;
  }
};

struct Event {
  std::optional<std::chrono::steady_clock::time_point> time;
  int pending = 0;                 // records that are still queued
  std::weak_ptr<Capture> capture;  // if it was last recorded in one
  std::vector<Node*> tails;
};

// Owns the objects behind one kind of handle, so that a stale handle is an error instead of a crash.
template <typename T>
class Handles {
 public:
  template <typename Handle>
  void add(Handle* handle, std::shared_ptr<T> object) {
    *handle = reinterpret_cast<Handle>(object.get());
    objects_[*handle] = std::move(object);
  }
  [[nodiscard]] bool contains(const void* handle) const { return objects_.contains(handle); }
  const std::shared_ptr<T>& at(const void* handle) const {
    require(objects_.contains(handle), invalid_handle, "the handle names nothing");
    return objects_.at(handle);
  }
  void remove(const void* handle) { objects_.erase(at(handle).get()); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::map<const void*, std::shared_ptr<T>> objects_;
};

// What a runtime keeps for each thread.
struct Caller {
  int device = 0;
  int capture_mode = global_capture;
  int last_error = success;
  Failure last_failure{success, ""};
  std::vector<Region> sample;
  std::map<int, void*> own_streams;  // the per-thread stream, by device
  std::vector<void*> contexts;       // CUDA's stack of them
};
Caller& caller();

struct Machine {
  std::mutex mutex;
  std::vector<Gpu> gpus;
  int runtime_version = 60200000;
  Memory memory;
  Counters counters;
  bool counts_bank_conflicts = false;
  Handles<Stream> streams;
  Handles<Module> modules;
  Handles<Graph> graphs;
  Handles<Event> events;

  const Gpu& gpu(int device) const;

  // Memory. `on_device` says of each side whether it has to be device memory; else it may be the host's.
  void* allocate(size_t bytes);
  void free(void* data);
  const Allocation& allocation_at(const void* pointer) const;
  void copy(void* to, bool to_on_device, const void* from, bool from_on_device, size_t bytes, void* handle);
  void fill(void* to, int byte, size_t bytes, void* handle);

  // Kernels.
  std::shared_ptr<Module> load(const void* image);
  template <typename VendorsExecutor>
  void launch(Dispatch dispatch, void* handle) {
    submit_launch(std::move(dispatch), handle,
                  [this](const Dispatch& own) { VendorsExecutor(own, memory, counters).run(); });
  }

  // Streams, events and graphs, in streams.cpp. A null handle is the default stream, and 2 is the thread's own.
  std::shared_ptr<Stream> make_stream(bool blocking);
  Stream& stream(void* handle);
  void synchronize(void* handle);
  void synchronize_device();
  void record(const void* event, void* handle);
  void wait_for_event(void* handle, const void* event);
  bool has_reached(const void* event);
  float elapsed_ms(const void* start, const void* stop) const;
  void begin_capture(void* handle, int mode);
  std::shared_ptr<Graph> end_capture(void* handle);
  Node* add_child(const void* graph, const void* child, const void* dependencies, size_t count) const;
  void replay(const void* graph, void* handle);

  // Adds work to the stream, or to the graph that it is capturing.
  void submit(void* handle, Work work);
  // Runs all queued work, one item from each stream in turn, so that streams which share memory corrupt it.
  void drain();
  // For a call that may not be made during capture: fails, and spoils the capture, if one forbids it.
  void refuse_during_capture(const char* message);

 private:
  void submit_launch(Dispatch dispatch, void* handle, const std::function<void(const Dispatch&)>& run);
  void run_queues();

  std::map<int, void*> default_streams_;
  uint64_t last_id_ = 0;
  std::optional<Failure> unreported_;
};
Machine& machine();

// The GPU that a library simulates unless it is told of others.
Gpu default_gpu();

// Runs the body of a vendor's function under the machine's lock, and turns what it throws into a code.
int call(const std::function<void(Machine&)>& body);

// A kernel's parameters in one block, from an array of pointers or from a list of extras that `end` closes.
std::vector<char> pack_arguments(const Entry& entry, void** parameters, void** extra, const void* end);
Function& function_of(void* handle);

// What a query of a stream's capture gives. Any pointer but the first may be null.
void describe_capture(const Stream& stream, void* status, void* id, void* graph, void* tails, size_t* count);
// As many as there is room for, or only their count if `nodes` is null.
void list_dependencies(const void* node, void* nodes, size_t* count);

}  // namespace gemmjit::simulator
