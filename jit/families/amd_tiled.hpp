// Plans for templates/amd/tiled.cuh: the mfma family on CDNA, and the wmma family on RDNA.
#pragma once

#include "jit/families/amd_gpu.hpp"

namespace gemmjit::amd {

// The LDS that the kernel declares for a plan that is not refused.
int tiled_lds_bytes(const Problem& problem, const Plan& plan, const Instruction& instruction);

}  // namespace gemmjit::amd
