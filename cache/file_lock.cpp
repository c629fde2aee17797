#include "cache/file_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "cache/records.hpp"

namespace gemmjit::cache {

FileLock::FileLock(const std::string& cache, const std::string& name, std::chrono::milliseconds patience,
                   const std::function<bool()>& give_up)
    : offset_(std::stoll(digest({name}).substr(0, 15), nullptr, 16)) {
  if (!cache.empty()) fd_ = open((cache + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (fd_ >= 0 && !set(F_WRLCK) && (errno == EAGAIN || errno == EACCES)) {
    timed_out_ = std::chrono::steady_clock::now() >= deadline;
    if (timed_out_ || (give_up && give_up())) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

FileLock::~FileLock() {
  if (fd_ < 0) return;
  std::ignore = set(F_UNLCK);  // closing would not do, if a forked child has a copy of the descriptor
  close(fd_);
}

// A lock of the open file, not of the process, so that it also keeps our own threads apart.
bool FileLock::set(int type) const {
  struct flock range {
    .l_type = static_cast<short>(type), .l_whence = SEEK_SET, .l_start = offset_, .l_len = 1
  };
  return fcntl(fd_, F_OFD_SETLK, &range) == 0;
}

}  // namespace gemmjit::cache
