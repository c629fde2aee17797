// What the command works on: the GEMMs that were found in its input files.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/plan.hpp"
#include "jit/problem.hpp"
#include "jit/problem_text.hpp"
#include "jit/target.hpp"

namespace gemmjit {

// One knob of a plan that a file asks for: {&Plan::split_k, 16}.
struct Knob {
  int Plan::*field = nullptr;
  int value = 0;
  bool operator==(const Knob&) const = default;
};
using Knobs = std::vector<Knob>;

// The kernels that a file asks for: one for each Tensile fork, or ckProfiler's KBatch. Many jobs may share them.
using Forks = std::shared_ptr<const std::vector<Knobs>>;

struct Job {
  Problem problem;                    // canonical, perhaps empty; of a range, its largest
  std::optional<ProblemRange> range;  // only where the caller asked to keep ranges
  Scalar alpha = 1;
  Scalar beta = 0;
  Routing routing = Routing::skewed;
  std::optional<Plan> plan;  // forced by `plan=`; not yet checked against any target
  std::vector<Forks> knobs;
  bool native_fp8 = false;   // the file means the fp8 encoding of whichever GPU runs it: see `problem_for`
  bool is_of_model = false;  // of a config.json
  int64_t calls = 1;         // in all files together
  std::map<std::string, int64_t> calls_by_file;
  std::string file;  // where it was first seen
  int64_t line = 0;
};

// `file:line`
std::string origin(const Job& job);

// The job's problem, in the target's own fp8 encoding if the file leaves that to the GPU. `job.problem` is already so
// for the first target.
Problem problem_for(const Job& job, const Target& target);

// The plans that `job.knobs` ask for and that can run on the target. The planner fills in the knobs left unsaid.
std::vector<Plan> requested_plans(const Job& job, const Target& target);

struct Workload {
  std::vector<Job> jobs;           // distinct, in the order first seen
  std::vector<std::string> files;  // those that gave a job
  int64_t skipped = 0;             // files, lines and GEMMs that were reported and left out
};

}  // namespace gemmjit
