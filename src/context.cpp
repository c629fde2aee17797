#include "src/context.hpp"

#include <set>
#include <utility>

#include "jit/error.hpp"
#include "src/warning.hpp"

namespace gemmjit {
namespace {

// During exit, the application's callback may have lost its data.
Options with_messages_routed(Options options, const std::atomic<bool>& is_exiting) {
  options.log = [given = options.log, &is_exiting](Level level, const std::string& message) {
    if (given && !is_exiting) return given(level, message);
    if (level == Level::warning) print_warning(message);
  };
  if (!options.supply.warn) {
    options.supply.warn = [log = options.log](const std::string& message) { log(Level::warning, message); };
  }
  return options;
}

}  // namespace

// The contexts that have used the GPU, and so have work to finish if the process exits while they live.
struct Context::Started {
  std::mutex mutex;
  std::set<State*> states;

  // Never destroyed, since it serves during exit.
  static Started& all() {
    static auto* const of_process = new PerProcess<Started>;
    return of_process->get();
  }

  static void finish() {
    const std::lock_guard lock(all().mutex);
    for (State* state : std::exchange(all().states, {})) {
      state->is_exiting = true;
      state->dispatcher.loader().finish();
      state->supply.flush();
    }
  }
};

Context::State::State(Options given)
    : options(with_messages_routed(std::move(given), is_exiting)),
      supply(options.supply),
      dispatcher(options, supply) {}

Context::~Context() {
  // A child lacks the threads that may hold its locks, and during exit the GPU's runtime may be gone.
  if (is_inherited() || state_->is_exiting) {
    std::ignore = state_.release();
    return;
  }
  state_->dispatcher.loader().finish();
  const std::lock_guard lock(Started::all().mutex);
  Started::all().states.erase(state_.get());
}

bool Context::is_inherited() const {
  const int generation = state_->started_in.load(std::memory_order_relaxed);
  return generation != 0 && generation != process_generation();
}

void Context::refuse_if_inherited() const {
  if (!is_inherited()) return;
  throw Error(Cause::no_device,
              "this context used the GPU before the process forked, and GPU runtimes do not survive a fork: "
              "fork before the first call, or start the child with exec");
}

Runtime& Context::runtime() {
  refuse_if_inherited();
  State& state = *state_;
  if (Runtime* running = state.running.load(std::memory_order_acquire)) return *running;
  state.started_in = process_generation();
  const std::lock_guard lock(state.start_mutex);
  if (state.runtime) return *state.runtime;
  try {
    state.runtime = open_runtime(state.options.runtime);
  } catch (const Error&) {
    state.started_in = 0;
    throw;
  }
  state.started_in = process_generation();  // another thread may have failed meanwhile
  // Anew for each, since the last handler registered is the first to run, and this must run before the runtime's.
  std::atexit(Started::finish);
  const std::lock_guard listing(Started::all().mutex);
  Started::all().states.insert(&state);
  state.running = state.runtime.get();
  return *state.runtime;
}

Device* Context::device_if_started() {
  refuse_if_inherited();
  Runtime* running = state_->running.load(std::memory_order_acquire);
  return running != nullptr ? &running->current() : nullptr;
}

Dispatcher& Context::dispatcher() {
  refuse_if_inherited();
  return state_->dispatcher;
}

Module Context::build(Source source) {
  Device& gpu = device();
  source.arch = gpu.target().arch;
  source.vendor = gpu.target().vendor;
  return gpu.load(state_->supply.compiler().compile(source).code);
}

}  // namespace gemmjit
