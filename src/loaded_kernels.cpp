#include "src/loaded_kernels.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"

namespace gemmjit {

LoadedKernels::Key LoadedKernels::key_of(Device& device, const KernelSpec& spec) {
  return {&device, kernel_name(spec.problem, spec.plan, spec.form)};
}

std::optional<Prepared> LoadedKernels::bind(Device& device, const KernelSpec& spec) {
  const Key key = key_of(device, spec);
  std::unique_lock lock(mutex_);
  const auto found = kernels_.find(key);
  if (found == kernels_.end()) return std::nullopt;
  lock.unlock();

  Prepared prepared{.device = &device,
                    .plan = spec.plan,
                    .form = spec.form,
                    .shape = arguments(spec.problem, spec.plan).shape,
                    .schedule = schedule(spec.problem, spec.target, spec.plan)};
  for (const Launch& launch : prepared.schedule.launches) {
    prepared.functions.push_back(function(key, found->second, launch));
  }
  return prepared;
}

Function LoadedKernels::function(const Key& key, Kernel& kernel, const Launch& launch) {
  std::unique_lock lock(mutex_);
  if (const auto known = kernel.functions.find(launch.suffix); known != kernel.functions.end()) return known->second;
  lock.unlock();
  Function found = key.first->function(kernel.module, key.second + std::string(launch.suffix), launch.shared_bytes);
  lock.lock();
  return kernel.functions.emplace(launch.suffix, found).first->second;
}

std::vector<KernelSpec> LoadedKernels::open_kernels(Device& device) {
  const std::lock_guard lock(mutex_);
  return open_[&device];
}

std::shared_ptr<Fetch> LoadedKernels::pending(Device& device, const KernelSpec& spec) {
  const Key key = key_of(device, spec);
  const std::lock_guard lock(mutex_);
  const auto found = fetches_.find(key);
  return found != fetches_.end() ? found->second : nullptr;
}

// Also says whether the fetch is new.
std::pair<std::shared_ptr<Fetch>, bool> LoadedKernels::enlist(const FetchRequest& request) {
  Key key = key_of(*request.device, request.spec);
  auto fresh = std::make_shared<Fetch>();
  fresh->request = request;
  const std::lock_guard lock(mutex_);
  if (kernels_.contains(key)) {
    fresh->begun = fresh->done = true;
    return {fresh, false};
  }
  const auto [listed, is_new] = fetches_.emplace(std::move(key), fresh);
  return {listed->second, is_new};
}

bool LoadedKernels::fetch(const FetchRequest& request) {
  for (;;) {
    const auto [listed, is_new] = enlist(request);
    wait(*listed);
    // Another thread's miss says nothing if that thread asked for less.
    if (is_new || !listed->missed) return !listed->missed;
  }
}

std::shared_ptr<Fetch> LoadedKernels::fetch_in_background(const FetchRequest& request) {
  const auto [listed, is_new] = enlist(request);
  if (!is_new) return listed;
  if (request.patient) request.device->watch();
  background_.run([this, fetch = listed] {
    complete(*fetch, fetch->request.patient);
    if (fetch->request.patient) fetch->request.device->unwatch();
  });
  return listed;
}

bool LoadedKernels::load(const FetchRequest& request, bool patient) {
  const auto end_if_stopped = [this] {
    if (stopped_) throw Error(Cause::compiler, "the context is shutting down");
  };
  end_if_stopped();
  Device& device = *request.device;
  device.make_current();
  KernelSpec spec = request.spec;
  Kernel kernel;
  const auto is_urgent = [this] { return waiting_ != 0 || stopped_; };
  // The functions are looked up here so that code which lacks one counts as unloadable, and is compiled again.
  const Loader loader = [&](const std::string& name, const std::string& code) {
    const auto turn = patient ? lulls_.wait(device, is_urgent) : std::unique_lock<std::mutex>();
    if (stopped_) return;  // to throw would say that the code is bad
    kernel = {.module = device.load(code)};
    for (const Launch& launch : schedule(spec.problem, spec.target, spec.plan).launches) {
      kernel.functions[launch.suffix] =
          device.function(kernel.module, name + std::string(launch.suffix), launch.shared_bytes);
    }
  };

  std::optional<Form> stored;
  if (request.any_form) {
    stored = supply_.find_any_form(spec.problem, spec.target, spec.plan, loader);
  } else if (supply_.find(spec, loader)) {
    stored = spec.form;
  }
  if (!stored && !request.may_compile) return false;
  const bool compiled = !stored && supply_.obtain(spec, loader);
  end_if_stopped();
  spec.form = stored.value_or(spec.form);
  ++(compiled ? compiles_ : disk_hits_);
  log_(Level::info, fmt::format("{} the {} kernel {} for {}", compiled ? "compiled" : "loaded", name_of(spec.form),
                                to_string(spec.plan), to_string(spec.problem)));

  Key key = key_of(device, spec);
  const std::lock_guard lock(mutex_);
  const bool is_new = kernels_.emplace(std::move(key), std::move(kernel)).second;
  if (is_new && spec.form != Form::exact) open_[&device].push_back(spec);
  return true;
}

void LoadedKernels::complete(Fetch& fetch, bool patient) {
  if (fetch.begun.exchange(true)) return;
  try {
    fetch.missed = !load(fetch.request, patient);
  } catch (...) {
    fetch.error = std::current_exception();
  }
  const Key key = key_of(*fetch.request.device, fetch.request.spec);
  const std::lock_guard lock(mutex_);
  if (!fetch.error) fetches_.erase(key);
  fetch.done = true;
  fetched_.notify_all();
}

void LoadedKernels::wait(Fetch& fetch) {
  complete(fetch, false);
  std::unique_lock lock(mutex_);
  if (!fetch.done) {
    ++waiting_;
    fetched_.wait(lock, [&] { return fetch.done.load(); });
    --waiting_;
  }
  if (!fetch.error) return;
  std::erase_if(fetches_, [&](const auto& listed) { return listed.second.get() == &fetch; });
  std::rethrow_exception(fetch.error);
}

// Those that start meanwhile are not waited for, or a busy application could keep this from ever returning.
void LoadedKernels::wait_for_all() {
  std::unique_lock lock(mutex_);
  const auto listed = fetches_;
  ++waiting_;
  fetched_.wait(lock, [&] {
    return std::all_of(listed.begin(), listed.end(), [](const auto& entry) { return entry.second->done.load(); });
  });
  --waiting_;
  lock.unlock();
  std::exception_ptr first;
  for (const auto& [key, fetch] : listed) {
    try {
      wait(*fetch);
    } catch (...) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

void LoadedKernels::stop() {
  if (!background_.is_busy()) return;
  stopped_ = true;
  supply_.compiler().cancel();
  background_.wait();
}

}  // namespace gemmjit
