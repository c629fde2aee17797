// Joins planner, compiler and cache: where dispatch and `warm` get plans and code objects. It needs no GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/compile/compiler.hpp"
#include "jit/problem_range.hpp"
#include "jit/render.hpp"

namespace gemmjit {

namespace cache {
class Tiers;
}

struct SupplyOptions {
  std::string cache;  // the writable file; empty: the default, under the XDG cache folder; `off`: none
  std::vector<std::string> system_caches;  // read-only ones
  int64_t cache_bytes = 0;                 // the writable file's cap; 0: the default
  CompilerOptions compiler;
  std::function<void(const std::string&)> warn;  // called from any thread; a failing cache calls it once

  // From GEMMJIT_CACHE, GEMMJIT_SYSTEM_CACHE, GEMMJIT_CACHE_SIZE and GEMMJIT_COMPILER. Throws an Error on a bad value.
  static SupplyOptions from_environment();
};

// One kernel: a plan that its canonical problem does not refuse, in one form.
struct KernelSpec {
  Problem problem;
  Target target;
  Plan plan;
  Form form = Form::exact;
};

struct Tuned {
  Plan plan;
  double us = 0;
  double planner_us = 0;  // 0 if it was not timed
  double vendor_us = 0;
};

// Is given an entry point's name and a verified code object. It throws an Error if the device refuses the code.
using Loader = std::function<void(const std::string& name, const std::string& code)>;

// Making one touches no file. Any number of threads may call it at once, and a forked child may go on using it.
// A cache failure never throws from here: it warns, and the caller keeps what it has loaded in memory.
class KernelSupply {
 public:
  explicit KernelSupply(const SupplyOptions& options);
  ~KernelSupply();  // calls flush()
  KernelSupply(const KernelSupply&) = delete;
  KernelSupply& operator=(const KernelSupply&) = delete;

  // The tuned plan if there is one, else the planner's. A target's tuned plans are read once, at its first call.
  Plan plan(const Problem& problem, const Target& target);
  std::optional<Tuned> tuned(const Problem& problem, const Target& target);

  // Stores a winner of `tune`. Unlike the rest, it throws if the cache cannot be written.
  void store_tuned(const Problem& problem, const Target& target, const Tuned& tuned);

  // Offers `load` each stored copy of this very kernel until it takes one. Never compiles, and never writes.
  bool find(const KernelSpec& spec, const Loader& load);

  // The same for the plan's three forms in turn; returns the one that was taken.
  std::optional<Form> find_any_form(const Problem& problem, const Target& target, const Plan& plan, const Loader& load);

  // Takes the machine's lock for this kernel, looks once more, and else compiles and stores it. `load` has taken the
  // code when this returns; the result says whether it was compiled here. Throws the compiler's or the loader's Error.
  bool obtain(const KernelSpec& spec, const Loader& load);

  // For `background` and `cache_only`: this release's stored kernels that are open in some size and have this
  // architecture and type of A, each with the problem that it was compiled for.
  std::vector<KernelSpec> stored_open_kernels(const Problem& problem, const Target& target);

  // Notes in the cache that a range was asked for, so that it can be warmed again after an upgrade.
  void record_request(const ProblemRange& range, const Target& target);

  // A sentence for an error on a miss: which caches were read, and what they hold instead.
  std::string describe_miss(const Problem& problem, const Target& target);

  // Records which kernels were used, for eviction. Waits for no lock. Call it when a context ends or the process exits.
  void flush();

  // For `warm`. Whether a cache holds this very kernel: from any compiler, or from the one that would compile it now.
  enum class From { any_compiler, this_compiler };
  bool holds(const KernelSpec& spec, From from);

  // For `warm`. As `obtain`, but it wants a copy from this compiler, and throws unless the kernel ends up on disk.
  bool build(const KernelSpec& spec);

  cache::Tiers& tiers();
  Compiler& compiler();  // its cancel() also ends waits for compile locks

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gemmjit
