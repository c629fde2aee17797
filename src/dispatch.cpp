#include "src/dispatch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "jit/problem_text.hpp"
#include "src/stand_in.hpp"

namespace gemmjit {
namespace {

// Adds its lifetime to a total.
class Stopwatch {
 public:
  explicit Stopwatch(std::atomic<uint64_t>& total_ns) : total_ns_(total_ns) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ns_ += (std::chrono::steady_clock::now() - start_) / std::chrono::nanoseconds(1); }

 private:
  std::atomic<uint64_t>& total_ns_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return exception.what();
  }
}

}  // namespace

Dispatch::Dispatch(const Options& options, KernelSupply& supply, LoadedKernels& kernels)
    : options_(options), supply_(supply), kernels_(kernels) {
  if (!options.log_file.empty()) log_.emplace(options.log_file, options.supply.warn);
}

Prepared Dispatch::prepare(Device& device, const Problem& problem, bool may_wait) {
  if (is_empty(problem)) return {.device = &device};
  const Lulls::FirstCall under_way(kernels_.lulls());
  record(problem);
  const KernelSpec spec{problem, device.target(), supply_.plan(problem, device.target())};
  if (auto loaded = loaded_form(device, spec)) return std::move(*loaded);
  if (options_.mode == Mode::cache_only) return serve_from_cache(device, spec);
  return may_wait ? wait_for(device, spec) : serve_meanwhile(device, spec);
}

Prepared Dispatch::prepare_if_ready(Device& device, const Problem& problem) {
  if (options_.mode == Mode::wait) return prepare(device, problem, true);
  const Lulls::FirstCall under_way(kernels_.lulls());
  const KernelSpec spec{problem, device.target(), supply_.plan(problem, device.target())};
  if (auto loaded = loaded_form(device, spec)) return std::move(*loaded);
  // Without the lock, a look on disk could join a compile that another thread has just started.
  const std::lock_guard lock(starting_);
  std::shared_ptr<Fetch> fetch = pending_form(device, spec);
  if (!fetch) {
    if (auto stored = stored_form(device, spec)) return std::move(*stored);
    if (options_.mode == Mode::cache_only) return open_twin(device, spec, Form::open).value_or(Prepared{&device});
    fetch = start_any_form(device, spec);
  }
  if (fetch->done && fetch->error) std::rethrow_exception(fetch->error);
  return {.device = &device, .superseded = {fetch, &fetch->done}};
}

void Dispatch::record(const Problem& problem) {
  if (log_) log_->record(to_string(problem));
}

Prepared Dispatch::prepare(Device& device, const KernelSpec& spec) {
  // A fetch that another thread began may settle for another form, so one round may not be enough.
  for (;;) {
    if (auto loaded = kernels_.bind(device, spec)) return std::move(*loaded);
    const Stopwatch waiting(wait_ns_);
    const bool may_compile = options_.mode != Mode::cache_only;
    if (!kernels_.fetch({.device = &device, .spec = spec, .may_compile = may_compile})) throw not_cached(spec);
  }
}

void Dispatch::start(Device& device, const KernelSpec& spec) {
  kernels_.fetch_in_background({.device = &device,
                                .spec = spec,
                                .may_compile = options_.mode != Mode::cache_only,
                                .patient = options_.mode == Mode::background});
}

Prepared Dispatch::wait_for(Device& device, KernelSpec spec) {
  const Stopwatch waiting(wait_ns_);
  for (;;) {
    if (const auto pending = pending_form(device, spec)) {
      kernels_.wait(*pending);
    } else if (auto loaded = loaded_form(device, spec)) {
      return std::move(*loaded);
    } else if (auto stored = stored_form(device, spec)) {
      return std::move(*stored);
    } else {
      spec.form = history_.form_for(spec.problem);
      // A kernel that is open in n shows that this weight's shapes kept changing, if only in an earlier process.
      if (auto twin = open_twin(device, spec, std::max(spec.form, Form::open_n))) return std::move(*twin);
      kernels_.fetch({.device = &device, .spec = spec, .any_form = true});
    }
  }
}

Prepared Dispatch::serve_meanwhile(Device& device, const KernelSpec& spec) {
  std::optional<Prepared> stand_in = loaded_stand_in(device, spec);
  if (!stand_in) stand_in = awaited_stand_in(device, spec);
  if (!stand_in) return wait_for(device, spec);
  if (auto loaded = loaded_form(device, spec)) return std::move(*loaded);

  const std::shared_ptr<Fetch> fetch = start_any_form(device, spec);
  if (fetch->done && fetch->error) {
    warn_once(fmt::format("a slower kernel serves {}: {}", to_string(spec.problem), message_of(fetch->error)));
  } else {
    stand_in->superseded = {fetch, &fetch->done};
  }
  return std::move(*stand_in);
}

