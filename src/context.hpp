// Holds the GPU's runtime, the supply and the dispatcher, and sees them through fork and exit. The C API and the tools
// both run their problems through this.
#pragma once

#include "src/dispatch/dispatcher.hpp"

namespace gemmjit {

// Any thread may call anything, and gets kernels for its current device. Making a context starts nothing and opens
// nothing. Once it has used the GPU, a forked child can only destroy it: no runtime survives a fork.
class Context {
 public:
  explicit Context(Options options) : state_(std::make_unique<State>(std::move(options))) {}
  ~Context();

  Runtime& runtime();
  Device& device() { return runtime().current(); }
  Device* device_if_started();  // null until something has needed the GPU
  KernelSupply& supply() { return state_->supply; }
  Dispatcher& dispatcher();
  [[nodiscard]] const Options& options() const { return state_->options; }

  // These wait for the kernel: the tuned plan's or else the planner's, or exactly the one that is named.
  Prepared prepare(const Problem& problem) { return dispatcher().prepare(device(), problem, {.is_kept = true}); }
  Prepared prepare(const KernelSpec& spec) { return dispatcher().prepare(device(), spec); }

  // Compiles and loads a tool's own kernels, through the same workers. Of `source`, fill in name, text and options.
  Module build(Source source);

  [[nodiscard]] const KernelLoader& loader() const { return state_->dispatcher.loader(); }

  // Whether this is a forked child's copy of a context that had used the GPU.
  [[nodiscard]] bool is_inherited() const;

 private:
  struct State {
    explicit State(Options given);

    std::atomic<bool> is_exiting = false;
    Options options;
    std::atomic<int> started_in = 0;  // a process's generation
    std::mutex start_mutex;
    std::unique_ptr<Runtime> runtime;
    std::atomic<Runtime*> running = nullptr;
    KernelSupply supply;
    Dispatcher dispatcher;
  };
  struct Started;

  void refuse_if_inherited() const;

  std::unique_ptr<State> state_;
};

}  // namespace gemmjit
