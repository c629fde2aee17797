#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace gemmjit::cache {

// A named lock among the threads and processes that use one cache: a byte of the file CACHE.lock, which the system
// frees when its holder dies. It only saves work, so where it cannot be had the caller goes on without it.
class FileLock {
 public:
  FileLock(const std::string& cache, const std::string& name, std::chrono::milliseconds patience,
           const std::function<bool()>& give_up = {});
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  [[nodiscard]] bool timed_out() const { return timed_out_; }

 private:
  [[nodiscard]] bool set(int type) const;

  int fd_ = -1;
  int64_t offset_;
  bool timed_out_ = false;
};

}  // namespace gemmjit::cache
