// The host's side of templates/nvidia/persistent.cuh: what the persistent families have in common.
#pragma once

#include "jit/families/nvidia/common.hpp"

namespace gemmjit::nvidia {

constexpr std::string_view pipeline_knobs = "tile stages split incluster group waves cluster swap pack copy bycolumns";

// What a family asks of a block beyond its operands' tiles.
struct Needs {
  int consumer_registers = 0;
  int instruction_registers = 0;  // of its widest instruction, which must fit in what a thread starts with
  int converter_registers = 0;    // 0: there is no converter
  bool holds_chunks = false;      // whether finished chunks of D may wait in registers while it multiplies
  int y_bytes = 0;                // if Y takes more of a stage once converted
  int packed = 0;                 // operands that it takes only packed, as in the knob
};

// The sums that each consumer thread holds.
int sums_per_thread(const Plan& plan);

// Appends the likeliest plans with this tile: one with K whole, and those that share loads, split K, do both,
// or suit lines that straddle sectors, where that may pay.
void add_pipeline_plans(std::vector<Plan>& plans, const Problem& p, const Target& target, Plan plan,
                        const Needs& needs);

// The tile with every depth of pipeline, way of loading, and split of K that is worth a look.
std::vector<Plan> pipeline_variants(const Problem& p, const Target& target, Plan plan, const Needs& needs);

std::string_view pipeline_refusal(const Problem& p, const Target& target, const Plan& plan, const Needs& needs);
Schedule pipeline_schedule(const Problem& p, const Target& target, const Plan& plan, const Needs& needs);
std::string pipeline_definitions(const Problem& p, const Plan& plan, const Needs& needs);

// The macros of templates/nvidia/multiply/warpgroup_mma.cuh. `form` follows the instruction's m and n, as in
// `k16.f32.f16.f16`, and `modifiers` its last operand.
std::string wgmma_definitions(int n, int grains, std::string_view form, bool x_in_registers,
                              std::string_view modifiers);

}  // namespace gemmjit::nvidia
