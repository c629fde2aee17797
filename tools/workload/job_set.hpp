// Jobs, each kept once, in the order first seen.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "tools/workload/workload.hpp"

namespace gemmjit {

// Ends the reading of a file, where an Error only skips one record.
struct Unreadable {
  std::string reason;
};

class JobSet {
 public:
  explicit JobSet(bool ignore_scalars = false) : ignore_scalars_(ignore_scalars) {}

  // Adds the job, or adds its calls and knobs to its equal. Returns its index. Throws Unreadable.
  size_t add(Job job);

  // Drops all but the first `count` jobs.
  void forget_after(size_t count);

  std::vector<Job>& jobs() { return jobs_; }

 private:
  bool ignore_scalars_;
  std::vector<Job> jobs_;
  std::unordered_map<std::string, size_t> index_;
};

// Adds counts of calls, which come from files and so may be anything. Saturates.
void add_calls(int64_t& total, int64_t calls);

}  // namespace gemmjit
