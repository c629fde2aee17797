#include "tools/check/prefetch.hpp"

#include <fmt/core.h>

#include "jit/error.hpp"
#include "jit/planner.hpp"

namespace gemmjit {

Prefetch::Prefetch(KernelSupply& supply, std::vector<KernelSpec> kernels)
    : kernels_(std::move(kernels)), done_(kernels_.size()) {
  // Where there are CPUs to spare, one stays free for the thread that feeds the GPU.
  const int jobs = supply.compiler().jobs();
  for (int i = jobs > 4 ? 1 : 0; i < jobs; ++i) threads_.emplace_back([this, &supply] { work(supply); });
}

Prefetch::~Prefetch() { started_ = kernels_.size(); }

void Prefetch::work(KernelSupply& supply) {
  for (size_t i = started_++; i < kernels_.size(); i = started_++) {
    try {
      const KernelSpec& kernel = kernels_[i];
      const std::string_view reason = refusal(kernel.problem, kernel.target, kernel.plan);
      if (!reason.empty()) throw Error(Cause::unsupported, fmt::format("the plan is refused: {}", reason));
      supply.obtain(kernel, [](const std::string& /*name*/, const std::string& /*code*/) {});
      done_[i].set_value();
    } catch (...) {
      done_[i].set_exception(std::current_exception());
    }
  }
}

const KernelSpec& Prefetch::next() {
  const size_t index = taken_++;
  done_.at(index).get_future().get();
  return kernels_[index];
}

}  // namespace gemmjit
