#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace gemmjit {

// A T for each process, made at first use. A forked child abandons its parent's, because that one's locks may be held
// by threads that the child does not have, and its workers are not the child's to end.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    const Slot* slot = slot_.load();
    if (slot != nullptr && slot->owner == getpid()) delete slot;
  }

  T& get() {
    Slot* slot = slot_.load();
    if (slot != nullptr && slot->owner == getpid()) return slot->value;
    auto fresh = std::make_unique<Slot>();
    return slot_.compare_exchange_strong(slot, fresh.get()) ? fresh.release()->value : slot->value;
  }

 private:
  struct Slot {
    pid_t owner = getpid();
    T value;
  };
  std::atomic<Slot*> slot_ = nullptr;
};

}  // namespace gemmjit
