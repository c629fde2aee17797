// Keeps workers between compiles, limits their number, and ends those that stay idle.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "jit/compile/worker_process.hpp"

namespace gemmjit {

class WorkerPool {
 public:
  ~WorkerPool();

  // Waits until fewer than `limit` are busy. Returns an idle worker of this library, or null: the caller starts one.
  std::unique_ptr<WorkerProcess> acquire(const std::string& library, int limit);

  // Must follow each `acquire`: with the worker if it is fit for more, else with null.
  void release(std::unique_ptr<WorkerProcess> worker, std::chrono::milliseconds keep);

 private:
  struct Idle {
    std::unique_ptr<WorkerProcess> worker;
    std::chrono::steady_clock::time_point expiry;
  };
  void retire_idle_workers();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Idle> idle_;  // longest idle first
  int busy_ = 0;
  bool closing_ = false;
  bool retiring_ = false;
  std::thread retirer_;  // runs only while a worker is idle
};

}  // namespace gemmjit
