// The instructions in which a whole wave takes part.
#pragma once

#include <span>

#include "simulator/kernel/abi.cuh"

namespace gemmjit::simulator {

// Products are added in the order of k, each sum rounded to nearest; the hardware's inner rounding is not documented.
// `flush` treats subnormal f16 and bf16 inputs as zero, as gfx90a does. Throws a Failure if gfx11's half-waves
// disagree.
void execute(Instruction instruction, std::span<Registers> wave, bool flush);

}  // namespace gemmjit::simulator
