#include "src/process.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

namespace gemmjit {

struct ProcessTie::Registry {
  std::mutex mutex;
  std::set<ProcessTie*> ties;
  std::atomic<bool> exiting = false;
};

// Never destroyed, since it serves during exit. A forked child gets a new one: a thread that it lacks may hold the
// lock.
ProcessTie::Registry*& ProcessTie::registry() {
  static Registry* current = [] {
    pthread_atfork(nullptr, nullptr, [] { registry() = new Registry; });
    return new Registry;
  }();
  return current;
}

void ProcessTie::run_exit_handlers() {
  Registry& all = *registry();
  const std::lock_guard lock(all.mutex);
  all.exiting = true;
  for (ProcessTie* tie : std::exchange(all.ties, {})) tie->at_exit_();
}

ProcessTie::ProcessTie(std::function<void()> at_exit) : at_exit_(std::move(at_exit)), registry_(registry()) {
  std::atexit(run_exit_handlers);  // anew for each, since the last handler registered is the first to run
  const std::lock_guard lock(registry_->mutex);
  registry_->ties.insert(this);
}

ProcessTie::~ProcessTie() {
  if (registry_ != registry()) return;
  const std::lock_guard lock(registry_->mutex);
  registry_->ties.erase(this);
}

bool ProcessTie::exiting() const { return registry_->exiting; }

int process_generation() {
  static int generation = 1;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

}  // namespace gemmjit
