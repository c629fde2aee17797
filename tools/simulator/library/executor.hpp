// Runs a kernel: workgroups one after another, each wave alone up to its next barrier, and each lane as a fiber.
#pragma once

#include <vector>

#include "simulator/control.hpp"
#include "simulator/library/memory.hpp"
#include "simulator/library/module.hpp"

namespace gemmjit::simulator {

struct Dispatch {
  const Function* function = nullptr;
  Index grid{};
  Index block{};
  std::vector<char> arguments;
  std::vector<Region> sample;
  bool count_bank_conflicts = false;
};

// Throws a Failure that says what the kernel did wrong. Only one may run at a time.
void run(const Dispatch& dispatch, const Memory& memory, Counters& counters);

}  // namespace gemmjit::simulator
