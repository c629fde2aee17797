#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace gemmjit {

// A text file that gets each distinct line once, from any number of processes. If it cannot be written, it warns once.
class ProblemLog {
 public:
  ProblemLog(const std::string& path, std::function<void(const std::string&)> warn);

  void record(const std::string& line);

 private:
  // The hashes of lines, at 8 to 21 bytes each: a node-based set would take 40.
  class Seen {
   public:
    bool insert(std::string_view line);
    [[nodiscard]] bool contains(std::string_view line) const;

   private:
    [[nodiscard]] size_t slot_of(uint64_t hash) const;
    std::vector<uint64_t> slots_ = std::vector<uint64_t>(256);
    size_t count_ = 0;
  };

  bool append(const std::string& line);
  bool read_new_lines(int file);

  std::string path_;
  std::function<void(const std::string&)> warn_;
  std::mutex mutex_;
  Seen seen_;
  int64_t read_up_to_ = 0;
  bool use_lock_ = true;
  bool failed_ = false;
};

}  // namespace gemmjit
