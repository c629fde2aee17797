#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace gemmjit {

// Runs tasks in order on threads that exist only while there is work. Tasks must not throw.
class Background {
 public:
  explicit Background(int most_threads) : most_threads_(most_threads) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { wait(); }

  // If no thread can be started, the task runs on the caller's.
  void run(std::function<void()> task);
  void wait();
  bool is_busy();

 private:
  void work();

  int most_threads_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::function<void()>> tasks_;
  int threads_ = 0;
};

}  // namespace gemmjit
