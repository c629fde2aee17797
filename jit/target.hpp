// The GPU that a kernel is planned and compiled for.
#pragma once

#include <string>
#include <string_view>

namespace gemmjit {

enum class Vendor { amd, nvidia };

struct Target {
  Vendor vendor = Vendor::amd;
  std::string arch;  // as the compiler spells it: gfx942, sm_90a
  int units = 0;     // compute units, as the runtime counts them
  bool operator==(const Target&) const = default;
};

// `gfx942@304`
std::string to_string(const Target& target);

// Reads `gfx942@304`, a bare architecture or a card's name. AMD's feature suffixes are ignored, and sm_90 is sm_90a.
// Throws an Error that lists what is known.
Target parse_target(std::string_view text);

}  // namespace gemmjit
