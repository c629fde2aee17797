#include "src/lulls.hpp"

#include <chrono>
#include <thread>

namespace gemmjit {

// A load holds launches up even on an idle GPU, so a pause in the calls suits it best. But an application that never
// pauses, or never lets its GPU catch up, has to get its kernel too.
std::unique_lock<std::mutex> Lulls::wait(Device& device, const std::function<bool()>& is_urgent) {
  using namespace std::chrono_literals;
  constexpr uint64_t calls_for_one_held_up = 2000;
  const auto start = std::chrono::steady_clock::now();
  const uint64_t at_start = device.watched_calls();
  std::unique_lock lock(mutex_);
  Turns& turns = turns_[&device];
  lock.unlock();
  std::unique_lock turn(turns.mutex);
  while (!is_urgent()) {
    const uint64_t calls = device.watched_calls();
    const bool idle = device.has_passed_marks();
    if (idle && calls - turns.calls_at_last >= calls_for_one_held_up) break;

    std::this_thread::sleep_for(500us);
    const auto waited = std::chrono::steady_clock::now() - start;
    // A thread that waits for the GPU, or plans a call, is not pausing.
    const bool paused = idle && first_calls_ == 0 && device.watched_calls() == calls;
    // A pause that had begun already may be about to end, unless it is a long one. But kernels that queue go together.
    const bool has_room = calls != at_start || waited > 50ms || calls == turns.calls_at_last;
    if ((paused && has_room) || waited > 5s) break;
  }
  turns.calls_at_last = device.watched_calls();
  return turn;
}

}  // namespace gemmjit
