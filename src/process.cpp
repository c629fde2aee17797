#include "src/process.hpp"

#include <cstdlib>
#include <set>
#include <utility>

#include "jit/compile/per_process.hpp"

namespace gemmjit {
namespace {

struct Handlers {
  std::mutex mutex;
  std::set<std::function<void()>*> all;
};

// Never destroyed, since it serves during exit.
Handlers& handlers() {
  static auto* const of_process = new PerProcess<Handlers>;
  return of_process->get();
}

}  // namespace

AtExit::AtExit(std::function<void()> handler) : handler_(std::move(handler)) {
  // Anew for each, since the last handler registered is the first to run.
  std::atexit([] {
    const std::lock_guard lock(handlers().mutex);
    for (std::function<void()>* each : std::exchange(handlers().all, {})) (*each)();
  });
  const std::lock_guard lock(handlers().mutex);
  handlers().all.insert(&handler_);
}

AtExit::~AtExit() {
  const std::lock_guard lock(handlers().mutex);
  handlers().all.erase(&handler_);
}

}  // namespace gemmjit
