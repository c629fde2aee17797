#include "src/background.hpp"

#include <system_error>

#include "jit/compile/quiet_thread.hpp"

namespace gemmjit {

void Background::run(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    if (threads_ >= most_threads_) return;
    ++threads_;
  }
  try {
    quiet_thread([this] { work(); }).detach();
  } catch (const std::system_error&) {
    work();
  }
}

void Background::work() {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
  }
  if (--threads_ == 0) idle_.notify_all();
}

void Background::wait() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [this] { return threads_ == 0; });
}

bool Background::is_busy() {
  const std::lock_guard lock(mutex_);
  return threads_ > 0;
}

}  // namespace gemmjit
