#include "tools/audit/amd_loop.hpp"

#include <fmt/core.h>

#include "jit/families/amd_gpu.hpp"
#include "jit/integers.hpp"
#include "jit/planner.hpp"
#include "jit/quantised.hpp"
#include "tools/check/operands.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit::amd {
namespace {

// Whether the matrix units at their full rate would take longer than memory does.
bool is_compute_bound(const Problem& p, const Target& target) {
  const std::optional<Gpu> gpu = gpu_of(target);
  if (!gpu || instructions(*gpu, p).empty()) return false;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double bytes =
      real(p.m * p.k) * size_of(p.a.type) + real(p.n * p.k) * size_of(p.b.type) + real(p.m * p.n) * size_of(p.d.type);
  const double flops_per_us = gpu->cycles_per_us * target.units * instructions(*gpu, p).front().flops_per_cycle;
  return 2 * real(p.m * p.n * p.k) / flops_per_us > bytes / gpu->bytes_per_us;
}

// One tile of the same types and layout, which uses LDS just as the problem does.
Problem one_tile(const Problem& p, const Plan& plan, int steps) {
  Problem tile{.m = plan.tile_m,
               .n = plan.tile_n,
               .k = int64_t{steps} * plan.tile_k,
               .trans_a = p.trans_a,
               .trans_b = p.trans_b,
               .a = {p.a.type},
               .b = {p.b.type},
               .c = {p.c.type},
               .d = {p.d.type}};
  set_format(tile, p.a_format);
  for (const Role role : {Role::scale_a, Role::scale_b}) {
    if (is_blocked(p[role])) tile[role] = {.type = p[role].type, .span = Span::own, .block = p[role].block};
  }
  return canonical(tile);
}

// Of one wave's instruction. A copy from global memory counts as a write.
double lds_cycles(const Gpu& gpu, std::string_view mnemonic) {
  if (mnemonic == "global_load_lds_dwordx4") return 16.0 * gpu.wave / lds_write_rate;
  if (!mnemonic.starts_with("ds_")) return 0;
  const auto has = [&](std::string_view part) { return mnemonic.find(part) != std::string_view::npos; };
  const int bytes = has("_b128") ? 16 : has("_b96") ? 12 : has("_b64") ? 8 : 4;
  const int addresses = has("read2") || has("write2") ? 2 : 1;
  const bool is_wide = has("ds_read_b128") || has("ds_read_b64");
  return 1.0 * addresses * bytes * gpu.wave / (is_wide ? lds_read_rate(gpu) : lds_write_rate);
}

void count_cycles(const Gpu& gpu, const Problem& p, const Plan& plan, Loop& loop) {
  const Instruction mma = instruction_of(gpu, p, plan).value();
  const int waves = threads(gpu, plan) / gpu.wave;
  const double flops = 2.0 * mma.size * mma.size * mma.k * mma.blocks * total(matrix_instructions(loop.instructions));
  loop.matrix_cycles = waves * flops / products_of_parts(p) / mma.flops_per_cycle;
  loop.lds_cycles = static_cast<double>(loop.lds.loop_conflicts) / 2;
  for (const auto& [mnemonic, count] : loop.instructions) loop.lds_cycles += waves * count * lds_cycles(gpu, mnemonic);
}

void check_loop(const Problem& p, const Loop& loop, bool is_whole_kernel, std::vector<std::string>& faults) {
  const int wide_loads =
      total(only(loop.instructions, {"global_load_dwordx4", "global_load_b128", "global_load_lds_dwordx4"}));
  // The epilogue's loads of C and the bias may be narrower, and so may those of block scales and of AWQ's words.
  const int loads = is_whole_kernel || has_block_scales(p)
                        ? wide_loads
                        : total(only(loop.instructions, {"global_load", "flat_load", "buffer_load"}));
  if (matrix_instructions(loop.instructions).empty()) faults.emplace_back("the main loop has no matrix instruction");
  if (wide_loads == 0 || wide_loads != loads) {
    faults.push_back(fmt::format("{} of the main loop's {} global loads take 16 bytes", wide_loads, loads));
  }
  if (loop.compute_bound && loop.lds.loop_conflicts != 0) {
    faults.push_back(fmt::format("the main loop's {} LDS instructions lose {} cycles to bank conflicts",
                                 loop.lds.loop_instructions, loop.lds.loop_conflicts));
  }
}

}  // namespace

LdsUse LoopAuditor::lds_use(const Problem& problem, Plan plan) {
  plan.split_k = plan.stagger_m = plan.stagger_n = 1;
  const std::string name = kernel_name(one_tile(problem, plan, 1), plan, Form::open);
  if (lds_uses_.contains(name)) return lds_uses_.at(name);

  // Two more steps, one for each stage, add nothing but the main loop.
  LdsUse use;
  simulator::Control& control = *rig_.simulator();
  control.count_bank_conflicts(true);
  for (const auto& [steps, sign] : {std::pair{1, -1}, {3, 1}}) {
    const Problem tile = one_tile(problem, plan, steps);
    const Prepared kernel = rig_.context().prepare({tile, rig_.target(), plan, Form::open});
    const Operands operands(rig_, tile, {});
    kernel::Arguments arguments = operands.arguments();
    arguments.alpha = 1;
    const simulator::Counters before = control.counters();
    launch(kernel, arguments, rig_.stream());
    rig_.wait();
    use.loop_instructions += sign * (control.counters().lds_instructions - before.lds_instructions);
    use.loop_conflicts += sign * (control.counters().bank_conflicts - before.bank_conflicts);
    use.bytes = rig_.device().usage(kernel.functions[0], kernel.schedule.launches[0].threads, 0).shared_bytes;
  }
  control.count_bank_conflicts(false);
  return lds_uses_[name] = use;
}

Loop LoopAuditor::examine(const Problem& problem, const Plan& plan, Form form, Audit& audit) {
  Loop loop{.lds = lds_use(problem, plan), .compute_bound = is_compute_bound(problem, rig_.target())};
  if (audit.resources.shared_bytes != loop.lds.bytes) {
    audit.faults.push_back(fmt::format("the kernel has {} bytes of LDS, but {} in the simulator",
                                       audit.resources.shared_bytes, loop.lds.bytes));
  }
  const Listing listing = read_listing(audit.assembly, audit.name);
  // The first two K tiles are fetched before the loop.
  const bool is_short =
      form != Form::open && ceil_div(ceil_div(problem.k, plan.tile_k), plan.split_k * plan.waves_k) <= 2;
  loop.instructions = is_short ? listing.all : listing.loop;
  if (loop.compute_bound || plan.mma_m != 0) check_loop(problem, loop, is_short, audit.faults);
  if (const std::optional<Gpu> gpu = gpu_of(rig_.target()); gpu && is_cdna(*gpu) && plan.mma_m != 0) {
    count_cycles(*gpu, problem, plan, loop);
    if (instruction_of(*gpu, problem, plan).value().flops_per_cycle < instructions(*gpu, problem)[0].flops_per_cycle)
      audit.faults.emplace_back("the main loop's matrix instruction runs at half rate");
  }
  // The skinny family has no prefetch: its other waves cover the wait.
  if (listing.stalls && plan.family->name != "skinny") {
    audit.faults.emplace_back("the main loop waits for its prefetch before it multiplies");
  }
  return loop;
}

}  // namespace gemmjit::amd
