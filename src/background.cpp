#include "src/background.hpp"

#include <csignal>
#include <system_error>
#include <thread>

namespace gemmjit {

void Background::run(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    if (threads_ >= most_threads_) return;
    ++threads_;
  }
  // A thread inherits the mask, and the application's signals are not for ours.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  bool started = true;
  try {
    std::thread([this] { work(); }).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) work();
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
