#include "tools/workload/job_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "jit/problem_text.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {

void add_calls(int64_t& total, int64_t calls) {
  if (__builtin_add_overflow(total, calls, &total)) total = std::numeric_limits<int64_t>::max();
}

size_t JobSet::add(Job job) {
  std::string key = job.range ? to_string(*job.range) : to_string(job.problem);
  if (!ignore_scalars_)
    key += fmt::format(" {} {} {}", to_string(job.alpha), to_string(job.beta), name_of(job.routing));
  if (job.plan) key += " " + to_string(*job.plan);

  const auto found = index_.find(key);
  if (found == index_.end()) {
    if (std::ssize(jobs_) == limits::problems) {
      throw Unreadable{fmt::format("there are more distinct problems than the limit of {}", limits::problems)};
    }
    index_.emplace(std::move(key), jobs_.size());
    jobs_.push_back(std::move(job));
    return jobs_.size() - 1;
  }
  Job& known = jobs_[found->second];
  known.is_of_model = known.is_of_model || job.is_of_model;
  add_calls(known.calls, job.calls);
  for (const auto& [file, calls] : job.calls_by_file) add_calls(known.calls_by_file[file], calls);
  for (const Forks& forks : job.knobs) {
    const auto same = [&](const Forks& other) { return other == forks || *other == *forks; };
    if (std::none_of(known.knobs.begin(), known.knobs.end(), same)) known.knobs.push_back(forks);
  }
  return found->second;
}

void JobSet::forget_after(size_t count) {
  jobs_.resize(count);
  std::erase_if(index_, [&](const auto& entry) { return entry.second >= count; });
}

}  // namespace gemmjit
