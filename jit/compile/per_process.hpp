#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace gemmjit {

// A positive number that differs in a forked child. Unlike getpid, it takes no system call.
inline int process_generation() {
  static int generation = 1;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

// A T for each process, made at first use. A forked child abandons its parent's, because that one's locks may be held
// by threads that the child does not have, and its workers are not the child's to end.
template <class T>
class PerProcess {
 public:
  ~PerProcess() {
    const Slot* slot = slot_.load();
    if (slot != nullptr && slot->owner == process_generation()) delete slot;
  }

  T& get() {
    Slot* slot = slot_.load();
    if (slot != nullptr && slot->owner == process_generation()) return slot->value;
    auto fresh = std::make_unique<Slot>();
    return slot_.compare_exchange_strong(slot, fresh.get()) ? fresh.release()->value : slot->value;
  }

 private:
  struct Slot {
    int owner = process_generation();
    T value;
  };
  std::atomic<Slot*> slot_ = nullptr;
};

}  // namespace gemmjit
