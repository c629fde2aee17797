#include "src/kernel_supply.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "cache/tiers.hpp"
#include "jit/compile/elf.hpp"
#include "jit/compile/per_process.hpp"
#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "jit/words.hpp"
#include "src/kernel_supply_records.hpp"
#include "src/options.hpp"

namespace gemmjit {
namespace {

using Copies = std::vector<cache::Kernel>;
using TunedPlans = std::unordered_map<std::string, std::vector<cache::TunedPlan>>;  // by problem, best first

cache::TierOptions tier_options(const SupplyOptions& options) {
  const std::string path = options.cache.empty() ? cache::default_path() : options.cache;
  return {.path = path == "off" ? "" : path, .shipped = options.system_caches, .warn = options.warn};
}

// A compiler of our own is a stand-in whose code runs on no GPU. What it makes goes to a file beside the user's.
std::unique_ptr<cache::Tiers> stand_in_tiers(const SupplyOptions& options) {
  if (!std::filesystem::path(options.compiler.library).filename().string().starts_with("libgemmjit")) return nullptr;
  const std::string path = tier_options(options).path;
  return std::make_unique<cache::Tiers>(
      cache::TierOptions{.path = path.empty() ? "" : path + ".simulator", .warn = options.warn});
}

bool has_copy_from(const Copies& copies, const std::string& compiler) {
  return std::ranges::any_of(copies, [&](const cache::Kernel& copy) { return copy.info.compiler_id == compiler; });
}

}  // namespace

SupplyOptions SupplyOptions::from_environment() {
  SupplyOptions options{.cache = environment_variable("GEMMJIT_CACHE"),
                        .compiler = {.library = environment_variable("GEMMJIT_COMPILER")}};
  const std::string shipped = environment_variable("GEMMJIT_SYSTEM_CACHE");
  for (std::string_view rest = shipped; !rest.empty();) {
    if (const std::string_view path = take_until(rest, ":"); !path.empty()) options.system_caches.emplace_back(path);
  }
  if (const std::string size = environment_variable("GEMMJIT_CACHE_SIZE"); !size.empty()) {
    options.cache_bytes = cache::parse_bytes(size).value_or(0);
    if (options.cache_bytes == 0) {
      throw Error(Cause::invalid_argument,
                  fmt::format("GEMMJIT_CACHE_SIZE is {}, not a size such as 500M or 2G", quote(size)));
    }
  }
  return options;
}

struct KernelSupply::State {
  struct Memory {
    std::mutex mutex;
    std::map<std::string, TunedPlans> tuned;  // by target
    std::set<std::string> used;               // the keys found since the last flush
  };

  explicit State(const SupplyOptions& options)
      : compiler(options.compiler),
        user(tier_options(options)),
        stand_in(stand_in_tiers(options)),
        tiers(stand_in ? *stand_in : user),
        cap(options.cache_bytes > 0 ? options.cache_bytes : cache::default_cap),
        off(options.cache == "off") {}

  Copies copies_of(const std::string& key) {
    Copies copies;
    tiers.read([&](cache::Store& store) { std::ranges::move(store.find(key), std::back_inserter(copies)); });
    return copies;
  }

  // Empty if there is no compiler.
  std::string own_compiler(const Source& source) {
    try {
      return compiler_id(compiler.identify(source.vendor, source.arch));
    } catch (const Error&) {
      return "";
    }
  }

  bool load_any(Copies copies, const Source& source, const Loader& load) {
    // Learning which compiler we have takes a worker, so it is asked only when there is a choice.
    if (std::ranges::any_of(copies, [&](const auto& c) { return c.info.compiler_id != copies[0].info.compiler_id; })) {
      const std::string own = own_compiler(source);
      std::ranges::stable_sort(copies, {}, [&](const cache::Kernel& copy) { return copy.info.compiler_id != own; });
    }
    for (const cache::Kernel& copy : copies) {
      try {
        load(source.name, copy.code);
      } catch (const Error& error) {
        if (error.cause() == Cause::out_of_memory) throw;
        continue;
      }
      const std::lock_guard lock(memory.get().mutex);
      memory.get().used.insert(copy.info.key);
      return true;
    }
    return false;
  }

  std::unique_ptr<cache::FileLock> lock(const std::string& key) {
    return tiers.lock_compile(key, [this] { return compiler.cancelled(); });
  }

  [[nodiscard]] bool storable(const std::string& code) const { return stand_in || elf::vendor_of(code); }

  void put(cache::Store& store, const cache::Kernel& kernel) {
    for (const std::string& key : take_used()) store.mark_used(key);
    store.put(kernel);
    store.evict(cap);
  }

  std::vector<std::string> take_used() {
    const std::lock_guard lock(memory.get().mutex);
    const std::set<std::string> used = std::exchange(memory.get().used, {});
    return {used.begin(), used.end()};
  }

  TunedPlans read_tuned(const std::string& target) {
    TunedPlans plans;
    const auto add = [&](cache::Store& store) {
      for (const cache::TunedPlan& plan : store.tuned_plans(target)) plans[respelled(plan.problem)].push_back(plan);
    };
    user.read(add);
    if (stand_in) stand_in->read(add);
    const auto rank = [](const cache::TunedPlan& p) {
      return std::pair(p.release == cache::this_release(), p.created);
    };
    for (auto& [problem, list] : plans) std::ranges::sort(list, std::greater(), rank);
    return plans;
  }

