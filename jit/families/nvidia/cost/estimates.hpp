// The cost model: how long each NVIDIA family is expected to take over a plan that it does not refuse.
#pragma once

#include "jit/families/nvidia/one_tile.hpp"
#include "jit/families/nvidia/pipeline.hpp"

namespace gemmjit::nvidia {

Estimate wgmma_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs);
Estimate bf16x3_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs);
Estimate tf32_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs,
                       bool x_in_registers);
Estimate fma_estimate(const Problem& p, const Target& target, const Plan& plan, const Needs& needs);
Estimate mma_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block);
Estimate direct_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block);
Estimate thin_estimate(const Problem& p, const Target& target, const Plan& plan, const Footprint& block);

}  // namespace gemmjit::nvidia
