#include "src/dispatch/dispatcher.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "jit/printable.hpp"
#include "jit/problem_text.hpp"
#include "src/supply/cover.hpp"
#include "src/supply/substitutes.hpp"

namespace gemmjit {
namespace {

using enum Decision::Action;

// Adds its lifetime to a total.
struct Stopwatch {
  std::atomic<uint64_t>& total_ns;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  ~Stopwatch() { total_ns += (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(1); }
};

std::string how_to_warm(const KernelSpec& spec) {
  return fmt::format("To add it: gemmjit warm --target {} -e {}", to_string(spec.target),
                     shell_word(to_string(spec.problem)));
}

std::string message_of(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const std::exception& exception) {
  return exception.what();
}

}  // namespace

Dispatcher::Dispatcher(const Options& options, KernelSupply& supply)
    : options_(options), supply_(supply), loader_(supply, options) {
  if (!options.log_file.empty()) log_.emplace(options.log_file, options.supply.warn);
}

Prepared Dispatcher::prepare(Device& device, const Problem& problem, Demands demands) {
  if (is_empty(problem)) return {.device = &device};
  const Counted under_way(loader_.first_calls);
  record(problem);
  const KernelSpec unplanned{problem, device.target()};
  FirstCall call{options_.mode, demands, unplanned};
  KernelSpec& own = call.own;
  if (call.demands.without_scratch) {
    const std::optional<Plan> plan = plan_without_scratch(own.problem, own.target);
    if (!plan) throw Error(Cause::out_of_memory, "every plan needs scratch memory");
    own.plan = *plan;
  } else if (!take_tuned_plan(call)) {
    own.plan = choose_plan(own.problem, own.target);
  }
  for (;;) {
    const Decision decision = loader_.decide(device, call);
    std::shared_ptr<FetchJob> job;
    if (decision.background) {
      const Fetch fetch{.device = &device, .spec = *decision.background, .any_form = !call.stored, .is_deferred = true};
      job = loader_.start(fetch, false);
    }
    if (decision.action < read_cache) return conclude(device, call, decision, job);
    take_step(device, call, decision);
  }
}

// Says whether the plan has changed.
bool Dispatcher::take_tuned_plan(FirstCall& call) {
  if (call.is_tuned || call.demands.without_scratch) return false;
  const std::optional<Tuned> tuned = supply_.known_tuned(call.own.problem, call.own.target);
  call.is_tuned = tuned.has_value();
  return tuned && std::exchange(call.own.plan, tuned->plan) != tuned->plan;
}

void Dispatcher::take_step(Device& device, FirstCall& call, const Decision& decision) {
  const Stopwatch waiting{loader_.wait_ns};
  const KernelSpec& kernel = decision.kernel;
  if (decision.action == read_cache || !call.stored) {
    call.stored = supply_.look_up(call.own, decision.listing);
    if (take_tuned_plan(call)) call.stored.reset();  // the tuned plans came with this read
    return;
  }
  Stored& stored = *call.stored;
  const bool is_own = kernel.name() == call.own.in(kernel.form).name();
  if (decision.action == compile) {
    try {
      loader_.get({.device = &device, .spec = kernel});
    } catch (const Error& error) {
      if (is_own || error.cause() != Cause::compiler) throw;  // the call's own kernel may still compile
    }
  } else if (is_own && stored.form == kernel.form) {
    if (loader_.get({&device, kernel, false, std::move(stored.copies)})) return;
    stored = {.open = supply_.look_up(call.own, ListOpen::always).open};
  } else if (!loader_.get({&device, kernel, false})) {
    std::erase_if(stored.open, [&](const KernelSpec& each) { return each.name() == kernel.name(); });
  }
}

Prepared Dispatcher::conclude(Device& device, const FirstCall& call, const Decision& decision,
                              const std::shared_ptr<FetchJob>& job) {
  const bool has_failed = job && job->done && job->error;
  if (decision.action == go_without && has_failed) std::rethrow_exception(job->error);
  if (decision.action == go_without && !call.demands.may_go_without) fail_uncached(call.own);
  if (decision.action == fall_back && (has_failed || !job) && !warned_.exchange(true)) {
    options_.log(Level::warning,
                 has_failed
                     ? fmt::format("a slower kernel serves {}: {}", to_string(call.own.problem), message_of(job->error))
                     : "a slower kernel serves a problem whose own is not cached. " + how_to_warm(call.own));
  }
  Prepared prepared{.device = &device};
  if (decision.action != go_without) {
    std::optional<Prepared> bound = loader_.bind(device, decision.kernel);
    if (!bound) throw Error(Cause::internal, "the kernel that was chosen is not loaded: " + decision.kernel.name());
    prepared = *std::move(bound);
  }
  if (job && !has_failed) prepared.superseded = {job, &job->done};
  return prepared;
}

Prepared Dispatcher::prepare(Device& device, const KernelSpec& spec) {
  if (const std::string_view why = refusal(spec.problem, spec.target, spec.plan); !why.empty()) {
    throw Error(Cause::unsupported,
                fmt::format("the plan {} cannot compute {}: {}", to_string(spec.plan), to_string(spec.problem), why));
  }
  for (;;) {
    if (std::optional<Prepared> loaded = loader_.bind(device, spec)) return *std::move(loaded);
    const Stopwatch waiting{loader_.wait_ns};
    if (!loader_.get({&device, spec, options_.mode != Mode::cache_only})) fail_uncached(spec);
  }
}

void Dispatcher::warm(Device& device, const ProblemRange& range) {
  const auto is_loaded = [&](const KernelSpec& spec) { return loader_.bind(device, spec).has_value(); };
  const std::vector<KernelSpec> specs = kernels_to_warm(range, device.target(), supply_, is_loaded);
  const bool in_background = options_.mode == Mode::background;
  for (const KernelSpec& spec : specs) {
    loader_.start({.device = &device,
                   .spec = spec,
                   .may_compile = options_.mode != Mode::cache_only,
                   .is_deferred = in_background},
                  true);
  }
  if (in_background) return;
  for (const KernelSpec& spec : specs) prepare(device, spec);
}

void Dispatcher::record(const Problem& problem) {
  if (log_) log_->record(to_string(problem));
}

void Dispatcher::fail_uncached(const KernelSpec& spec) const {
  throw Error(Cause::not_cached, fmt::format("no cached kernel serves this problem, and the mode is cache_only. {} {}",
                                             supply_.describe_miss(spec.problem, spec.target), how_to_warm(spec)));
}

}  // namespace gemmjit
