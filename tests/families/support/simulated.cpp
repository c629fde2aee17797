#include "simulated.hpp"

#include <fmt/core.h>

#include <set>

#include "jit/error.hpp"
#include "jit/printable.hpp"
#include "tools/check/sampling.hpp"

namespace gemmjit::testing {

Simulated::Simulated(const Target& target) : rig_({.context = {.supply = {.cache = "off"}}, .simulate = target}) {}

std::string Simulated::failure(const Problem& problem, std::span<const Prepared> kernels, const Call& call,
                               std::span<const Data> all_data) {
  const Operands operands(rig_, problem, {.scratch_bytes = kernels.front().schedule.scratch_bytes});
  const helper::Point tile = tile_of(problem, kernels.front().plan);
  const bool is_large = (operands.bytes() > 16 << 20 || problem.batch > 100) && reductions_of(problem).empty();
  try {
    for (const Data& data : with_extremes(problem, all_data)) {
      Trial trial(rig_, operands, call, data, is_large ? sample_tiles(problem, tile) : std::vector<helper::Box>{});
      std::set<uint64_t> checksums;
      for (const Prepared& kernel : kernels) {
        const Finding finding = trial.judge([&] { launch(kernel, trial.arguments(), rig_.stream()); }, tile);
        if (!finding.failure.empty()) return fmt::format("{} form, {}", name_of(kernel.form), finding.failure);
        checksums.insert(finding.checksum);
      }
      if (checksums.size() > 1) return fmt::format("{} data: the bits differ", data.name);
    }
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

void Simulated::check(const Problem& problem, const Plan& plan, std::span<const Form> in_forms, const Call& call,
                      std::span<const Data> data) {
  std::string line = fmt::format("{} alpha={} beta={} plan={}", to_string(problem), to_string(call.alpha),
                                 to_string(call.beta), to_string(plan));
  if (is_routed(problem)) line += fmt::format(" routing={}", name_of(call.routing));
  INFO(fmt::format("--target {} -e {}", to_string(target()), shell_word(line)));
  std::vector<Prepared> kernels;
  try {
    for (const Form form : in_forms) kernels.push_back(rig_.context().prepare({problem, target(), plan, form}));
  } catch (const Error& error) {
    FAIL_CHECK(std::string(error.what()));
    return;
  }
  CHECK(failure(problem, kernels, call, data) == "");
}

}  // namespace gemmjit::testing
