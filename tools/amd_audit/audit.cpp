#include "tools/amd_audit/audit.hpp"

#include <fmt/core.h>

#include "jit/families/amd_gpu.hpp"
#include "jit/integers.hpp"
#include "jit/planner.hpp"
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
  return canonical({.m = plan.tile_m,
                    .n = plan.tile_n,
                    .k = int64_t{steps} * plan.tile_k,
                    .trans_a = p.trans_a,
                    .trans_b = p.trans_b,
                    .a = {p.a.type},
                    .b = {p.b.type},
                    .c = {p.c.type},
                    .d = {p.d.type}});
}

void check_launch(const Launch& launch, const Resources& resources, int lds_bytes, std::vector<std::string>& faults) {
  const auto expect = [&](std::string_view what, int64_t found, int64_t wanted) {
    if (found == wanted) return;
    faults.push_back(fmt::format("the code object has {} {} in kernel{}, not {}", found, what, launch.suffix, wanted));
  };
  expect("bytes of spills", resources.scratch_bytes, 0);
  expect("bytes of arguments", resources.argument_bytes, sizeof(kernel::Arguments));
  expect("threads", resources.max_threads, launch.threads);
  expect("bytes of LDS", resources.shared_bytes + int64_t{launch.shared_bytes}, lds_bytes);
}

void check_loop(Audit& audit, bool is_whole_kernel) {
  const int wide_loads = total(only(audit.loop, {"global_load_dwordx4", "global_load_b128"}));
  // The epilogue's loads of C and the bias may be narrower.
  const int loads = is_whole_kernel ? wide_loads : total(only(audit.loop, {"global_load", "flat_load", "buffer_load"}));
  if (matrix_instructions(audit.loop).empty()) audit.faults.emplace_back("the main loop has no matrix instruction");
  if (wide_loads == 0 || wide_loads != loads) {
    audit.faults.push_back(fmt::format("{} of the main loop's {} global loads take 16 bytes", wide_loads, loads));
  }
  if (audit.compute_bound && audit.lds.loop_conflicts != 0) {
    audit.faults.push_back(fmt::format("the main loop's {} LDS instructions lose {} cycles to bank conflicts",
                                       audit.lds.loop_instructions, audit.lds.loop_conflicts));
  }
}

}  // namespace

LdsUse Auditor::lds_use(const Problem& problem, Plan plan) {
  plan.split_k = 1;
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

Audit Auditor::audit(const Problem& problem, const Plan& plan, Form form) {
  const Target& target = rig_.target();
  const std::string name = kernel_name(problem, plan, form);
  std::string code;
  supply_.obtain({problem, target, plan, form},
                 [&](const std::string& /*name*/, const std::string& object) { code = object; });
  Audit audit{.resources = resources_of(code, name),
              .lds = lds_use(problem, plan),
              .compute_bound = is_compute_bound(problem, target)};
  for (const Launch& launch : gemmjit::schedule(problem, target, plan).launches) {
    const Resources resources = resources_of(code, name + std::string(launch.suffix));
    check_launch(launch, resources, launch.suffix.empty() ? audit.lds.bytes : 0, audit.faults);
  }

  const std::string text = supply_.compiler().disassemble(target.arch, code);
  if (text.find("_atomic_") != std::string::npos) audit.faults.emplace_back("the module has an atomic instruction");
  const Listing listing = read_listing(text, name);
  // The first two K tiles are fetched before the loop.
  const bool is_short =
      form != Form::open && ceil_div(ceil_div(problem.k, plan.tile_k), plan.split_k * plan.waves_k) <= 2;
  audit.loop = is_short ? listing.all : listing.loop;
  if (audit.compute_bound || plan.mma_m != 0) check_loop(audit, is_short);
  // The skinny family has no prefetch: its other waves cover the wait.
  if (listing.stalls && plan.family->name != "skinny") {
    audit.faults.emplace_back("the main loop waits for its prefetch before it multiplies");
  }
  return audit;
}

}  // namespace gemmjit::amd
