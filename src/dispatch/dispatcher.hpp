// Carries out what the policy decides, until a problem has its kernel.
#pragma once

#include "src/dispatch/kernel_loader.hpp"
#include "src/dispatch/problem_log.hpp"

namespace gemmjit {

// Problems are canonical, and the device is the calling thread's current one.
class Dispatcher {
 public:
  Dispatcher(const Options& options, KernelSupply& supply);

  // If the caller may go without, the result may have no functions.
  Prepared prepare(Device& device, const Problem& problem, Demands demands);

  // Exactly this kernel. Throws an Error that gives the reason if the plan is refused.
  Prepared prepare(Device& device, const KernelSpec& spec);

  // Makes ready the few kernels that cover a range. In `background` it only starts on them.
  void warm(Device& device, const ProblemRange& range);

  // Puts a problem in the log, as preparing it does.
  void record(const Problem& problem);

  KernelLoader& loader() { return loader_; }

 private:
  bool take_tuned_plan(FirstCall& call);
  void take_step(Device& device, FirstCall& call, const Decision& decision);
  Prepared conclude(Device& device, const FirstCall& call, const Decision& decision,
                    const std::shared_ptr<FetchJob>& job);
  [[noreturn]] void fail_uncached(const KernelSpec& spec) const;

  const Options& options_;
  KernelSupply& supply_;
  KernelLoader loader_;
  std::optional<ProblemLog> log_;
  std::atomic<bool> warned_ = false;
};

}  // namespace gemmjit