  // Calls `use` on a target's tuned plans with the mutex held. It is not held while files are open, since a fork waits
  // for those.
  void with_tuned(const Target& target, const std::function<void(TunedPlans&)>& use) {
    Memory& own = memory.get();
    const std::string name = to_string(target);
    std::unique_lock lock(own.mutex);
    if (!own.tuned.contains(name)) {
      lock.unlock();
      TunedPlans plans = read_tuned(name);
      lock.lock();
      own.tuned.try_emplace(name, std::move(plans));
    }
    use(own.tuned.at(name));
  }

  Compiler compiler;
  cache::Tiers user;
  std::unique_ptr<cache::Tiers> stand_in;
  cache::Tiers& tiers;  // where kernels are
  int64_t cap;
  bool off;
  PerProcess<Memory> memory;
};

KernelSupply::KernelSupply(const SupplyOptions& options) : state_(std::make_unique<State>(options)) {}
KernelSupply::~KernelSupply() { flush(); }

Plan KernelSupply::plan(const Problem& problem, const Target& target) {
  const std::optional<Tuned> best = tuned(problem, target);
  return best ? best->plan : choose_plan(problem, target);
}

std::optional<Tuned> KernelSupply::tuned(const Problem& problem, const Target& target) {
  std::optional<Tuned> best;
  state_->with_tuned(target, [&](TunedPlans& plans) {
    const auto stored = plans.empty() ? plans.end() : plans.find(to_string(problem));
    if (stored == plans.end()) return;
    for (const cache::TunedPlan& record : stored->second) {
      if (!best) best = usable_plan(record, problem, target);
    }
  });
  return best;
}

void KernelSupply::store_tuned(const Problem& problem, const Target& target, const Tuned& tuned) {
  const cache::TunedPlan record = to_record(problem, target, tuned);
  state_->tiers.write([&](cache::Store& store) {
    store.put(record);
    store.merge(cache::Request{record.problem, record.target, std::string(name_of(Form::exact))});
  });
  state_->with_tuned(target, [&](TunedPlans& plans) { plans[record.problem] = {record}; });
}

bool KernelSupply::find(const KernelSpec& spec, const Loader& load) {
  const Source source = render(spec.problem, spec.target, spec.plan, spec.form);
  return state_->load_any(state_->copies_of(kernel_key(source, state_->compiler)), source, load);
}

std::optional<Form> KernelSupply::find_any_form(const Problem& problem, const Target& target, const Plan& plan,
                                                const Loader& load) {
  for (const Form form : forms) {
    if (find({problem, target, plan, form}, load)) return form;
  }
  return std::nullopt;
}

bool KernelSupply::obtain(const KernelSpec& spec, const Loader& load) {
  State& state = *state_;
  const Source source = render(spec.problem, spec.target, spec.plan, spec.form);
  const std::string key = kernel_key(source, state.compiler);
  // The lock is never held while loading, which waits for the GPU's queue.
  auto lock = state.lock(key);
  if (Copies copies = state.copies_of(key); !copies.empty()) {
    lock.reset();
    if (state.load_any(std::move(copies), source, load)) return false;
  }
  const Binary binary = state.compiler.compile(source);
  if (!state.off && state.storable(binary.code)) {
    const cache::Kernel kernel = to_record(spec, source, binary, state.compiler, tuned(spec.problem, spec.target));
    state.tiers.try_write([&](cache::Store& store) {
      store.merge(cache::Request{kernel.info.problem, kernel.info.target, kernel.info.form});
      state.put(store, kernel);
    });
  }
  lock.reset();
  load(source.name, binary.code);
  return true;
}

bool KernelSupply::holds(const KernelSpec& spec, From from) {
  const Source source = render(spec.problem, spec.target, spec.plan, spec.form);
  const Copies copies = state_->copies_of(kernel_key(source, state_->compiler));
  if (copies.empty() || from == From::any_compiler) return !copies.empty();
  const std::string own = state_->own_compiler(source);
  return own.empty() || has_copy_from(copies, own);
}

bool KernelSupply::build(const KernelSpec& spec) {
  State& state = *state_;
  const Source source = render(spec.problem, spec.target, spec.plan, spec.form);
  const auto lock = state.lock(kernel_key(source, state.compiler));
  if (holds(spec, From::this_compiler)) return false;
  const Binary binary = state.compiler.compile(source);
  if (!state.storable(binary.code)) throw Error(Cause::compiler, "the compiler's output is not code for a GPU");
  const cache::Kernel kernel = to_record(spec, source, binary, state.compiler, tuned(spec.problem, spec.target));
  state.tiers.write([&](cache::Store& store) { state.put(store, kernel); });
  return true;
}

std::vector<KernelSpec> KernelSupply::stored_open_kernels(const Problem& problem, const Target& target) {
  const cache::Filter filter{.targets = {target.arch},
                             .type = std::string(name_of(problem.a.type)),
                             .release = std::string(cache::this_release()),
                             .open_only = true};
  std::vector<KernelSpec> kernels;
  state_->tiers.read([&](cache::Store& store) {
    store.describe(store.select(filter), [&](cache::KernelId, const cache::KernelInfo& info) {
      if (auto spec = usable_spec(info, target)) kernels.push_back(*std::move(spec));
    });
  });
  return kernels;
}

void KernelSupply::record_request(const ProblemRange& range, const Target& target) {
  if (state_->off) return;
  state_->tiers.try_write([&](cache::Store& store) {
    store.merge(cache::Request{to_string(range), to_string(target)});
  });
}

std::string KernelSupply::describe_miss(const Problem& problem, const Target& target) {
  return what_caches_hold(state_->tiers, problem, target);
}

void KernelSupply::flush() { state_->tiers.mark_used(state_->take_used()); }
cache::Tiers& KernelSupply::tiers() { return state_->tiers; }
Compiler& KernelSupply::compiler() { return state_->compiler; }

}  // namespace gemmjit
