// One running worker, as its parent sees it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "jit/compile/locate.hpp"
#include "jit/compile/message.hpp"

namespace gemmjit {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd);  // throws if fd is a failed call's result
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_ = -1;
};

class WorkerProcess {
 public:
  WorkerProcess(const std::filesystem::path& program, std::string library, const Environment& environment);
  ~WorkerProcess();  // ends and reaps it

  // Sends a request, unless it is empty, and waits for a reply. If the worker dies, takes too long or is cancelled,
  // this throws an Error that says so and holds what the worker printed; the worker is then of no more use.
  Message exchange(const Message& request, std::chrono::milliseconds timeout, const std::atomic<bool>& cancelled);

  bool alive();
  [[nodiscard]] const std::string& library() const { return library_; }

 private:
  // Whichever of the worker and its parent lives longer removes it.
  struct TempFolder {
    std::filesystem::path path;
    ~TempFolder();
  };

  bool ends_within(std::chrono::milliseconds time);
  [[noreturn]] void fail(const std::string& what) const;
  [[nodiscard]] std::string manner_of_death() const;

  std::string library_;
  TempFolder temp_;
  pid_t pid_ = 0;              // 0 once it has been reaped
  std::optional<int> status_;  // unknown if the application reaped it, or ignores SIGCHLD
  Descriptor requests_;
  Descriptor requests_reader_;  // kept open, so that writing to a dead worker raises no SIGPIPE
  Descriptor replies_;
  Descriptor output_;
};

}  // namespace gemmjit
