// The first call for a problem: which kernel serves it, and whether it waits. The three modes are here.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "jit/error.hpp"
#include "src/loaded_kernels.hpp"
#include "src/problem_log.hpp"
#include "src/shape_history.hpp"

namespace gemmjit {

class Dispatch {
 public:
  Dispatch(const Options& options, KernelSupply& supply, LoadedKernels& kernels);

  // Without `may_wait`, it waits only if no loaded kernel can serve.
  Prepared prepare(Device& device, const Problem& problem, bool may_wait);

  // See Context.
  Prepared prepare_if_ready(Device& device, const Problem& problem);
  void record(const Problem& problem);

  // Exactly this kernel.
  Prepared prepare(Device& device, const KernelSpec& spec);
  void start(Device& device, const KernelSpec& spec);

  [[nodiscard]] uint64_t wait_ns() const { return wait_ns_; }

 private:
  // In these, the spec's form is not yet chosen.
  Prepared wait_for(Device& device, KernelSpec spec);
  Prepared serve_meanwhile(Device& device, const KernelSpec& spec);
  Prepared serve_from_cache(Device& device, const KernelSpec& spec);
  std::optional<Prepared> loaded_form(Device& device, KernelSpec spec);
  std::optional<Prepared> stored_form(Device& device, const KernelSpec& spec);
  std::optional<Prepared> open_twin(Device& device, const KernelSpec& spec, Form widest);
  std::optional<Prepared> loaded_stand_in(Device& device, const KernelSpec& spec);
  std::optional<Prepared> loaded_or_stored_stand_in(Device& device, const KernelSpec& spec);
  std::optional<Prepared> awaited_stand_in(Device& device, const KernelSpec& spec);
  std::optional<Prepared> first_stored(Device& device, const std::vector<KernelSpec>& specs);
  std::shared_ptr<Fetch> pending_form(Device& device, KernelSpec spec);
  std::shared_ptr<Fetch> start_any_form(Device& device, KernelSpec spec);

  [[nodiscard]] Error not_cached(const KernelSpec& spec) const;
  void warn_once(const std::string& message);

  const Options& options_;
  KernelSupply& supply_;
  LoadedKernels& kernels_;
  ShapeHistory history_;
  std::mutex starting_;
  std::optional<ProblemLog> log_;
  std::atomic<uint64_t> wait_ns_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace gemmjit
