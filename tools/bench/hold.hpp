// Keeps some compute units from other work, as a collective on another stream does.
#pragma once

#include "tools/check/rig.hpp"

namespace gemmjit {

Source hold_source(const Target& target);

// Each unit is held by a workgroup that takes all the shared memory that it may, and waits.
class Hold {
 public:
  Hold(Rig& rig, int units);

  void begin();  // on an idle GPU
  void end();    // after the work that is on the rig's stream

 private:
  Rig& rig_;
  uint32_t units_, shared_bytes_;
  Function wait_;
  Owned stream_, is_over_;
};

}  // namespace gemmjit
