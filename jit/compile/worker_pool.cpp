#include "jit/compile/worker_pool.hpp"

#include <algorithm>

#include "jit/compile/quiet_thread.hpp"

namespace gemmjit {

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  if (retirer_.joinable()) retirer_.join();
}

std::unique_ptr<WorkerProcess> WorkerPool::acquire(const std::string& library, int limit) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return busy_ < limit; });
  ++busy_;
  idle_.remove_if([](const Idle& idle) { return !idle.worker->alive(); });
  const auto match = std::ranges::find(idle_, library, [](const Idle& idle) { return idle.worker->library(); });
  if (match == idle_.end()) {
    if (busy_ + std::ssize(idle_) > limit) idle_.pop_front();
    return nullptr;
  }
  auto worker = std::move(match->worker);
  idle_.erase(match);
  return worker;
}

void WorkerPool::release(std::unique_ptr<WorkerProcess> worker, std::chrono::milliseconds keep) {
  const std::lock_guard lock(mutex_);
  --busy_;
  changed_.notify_all();
  if (!worker) return;
  idle_.push_back({std::move(worker), std::chrono::steady_clock::now() + keep});
  if (retiring_) return;
  if (retirer_.joinable()) retirer_.join();
  retirer_ = quiet_thread([this] { retire_idle_workers(); });
  retiring_ = true;
}

void WorkerPool::retire_idle_workers() {
  std::unique_lock lock(mutex_);
  while (!closing_ && !idle_.empty()) {
    const auto expiry = idle_.front().expiry;
    if (expiry <= std::chrono::steady_clock::now()) {
      idle_.pop_front();
    } else {
      changed_.wait_until(lock, expiry);
    }
  }
  retiring_ = false;
}

}  // namespace gemmjit
