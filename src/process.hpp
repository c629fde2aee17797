// What fork and exit mean for a library that runs threads of its own.
#pragma once

#include <functional>

namespace gemmjit {

// Ties an object to the process that starts to use it. Nothing is registered with the C library until one is made.
class ProcessTie {
 public:
  // `at_exit` runs if the process exits while this lives, before the exit handlers of the libraries loaded so far.
  explicit ProcessTie(std::function<void()> at_exit);
  ProcessTie(const ProcessTie&) = delete;
  ProcessTie& operator=(const ProcessTie&) = delete;
  ~ProcessTie();

  [[nodiscard]] bool exiting() const;

 private:
  struct Registry;
  static Registry*& registry();
  static void run_exit_handlers();

  std::function<void()> at_exit_;
  Registry* registry_;
};

// A positive number that differs in a forked child. Cheaper than getpid.
int process_generation();

}  // namespace gemmjit
