#include "src/dispatch/kernel_loader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "jit/compile/quiet_thread.hpp"
#include "jit/error.hpp"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
#include "src/supply/substitutes.hpp"

namespace gemmjit {

using namespace std::chrono_literals;

Decision KernelLoader::decide(Device& device, const FirstCall& call) {
  const std::lock_guard lock(mutex_);
  return gemmjit::decide(call, devices_[&device].inventory);
}

std::optional<Prepared> KernelLoader::bind(Device& device, const KernelSpec& spec) {
  const std::string name = spec.name();
  Prepared prepared{.device = &device,
                    .plan = spec.plan,
                    .form = spec.form,
                    .shape = arguments(spec.problem, spec.plan).shape,
                    .schedule = schedule(spec.problem, spec.target, spec.plan)};
  const std::lock_guard lock(mutex_);
  const auto found = devices_[&device].loaded.find(name);
  if (found == devices_[&device].loaded.end()) return std::nullopt;
  for (const Launch& launch : prepared.schedule.launches) {
    // An open kernel may have a launch that the problem it was loaded for did without.
    Function& function = found->second.functions[launch.suffix];
    if (function == nullptr)
      function = device.function(found->second.module, name + std::string(launch.suffix), launch.shared_bytes);
    prepared.functions.push_back(function);
  }
  return prepared;
}

std::shared_ptr<FetchJob> KernelLoader::enlist(const Fetch& fetch, bool retry, bool& is_new) {
  auto job = std::make_shared<FetchJob>(fetch);
  const std::lock_guard lock(mutex_);
  OnDevice& known = devices_[fetch.device];
  const State state = known.inventory.state_of(fetch.spec);
  is_new = state == State::absent || (state == State::failed && retry);
  if (state == State::loaded) {
    job->begun = job->done = true;
    return job;
  }
  if (!is_new) return known.jobs.at(fetch.spec.name());
  known.inventory.set(fetch.spec, State::pending);
  if (fetch.may_compile) known.inventory.note_compile(fetch.spec);
  return known.jobs[fetch.spec.name()] = job;
}

bool KernelLoader::get(const Fetch& fetch) {
  for (bool is_new = false;;) {
    const std::shared_ptr<FetchJob> job = enlist(fetch, true, is_new);
    complete(*job, false);  // one that is still queued does not wait for those ahead of it
    const Counted waiting(waiting_);
    job->done.wait(false);
    if (job->error) std::rethrow_exception(job->error);
    // Another thread's miss says nothing if that thread asked for less.
    if (is_new || !job->missed) return !job->missed;
  }
}

std::shared_ptr<FetchJob> KernelLoader::start(const Fetch& fetch, bool retry) {
  bool is_new = false;
  const std::shared_ptr<FetchJob> job = enlist(fetch, retry, is_new);
  if (!is_new) return job;
  fetch.device->expect_threads();
  if (fetch.is_deferred) fetch.device->watch();
  // With a compile on every CPU, the application's own threads would wait their turn for milliseconds.
  const int jobs = supply_.compiler().jobs();
  const int most = options_.mode == Mode::background && options_.supply.compiler.jobs == 0 ? (jobs + 1) / 2 : jobs;
  std::unique_lock lock(mutex_);
  queue_.push_back(job);
  if (threads_ >= most) return job;
  ++threads_;
  lock.unlock();
  try {
    quiet_thread([this] { work(); }).detach();
  } catch (const std::system_error&) {
    work();
  }
  return job;
}

void KernelLoader::work() {
  std::unique_lock lock(mutex_);
  while (!queue_.empty()) {
    const std::shared_ptr<FetchJob> job = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    complete(*job, true);
    if (job->fetch.is_deferred) job->fetch.device->unwatch();
    lock.lock();
  }
  if (--threads_ == 0) idle_.notify_all();
}

void KernelLoader::complete(FetchJob& job, bool in_background) {
  if (job.begun.exchange(true)) return;
  State state = State::absent;
  try {
    job.missed = !run(job.fetch, in_background);
  } catch (const Error& error) {
    job.error = std::current_exception();
    if (error.cause() != Cause::out_of_memory) state = State::failed;  // memory may come free
  } catch (...) {
    job.error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  OnDevice& known = devices_[job.fetch.device];
  known.inventory.set(job.fetch.spec, state);
  if (state != State::failed) known.jobs.erase(job.fetch.spec.name());
  if (in_background && !unreported_) unreported_ = job.error;
  job.done = true;
  job.done.notify_all();
}

// Makes `spec` the kernel that was found, if any.
Stored KernelLoader::look_up_any(KernelSpec& spec) {
  Stored stored = supply_.look_up(spec, ListOpen::on_a_miss);
  if (!stored.form && !supply_.tuned(spec.problem, spec.target)) {
    if (const std::vector<KernelSpec> close = close_equivalents(spec, stored.open); !close.empty()) {
      spec = close.front();
      return {};
    }
  }
  spec.form = stored.form.value_or(spec.form);
  return stored;
}

bool KernelLoader::run(const Fetch& fetch, bool in_background) {
  Device& device = *fetch.device;
  KernelSpec spec = fetch.spec;
  const auto is_too_late = [&] { return in_background && finishing_; };
  if (is_too_late() && (!fetch.may_compile || supply_.compiler().cancelled())) return false;
  Loaded kernel;
  // The functions are looked up here so that code which lacks one counts as unloadable, and is compiled again.
  const Loader loader = [&](const std::string& name, const std::string& code) {
    if (in_background && !finishing_) device.make_current();
    const auto turn = in_background && fetch.is_deferred ? wait_for_quiet(device) : std::unique_lock<std::mutex>();
    if (is_too_late()) return;
    kernel = {.module = device.load(code)};
    for (const Launch& launch : schedule(spec.problem, spec.target, spec.plan).launches) {
      kernel.functions[launch.suffix] =
          device.function(kernel.module, name + std::string(launch.suffix), launch.shared_bytes);
    }
  };

  Copies copies = fetch.any_form ? look_up_any(spec).copies : fetch.copies;
  const bool found = !copies.empty() ? supply_.load(spec, std::move(copies), loader)
                                     : !fetch.may_compile && supply_.find(spec, loader);
  if (!found && !fetch.may_compile) return false;
  const bool compiled = !found && supply_.obtain(spec, loader);
  if (kernel.module == nullptr) return false;
  ++(compiled ? compiles : disk_hits);
  options_.log(Level::info, fmt::format("{} the {} kernel {} for {}", compiled ? "compiled" : "loaded",
                                        name_of(spec.form), to_string(spec.plan), to_string(spec.problem)));
  const std::lock_guard lock(mutex_);
  devices_[&device].loaded.emplace(spec.name(), std::move(kernel));
  devices_[&device].inventory.set(spec, State::loaded);
  return true;
}

// A load holds launches up even on an idle GPU, so a pause in the calls suits it best. But an application that never
// pauses, or never lets its GPU catch up, has to get its kernel too. Keep the lock until the load is done.
std::unique_lock<std::mutex> KernelLoader::wait_for_quiet(Device& device) {
  constexpr uint64_t calls_for_one_held_up = 2000;
  const auto start = std::chrono::steady_clock::now();
  const uint64_t at_start = device.watched_calls();
  std::unique_lock lock(mutex_);
  OnDevice& known = devices_[&device];
  lock.unlock();
  std::unique_lock turn(known.turn);
  while (waiting_ == 0 && !finishing_) {
    const uint64_t calls = device.watched_calls();
    const bool idle = device.has_passed_marks();
    if (idle && calls - known.calls_at_last_load >= calls_for_one_held_up) break;

    std::this_thread::sleep_for(500us);
    const auto waited = std::chrono::steady_clock::now() - start;
    // A thread that waits for the GPU, or plans a call, is not pausing.
    const bool paused = idle && first_calls == 0 && device.watched_calls() == calls;
    // A pause that had begun already may be about to end, unless it is a long one. But kernels that queue go together.
    const bool has_room = calls != at_start || waited > 50ms || calls == known.calls_at_last_load;
    if ((paused && has_room) || waited > 5s) break;
  }
  known.calls_at_last_load = device.watched_calls();
  return turn;
}

// Those that start meanwhile are not waited for, or a busy application could keep this from ever returning.
void KernelLoader::wait_for_all() {
  const Counted waiting(waiting_);
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<FetchJob>> listed;
  for (const auto& [device, known] : devices_) {
    for (const auto& [name, job] : known.jobs) listed.push_back(job);
  }
  lock.unlock();
  for (const std::shared_ptr<FetchJob>& job : listed) job->done.wait(false);
  lock.lock();
  if (unreported_) std::rethrow_exception(std::exchange(unreported_, nullptr));
}

// Or a program that is shorter than a compile would never get a warm cache.
void KernelLoader::finish() {
  finishing_ = true;
  std::unique_lock lock(mutex_);
  const auto is_idle = [this] { return threads_ == 0; };
  if (idle_.wait_for(lock, supply_.stores() ? 10s : 0s, is_idle)) return;
  supply_.compiler().cancel();
  idle_.wait(lock, is_idle);
}

}  // namespace gemmjit
