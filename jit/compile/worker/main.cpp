// gemmjit-worker LIBRARY PARENT TEMP: opens one compiler, and answers the requests of jit/compile/message.hpp on its
// standard streams until it is told to stop or its parent is gone.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "jit/compile/worker/rtc.hpp"

namespace gemmjit::worker {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void finish(const fs::path& temp) {
  std::error_code ignored;
  if (temp.filename().string().starts_with("gemmjit-")) fs::remove_all(temp, ignored);
  kill(-getpid(), SIGKILL);  // our own process group: whatever the compiler started ends with us
  _exit(0);
}

// PR_SET_PDEATHSIG would not do: it fires when the thread that started us ends.
void watch(pid_t parent, const sigset_t& stop, const fs::path& temp) {
  const timespec interval{.tv_sec = 0, .tv_nsec = 100'000'000};
  while (getppid() == parent && sigtimedwait(&stop, nullptr, &interval) < 0) {
  }
  finish(temp);
}

std::optional<Message> receive() {
  std::string bytes;
  std::string chunk(size_t{64} << 10, '\0');
  for (ssize_t count = 0; (count = read(STDIN_FILENO, chunk.data(), chunk.size())) > 0;) {
    bytes.append(chunk, 0, count);
    if (auto request = decode(bytes)) return request;
  }
  return std::nullopt;
}

void send(FILE* replies, const Message& reply) {
  const std::string bytes = encode(reply);
  std::fwrite(bytes.data(), 1, bytes.size(), replies);
  std::fflush(replies);
}

void serve(const std::string& library, bool has_temp_folder, FILE* replies) {
  std::optional<Rtc> rtc;
  for (std::optional<Message> request = Message{}; request; request = receive()) {
    try {
      if (!rtc) rtc.emplace(library, has_temp_folder);
      send(replies, request->empty() ? rtc->greeting() : rtc->answer(*request));
    } catch (const std::exception& error) {
      send(replies, {"error", error.what()});
    }
  }
}

}  // namespace
}  // namespace gemmjit::worker

int main(int argc, char** argv) {
  using namespace gemmjit::worker;
  if (argc != 4) {
    std::fputs("gemmjit-worker is started by the gemmjit library, and is of no use by itself\n", stderr);
    return 2;
  }
  closefrom(3);  // the application's files are not ours to keep open
  FILE* replies = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);  // what a compiler prints must not mix with the replies
  setenv("AMD_COMGR_CACHE", "0", 1);   // it would keep a second copy of each kernel
  std::signal(SIGPIPE, SIG_IGN);

  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  const fs::path temp = argv[3];
  if (!temp.empty()) setenv("TMPDIR", temp.c_str(), 1);
  std::thread(watch, static_cast<pid_t>(std::strtol(argv[2], nullptr, 10)), stop, temp).detach();
  serve(argv[1], !temp.empty(), replies);
  finish(temp);
}
