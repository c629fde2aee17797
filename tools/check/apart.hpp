// Runs GPU work in a child process. A kernel that faults or hangs ruins its process, and only that one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gemmjit {

// The child's way to its parent.
class Channel {
 public:
  explicit Channel(int pipe) : pipe_(pipe) {}
  void send(std::string_view message) const;

  // Names what runs next. The child is ended unless it calls this again, or finishes, in so many seconds.
  void begin(int64_t step, double seconds) const;

 private:
  int pipe_;
};

struct Death {
  std::optional<int64_t> step;  // the last that began
  std::string cause;
};

// Returns nothing if `work` returned, or if `receive` ended the child by returning false. The caller has no other
// threads and has not opened a GPU: neither survives a fork.
std::optional<Death> run_apart(const std::function<void(const Channel&)>& work,
                               const std::function<bool(std::string_view)>& receive);

}  // namespace gemmjit
