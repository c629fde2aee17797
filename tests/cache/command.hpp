// Runs the built command, with the fake compiler.
#pragma once

#include <fcntl.h>

#include <csignal>
#include <utility>

#include "records.hpp"

namespace gemmjit::testing {

using Words = std::vector<std::string>;

struct Result {
  int status = 0;
  std::string out;
  std::string err;

  // The number that follows "key": in the output; -1 if there is none.
  [[nodiscard]] int number(const std::string& key) const {
    const size_t at = out.find('"' + key + "\":");
    return at == std::string::npos ? -1 : std::stoi(out.substr(at + key.size() + 3));
  }
};

class Running {
 public:
  explicit Running(Words words, const std::string& program = built("gemmjit")) {
    words.insert(words.begin(), program);
    pid_ = start_child([&] {
      std::vector<char*> argv;
      for (std::string& word : words) argv.push_back(word.data());
      argv.push_back(nullptr);
      dup2(creat((folder_ / "out").c_str(), 0600), STDOUT_FILENO);
      dup2(creat((folder_ / "err").c_str(), 0600), STDERR_FILENO);
      setenv("GEMMJIT_COMPILER", fake_compiler().c_str(), 1);
      setenv("TMPDIR", (folder_ / "").c_str(), 1);
      return execvp(argv[0], argv.data());
    });
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (pid_ != 0) kill_now();
  }

  Result finish() {
    const int status = exit_status(std::exchange(pid_, 0));
    return {status, read_file(folder_ / "out"), read_file(folder_ / "err")};
  }
  Result kill_now() {
    kill(pid_, SIGKILL);
    return finish();
  }

 private:
  TempFolder folder_;
  pid_t pid_ = 0;
};

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Result run(const std::string& cache, const Words& words) {
  return Running(words + Words{"--cache", cache}).finish();
}

// `warm` for `count` problems that each get an exact kernel.
inline Words warm_words(int count, int first = 1) {
  const std::string sizes = std::to_string(first) + ".." + std::to_string(first + count - 1);
  return {"warm", "--json", "--exact", "--target", "gfx90a", "-e", "m=" + sizes + " n=64 k=64"};
}

inline std::vector<std::string> keys_in(const std::string& path, cache::Order order = cache::Order::key) {
  cache::Store store(path, cache::Access::read);
  std::vector<std::string> keys;
  store.describe(store.select({}, order),
                 [&](cache::KernelId, const cache::KernelInfo& info) { keys.push_back(info.key); });
  return keys;
}

}  // namespace gemmjit::testing
