// What fork and exit mean for a library that runs threads of its own.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

namespace gemmjit {

// Runs a handler if the process that made this exits while it lives, before the exit handlers of the libraries loaded
// so far. Nothing is registered with the C library until one is made.
class AtExit {
 public:
  explicit AtExit(std::function<void()> handler);
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit();

 private:
  std::function<void()> handler_;
};

// The process's one T for a key, for what outlives a context. It is never destroyed, since it may serve during exit.
template <typename T, typename Key>
T& kept_for(const Key& key, auto... arguments) {
  static std::mutex mutex;
  static auto* const all = new std::map<Key, std::unique_ptr<T>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<T>& kept = (*all)[key];
  if (!kept) kept.reset(new T{arguments...});
  return *kept;
}

}  // namespace gemmjit
