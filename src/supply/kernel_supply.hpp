// Joins planner, compiler and cache: where dispatch and `warm` get plans and code objects. It needs no GPU.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "cache/tiers.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/compile/per_process.hpp"
#include "jit/problem_range.hpp"
#include "src/supply/kernel_spec.hpp"

namespace gemmjit {

struct SupplyOptions {
  std::string cache;  // the writable file; empty: the default, under the XDG cache folder; `off`: none
  std::vector<std::string> system_caches;  // read-only ones
  int64_t cache_bytes = 0;                 // the writable file's cap; 0: the default
  CompilerOptions compiler;
  std::function<void(const std::string&)> warn;  // called from any thread; a failing cache calls it once

  // From GEMMJIT_CACHE, GEMMJIT_SYSTEM_CACHE, GEMMJIT_CACHE_SIZE and GEMMJIT_COMPILER. Throws an Error on a bad value.
  static SupplyOptions from_environment();
};

struct Tuned {
  Plan plan;
  double us = 0;
  double planner_us = 0;  // 0 if it was not timed
  double vendor_us = 0;
};

// One kernel's code, from each compiler that has made it.
using Copies = std::vector<cache::Kernel>;

// What the caches hold for a problem.
struct Stored {
  std::optional<Form> form;  // the first in which they hold its plan
  Copies copies;             // of that kernel
  // This release's open kernels for its architecture and type of A, each with the problem that it was compiled for.
  std::vector<KernelSpec> open;
};

// When to list the open kernels, which takes time if there are many.
enum class ListOpen { never, on_a_miss, always };

// Is given an entry point's name and a verified code object. It throws an Error if the device refuses the code.
using Loader = std::function<void(const std::string& name, const std::string& code)>;

// Making one touches no file. Any number of threads may call it at once, and a forked child may go on using it.
// A cache failure never throws from here: it warns, and the caller keeps what it has loaded in memory.
class KernelSupply {
 public:
  explicit KernelSupply(const SupplyOptions& options);
  ~KernelSupply() { flush(); }

  // The tuned plan if there is one, else the planner's. A target's tuned plans are read once, with the first thing that
  // is read for it. Until then `known_tuned`, which opens no file, finds none.
  Plan plan(const Problem& problem, const Target& target);
  std::optional<Tuned> tuned(const Problem& problem, const Target& target);
  std::optional<Tuned> known_tuned(const Problem& problem, const Target& target);

  // Stores a winner of `tune`. Unlike the rest, it throws if the cache cannot be written.
  void store_tuned(const Problem& problem, const Target& target, const Tuned& tuned);

  // Opens each cache once. The spec's form does not matter.
  Stored look_up(const KernelSpec& spec, ListOpen listing);

  // These offer the loader each copy until it takes one. They never compile, and never write.
  bool load(const KernelSpec& spec, Copies copies, const Loader& loader);
  bool find(const KernelSpec& spec, const Loader& loader) { return load(spec, copies_of(spec), loader); }

  // Takes the machine's lock for this kernel, looks for it, and else compiles and stores it. The loader has taken the
  // code when this returns; the result says whether it was compiled here. Throws the compiler's or the loader's Error.
  bool obtain(const KernelSpec& spec, const Loader& loader);

  // For `warm`. Whether a cache holds this very kernel: from any compiler, or from the one that would compile it now.
  enum class From { any_compiler, this_compiler };
  bool holds(const KernelSpec& spec, From from);

  // For `warm`. As `obtain`, but it wants a copy from this compiler, and throws unless the kernel ends up on disk.
  bool build(const KernelSpec& spec);

  // Notes in the cache that a range was asked for, so that it can be warmed again after an upgrade.
  void record_request(const ProblemRange& range, const Target& target);

  // A sentence for an error on a miss: which caches were read, and what they hold instead.
  std::string describe_miss(const Problem& problem, const Target& target);

  // Records which kernels were used, for eviction. Waits for no lock. Call it when a context ends or the process exits.
  void flush() { tiers().mark_used(take_used()); }

  [[nodiscard]] bool stores() const { return !user_.options().path.empty(); }
  cache::Tiers& tiers() { return simulated_ ? *simulated_ : user_; }
  Compiler& compiler() { return compiler_; }  // its cancel() also ends waits for compile locks

 private:
  using TunedPlans = std::multimap<std::string, cache::TunedPlan>;  // by problem, best first
  struct Memory {
    std::mutex mutex;                         // never held while a file is open, since a fork waits for those
    std::map<std::string, TunedPlans> tuned;  // by target
    std::set<std::string> used;               // the keys found since the last flush
  };

  bool knows_tuned(const Target& target);
  void read(const Target& target, const std::function<void(cache::Store&)>& visit);
  Copies copies_of(const KernelSpec& spec);
  std::string own_compiler(const Target& target);
  std::unique_ptr<cache::FileLock> lock_compile(const KernelSpec& spec);
  void put(cache::Store& store, const cache::Kernel& kernel);
  std::vector<std::string> take_used();

  Compiler compiler_;
  cache::Tiers user_;
  std::optional<cache::Tiers> simulated_;
  int64_t cap_;
  bool is_off_;
  PerProcess<Memory> memory_;
};

}  // namespace gemmjit
