#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace gemmjit {

// Starts a thread that takes none of the application's signals. It inherits the mask, so there is no moment without.
template <typename Work>
std::thread quiet_thread(Work work) {
  struct Mask {
    sigset_t before;
    ~Mask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } mask{};
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &mask.before);
  return std::thread(std::move(work));
}

}  // namespace gemmjit
