#pragma once

#include <gemmjit/gemmjit.h>

#include <atomic>
#include <thread>

#include "../compile/support.hpp"

namespace gemmjit::testing {

// Holds kernels back between their compile and their first use, through the log callback that reports them.
class Gate {
 public:
  gemmjit_options options(gemmjit_mode mode) { return {.mode = mode, .log = pass, .log_data = this}; }
  void close() { closed_ = true; }
  void close_to_other_threads() {
    exempt_ = std::this_thread::get_id();
    close();
  }
  void open() {
    closed_ = false;
    closed_.notify_all();
  }
  [[nodiscard]] bool holds_one() const {
    return eventually([this] { return held_ > 0; });
  }

 private:
  static void pass(void* data, gemmjit_log_level /*level*/, const char* /*message*/) {
    Gate& gate = *static_cast<Gate*>(data);
    if (!gate.closed_ || gate.exempt_ == std::this_thread::get_id()) return;
    ++gate.held_;
    gate.closed_.wait(true);
  }

  std::thread::id exempt_;
  std::atomic<bool> closed_ = false;
  std::atomic<int> held_ = 0;
};

}  // namespace gemmjit::testing
