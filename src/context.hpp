// Finds, compiles and loads the kernel for a problem. The C API and the tools both run their problems through this.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jit/problem_range.hpp"
#include "src/options.hpp"
#include "src/prepared.hpp"

namespace gemmjit {

struct KernelCounters {
  uint64_t compiles = 0;
  uint64_t disk_hits = 0;  // kernels that came from a cache file
  uint64_t wait_ns = 0;    // that callers spent waiting for kernels
};

// Problems are canonical. Any thread may call anything, and gets kernels for its current device. Making a context
// starts nothing and opens nothing. Once it has used the GPU, a forked child can only destroy it: no runtime survives a
// fork.
class Context {
 public:
  explicit Context(Options options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Runtime& runtime();
  Device& device() { return runtime().current(); }
  Device* device_if_started();  // null until something has needed the GPU
  KernelSupply& supply();

  // The tuned plan or else the planner's, in whichever form is at hand or the history of shapes calls for.
  Prepared prepare(const Problem& problem);

  // The same, but in `background` a stand-in may serve, unless the stream is being captured.
  Prepared prepare_call(const Problem& problem, Stream stream);

  // For a caller that has another way to compute: only `wait` waits for a compile, and no stand-in serves. The result
  // has no functions if the kernel is not ready, and is then `superseded` by a compile if one has started.
  Prepared prepare_if_ready(const Problem& problem);

  // Puts a problem in the log, as preparing it does.
  void record(const Problem& problem);

  // Exactly this kernel, whose target must be the device's. Throws an Error that gives the reason if the plan is
  // refused.
  Prepared prepare(const KernelSpec& spec);

  // Makes these kernels ready, in parallel. Returns for each why it failed, or an empty string. `progress` gets the
  // count done so far, on the calling thread.
  std::vector<std::string> precompile(std::span<const KernelSpec> specs,
                                      const std::function<void(size_t)>& progress = {});

  // Makes ready the few kernels that cover a range. In `background` it only starts on them.
  void warm(const ProblemRange& range);

  // Compiles and loads a tool's own kernels, through the same workers. Of `source`, fill in name, text and options.
  Module build(Source source);

  // Returns when the compiles that are pending have ended. Throws the error of one that failed in the background.
  void wait();

  [[nodiscard]] KernelCounters counters() const;

  // Whether this is a forked child's copy of a context that had used the GPU.
  [[nodiscard]] bool is_inherited() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gemmjit
