// Finds the moments at which loading a kernel holds the application's calls up least.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "src/device.hpp"

namespace gemmjit {

class Lulls {
 public:
  // While one lives, the application is in the middle of a first call, which is no pause however long it takes.
  class FirstCall {
   public:
    explicit FirstCall(Lulls& lulls) : count_(lulls.first_calls_) { ++count_; }
    FirstCall(const FirstCall&) = delete;
    FirstCall& operator=(const FirstCall&) = delete;
    ~FirstCall() { --count_; }

   private:
    std::atomic<int>& count_;
  };

  // Returns in a lull, or once the load is urgent. Keep the lock until the load is done. The device must be watched.
  std::unique_lock<std::mutex> wait(Device& device, const std::function<bool()>& is_urgent);

 private:
  // Loads that are put off go one at a time, or each would take the call that another holds up for a pause.
  struct Turns {
    std::mutex mutex;
    uint64_t calls_at_last = 0;
  };

  std::atomic<int> first_calls_ = 0;
  std::mutex mutex_;
  std::map<Device*, Turns> turns_;
};

}  // namespace gemmjit