Prepared Dispatch::serve_from_cache(Device& device, const KernelSpec& spec) {
  const Stopwatch waiting(wait_ns_);
  if (auto stored = stored_form(device, spec)) return std::move(*stored);
  if (auto twin = open_twin(device, spec, Form::open)) return std::move(*twin);
  std::optional<Prepared> stand_in = loaded_or_stored_stand_in(device, spec);
  if (!stand_in) throw not_cached(spec);
  warn_once(
      fmt::format("a slower kernel serves a problem whose own is not cached. To add it: gemmjit warm --target {} "
                  "-e '{}'",
                  to_string(spec.target), to_string(spec.problem)));
  return std::move(*stand_in);
}

std::optional<Prepared> Dispatch::loaded_form(Device& device, KernelSpec spec) {
  for (const Form form : forms) {
    spec.form = form;
    if (auto loaded = kernels_.bind(device, spec)) return loaded;
  }
  return std::nullopt;
}

std::optional<Prepared> Dispatch::stored_form(Device& device, const KernelSpec& spec) {
  kernels_.fetch({.device = &device, .spec = spec, .any_form = true, .may_compile = false});
  return loaded_form(device, spec);
}

// A loaded one if there is any, else a stored one.
std::optional<Prepared> Dispatch::open_twin(Device& device, const KernelSpec& spec, Form widest) {
  if (supply_.tuned(spec.problem, spec.target)) return std::nullopt;
  const std::vector<KernelSpec> loaded = twins(spec, kernels_.open_kernels(device), widest);
  if (!loaded.empty()) return kernels_.bind(device, loaded.front());
  return first_stored(device, twins(spec, supply_.stored_open_kernels(spec.problem, spec.target), widest));
}

std::optional<Prepared> Dispatch::loaded_stand_in(Device& device, const KernelSpec& spec) {
  const std::vector<KernelSpec> able = stand_ins(spec, kernels_.open_kernels(device));
  return able.empty() ? std::nullopt : kernels_.bind(device, able.front());
}

std::optional<Prepared> Dispatch::loaded_or_stored_stand_in(Device& device, const KernelSpec& spec) {
  if (auto loaded = loaded_stand_in(device, spec)) return loaded;
  return first_stored(device, stand_ins(spec, supply_.stored_open_kernels(spec.problem, spec.target)));
}

// For a call that has to wait. It gets its own kernel if that is stored. It also gets the general kernel, which spares
// later calls of its kind the wait.
std::optional<Prepared> Dispatch::awaited_stand_in(Device& device, const KernelSpec& spec) {
  const Stopwatch waiting(wait_ns_);
  const std::optional<KernelSpec> general = general_kernel(spec);
  if (general && !kernels_.pending(device, *general)) first_stored(device, {*general});

  // What is warmed, or being warmed, compiles nothing, not even that.
  const std::shared_ptr<Fetch> pending = pending_form(device, spec);
  const bool is_coming = pending && pending->request.may_compile;
  if (auto stored = stored_form(device, spec)) return stored;
  std::optional<Prepared> stand_in = loaded_or_stored_stand_in(device, spec);
  if (!general || is_coming) return stand_in;

  if (stand_in) {
    kernels_.fetch_in_background({.device = &device, .spec = *general, .patient = true});
    return stand_in;
  }
  start_any_form(device, spec);
  try {
    kernels_.fetch({.device = &device, .spec = *general});
  } catch (const Error& error) {
    if (error.cause() != Cause::compiler) throw;  // the call's own kernel may still compile
  }
  return loaded_stand_in(device, spec);
}

std::optional<Prepared> Dispatch::first_stored(Device& device, const std::vector<KernelSpec>& specs) {
  for (const KernelSpec& spec : specs) {
    if (kernels_.fetch({.device = &device, .spec = spec, .may_compile = false})) return kernels_.bind(device, spec);
  }
  return std::nullopt;
}

std::shared_ptr<Fetch> Dispatch::pending_form(Device& device, KernelSpec spec) {
  for (const Form form : forms) {
    spec.form = form;
    if (auto pending = kernels_.pending(device, spec)) return pending;
  }
  return nullptr;
}

std::shared_ptr<Fetch> Dispatch::start_any_form(Device& device, KernelSpec spec) {
  if (auto pending = pending_form(device, spec)) return pending;
  spec.form = history_.form_for(spec.problem);
  return kernels_.fetch_in_background({.device = &device, .spec = spec, .any_form = true, .patient = true});
}

Error Dispatch::not_cached(const KernelSpec& spec) const {
  return {
      Cause::not_cached,
      fmt::format("no cached kernel serves this problem, and the mode is cache_only. {} To add it: gemmjit warm "
                  "--target {} -e '{}'",
                  supply_.describe_miss(spec.problem, spec.target), to_string(spec.target), to_string(spec.problem))};
}

void Dispatch::warn_once(const std::string& message) {
  if (!warned_.exchange(true)) options_.log(Level::warning, message);
}

}  // namespace gemmjit
