// What can be told of an AMD kernel without a GPU: from hipRTC's code object, and from its use of LDS in the simulator.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/amd_audit/listing.hpp"
#include "tools/cache/resources.hpp"
#include "tools/check/rig.hpp"

namespace gemmjit::amd {

struct LdsUse {
  int bytes = 0;
  int64_t loop_instructions = 0;
  int64_t loop_conflicts = 0;  // cycles lost
};

struct Audit {
  Resources resources;  // of the main kernel
  Mix loop;             // all of the kernel if K is too short to need a loop
  LdsUse lds;
  bool compute_bound = false;
  std::vector<std::string> faults;
};

class Auditor {
 public:
  // The supply has the real hipRTC, and the rig simulates the target.
  Auditor(KernelSupply& supply, Rig& rig) : supply_(supply), rig_(rig) {}

  Audit audit(const Problem& problem, const Plan& plan, Form form = Form::exact);

 private:
  LdsUse lds_use(const Problem& problem, Plan plan);

  KernelSupply& supply_;
  Rig& rig_;
  std::map<std::string, LdsUse> lds_uses_;  // by the name of the kernel that was simulated
};

}  // namespace gemmjit::amd
