#include "tools/check/apart.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

namespace gemmjit {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

enum class Kind : int64_t { message, step, finished, failed };

struct Header {
  Kind kind = Kind::message;
  size_t bytes = 0;  // of the text that follows
  int64_t step = 0;
  double seconds = 0;
};

void write_frame(int pipe, Header header, std::string_view text = {}) {
  header.bytes = text.size();
  const std::string frame = std::string(reinterpret_cast<const char*>(&header), sizeof header).append(text);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t written = write(pipe, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

bool read_all(int pipe, void* into, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t got = read(pipe, static_cast<char*>(into) + done, bytes - done);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(got, 0);
  }
  return true;
}

bool readable_within(int pipe, double seconds) {
  pollfd wanted{.fd = pipe, .events = POLLIN};
  const auto milliseconds = static_cast<int>(std::clamp(seconds, 0.0, 1e6) * 1000);
  int ready = 0;
  while ((ready = poll(&wanted, 1, milliseconds)) < 0 && errno == EINTR) continue;
  return ready != 0;
}

[[noreturn]] void be_child(int pipe, const std::function<void(const Channel&)>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    work(Channel(pipe));
    write_frame(pipe, {.kind = Kind::finished});
  } catch (const std::exception& error) {
    write_frame(pipe, {.kind = Kind::failed}, error.what());
  }
  _exit(0);
}

class Child {
 public:
  explicit Child(const std::function<void(const Channel&)>& work) {
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    pid_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
    if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
    close(ends[pid_ == 0 ? 0 : 1]);
    if (pid_ == 0) be_child(ends[1], work);
    pipe_ = ends[0];
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) {
      kill(pid_, SIGKILL);
      reap();
    }
    close(pipe_);
  }

  [[nodiscard]] int pipe() const { return pipe_; }

  // Waits for its end, and says what that was.
  std::string reap() {
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
    pid_ = 0;
    if (WIFSIGNALED(status)) return fmt::format("the process died: {}", sigdescr_np(WTERMSIG(status)));
    return fmt::format("the process exited with status {}", WEXITSTATUS(status));
  }

 private:
  pid_t pid_ = 0;
  int pipe_ = -1;
};

}  // namespace

void Channel::send(std::string_view message) const { write_frame(pipe_, {.kind = Kind::message}, message); }

void Channel::begin(int64_t step, double seconds) const {
  write_frame(pipe_, {.kind = Kind::step, .step = step, .seconds = seconds});
}

std::optional<Death> run_apart(const std::function<void(const Channel&)>& work,
                               const std::function<bool(std::string_view)>& receive) {
  Child child(work);
  std::optional<int64_t> step;
  double limit = 600;
  Clock::time_point began = Clock::now();
  while (readable_within(child.pipe(), limit - Seconds(Clock::now() - began).count())) {
    Header header;
    if (!read_all(child.pipe(), &header, sizeof header)) return Death{step, child.reap()};
    std::string text(header.bytes, '\0');
    if (!read_all(child.pipe(), text.data(), text.size())) return Death{step, child.reap()};
    if (header.kind == Kind::step) {
      step = header.step;
      limit = header.seconds;
      began = Clock::now();
    } else if (header.kind == Kind::message) {
      if (!receive(text)) return std::nullopt;
    } else {
      child.reap();
      return header.kind == Kind::failed ? std::optional(Death{step, text}) : std::nullopt;
    }
  }
  return Death{step, fmt::format("it hung: there was no answer in {:.1f} s", limit)};
}

}  // namespace gemmjit
