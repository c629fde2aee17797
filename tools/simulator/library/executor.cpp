// The executor's scheduling. Its checks of memory are in executor_memory.cpp.
#include "simulator/library/executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <deque>
#include <numeric>
#include <utility>

#include "simulator/library/architecture.hpp"

namespace gemmjit::simulator {
namespace {

// The bare switch, since a faulting lane is dropped without unwinding, which boost::context::fiber does not allow.
namespace fibers = boost::context::detail;

// Not a power of two, or the tops of all stacks would share a few cache sets.
constexpr size_t stack_bytes = (size_t{64} << 10) + 1216;

// Kept from launch to launch, since fresh pages are slow, and never destroyed, since a program may launch as it exits.
struct Reused {
  struct Shared {
    Allocation bytes{size_t{256} << 10, 0};
    RaceDetector races;
  };
  std::deque<Shared> shared;
  std::unique_ptr<Allocation> stacks;
};

Reused& reused(size_t workgroups, size_t stacks) {
  static auto* const kept = new Reused;
  while (kept->shared.size() < workgroups) kept->shared.emplace_back();
  if (!kept->stacks || kept->stacks->bytes() < stacks * stack_bytes)
    kept->stacks = std::make_unique<Allocation>(stacks * stack_bytes, 0);
  return *kept;
}

// Launches of one kernel take turns to run their clusters forwards, backwards and scattered.
uint64_t stride_for(uint64_t launch, uint64_t count) {
  if (launch % 3 == 0) return 1;
  uint64_t stride = launch % 3 == 1 ? count - 1 : count * 5 / 8 + launch / 3;
  while (std::gcd(stride, count) != 1) ++stride;
  return stride;
}

}  // namespace

void fault(const Lane& lane, std::string_view what, int code) {
  const std::string where = lane.doing.empty() ? "" : fmt::format(" (at {})", lane.doing);
  throw Failure{
      code, fmt::format("thread {} of workgroup {} {}{}", lane.thread, lane.wave->workgroup->position.x, what, where)};
}

Executor::Executor(const Dispatch& dispatch, const Memory& memory, Counters& counters)
    : dispatch_(dispatch),
      counters_(counters),
      state_(dispatch.function->module->state()),
      wave_size_(wave_size(state_.arch)),
      static_bytes_(dispatch.function->module->lds_bytes()),
      dynamic_offset_((static_bytes_ + 1023) / 1024 * 1024),
      shared_bytes_(dispatch.dynamic_shared_bytes == 0 ? static_bytes_
                                                       : dynamic_offset_ + dispatch.dynamic_shared_bytes),
      global_(memory, dispatch.function->module->device(),
              {reinterpret_cast<Address>(state_.image_begin), reinterpret_cast<Address>(&state_ + 1)},
              dispatch.starts_early),
      banks_(state_.arch),
      workgroups_(dispatch.cluster) {
  const Index size = dispatch.block;
  const uint32_t threads = size.x * size.y * size.z;
  const uint32_t waves = (threads + wave_size_ - 1) / wave_size_;
  lanes_.resize(size_t{threads} * dispatch.cluster);
  waves_.resize(size_t{waves} * dispatch.cluster);
  Reused& kept = reused(dispatch.cluster, lanes_.size() + 1);
  for (uint32_t rank = 0; rank < dispatch.cluster; ++rank) {
    workgroups_[rank] = {.rank = rank,
                         .waves = std::span(waves_).subspan(size_t{rank} * waves, waves),
                         .shared = kept.shared[rank].bytes.data(),
                         .races = &kept.shared[rank].races};
  }
  for (uint32_t i = 0; i < waves_.size(); ++i) {
    const uint32_t first = i % waves * wave_size_;
    waves_[i] = {.workgroup = &workgroups_[i / waves],
                 .index = i,
                 .lanes = std::span(lanes_).subspan(i / waves * threads + first, std::min(wave_size_, threads - first)),
                 .clock = Clock(first_wave + waves_.size())};
    order_.push_back(&waves_[i]);
  }
  for (uint32_t id = 0; id < lanes_.size(); ++id) {
    const uint32_t i = id % threads;
    lanes_[id] = {.wave = &waves_[id / threads * waves + i / wave_size_],
                  .index = i % wave_size_,
                  .thread = i,
                  .id = id,
                  .position = {i % size.x, i / size.x % size.y, i / size.x / size.y}};
  }

  // The arguments lie after the last stack, so that reading them needs no check.
  arguments_ = kept.stacks->data() + lanes_.size() * stack_bytes;
  std::ranges::copy(dispatch.arguments, arguments_);
  state_.grid_size = dispatch.grid;
  state_.block_size = size;
  state_.stacks_begin = kept.stacks->range().begin;
  state_.stacks_bytes = kept.stacks->bytes();
  offer_services();
}

void Executor::run() {
  running = this;
  ++counters_.launches;
  if (dispatch_.starts_early) ++counters_.early_launches;
  const uint64_t launch = dispatch_.function->launches++;
  const uint64_t count = uint64_t{dispatch_.grid.x} / dispatch_.cluster * dispatch_.grid.y * dispatch_.grid.z;
  const uint64_t stride = stride_for(launch, count);
  try {
    // Neighbouring clusters, and the same one in consecutive launches, give their waves opposite priorities.
    uint64_t index = launch % 3 == 0 ? 0 : stride % count;
    for (uint64_t done = 0; done < count; ++done, index = (index + stride) % count) {
      run_cluster(index, (index + launch) % 2 == 0);
    }
    finish_launch();
  } catch (const Failure& failure) {
    throw Failure{failure.code, fmt::format("in {}, {}", dispatch_.function->name, failure.message)};
  }
}

void Executor::run_cluster(uint64_t index, bool backwards) {
  const Index grid = dispatch_.grid;
  cluster_start_ = tick();
  tile_skipped_ = tile_taken_ = false;
  resident_ = nullptr;
  for (Workgroup& workgroup : workgroups_) {
    const uint64_t at = index * dispatch_.cluster + workgroup.rank;
    workgroup.position = {static_cast<unsigned>(at % grid.x), static_cast<unsigned>(at / grid.x % grid.y),
                          static_cast<unsigned>(at / grid.x / grid.y)};
    workgroup.live_waves = workgroup.waves.size();
    if (is_poisoned_) continue;
    std::memset(workgroup.shared, 0xff, shared_bytes_);
    for (Barrier& barrier : workgroup.barriers) barrier = {};
  }
  if (!std::exchange(is_poisoned_, true)) std::memset(state_.lds_begin, 0xff, static_bytes_);
  for (Wave& wave : waves_) {
    wave.live = wave.ready = ~Lanes{0} >> (64 - wave.lanes.size());
    wave.waited = 0;
    order_[backwards ? waves_.size() - 1 - wave.index : wave.index] = &wave;
  }
  start_cluster();

  // Which tiles a cluster has is the same for all its lanes, so one can tell that none of them is sampled.
  resume(*order_[0], 1);
  if ((order_[0]->live & 1) == 0 && tile_skipped_ && !tile_taken_) return;
  is_poisoned_ = false;
  run_wave(*order_[0]);

  for (;;) {
    const auto next = std::ranges::find_if(order_, [](const Wave* wave) { return wave->ready != 0 && !wave->parked; });
    if (next != order_.end()) {
      run_wave(**next);
    } else if (std::ranges::all_of(waves_, [](const Wave& wave) { return wave.live == 0; })) {
      return;
    } else if (!make_progress()) {
      report_deadlock();
    }
  }
}

void Executor::run_wave(Wave& wave) {
  wave.yields = false;
  do {
    resume(wave, ~Lanes{0});
    if (wave.gathered != 0) meet(wave);
  } while (wave.ready != 0 && !wave.parked && !wave.yields);
  if (dispatch_.count_bank_conflicts) banks_.settle(counters_);
  if (wave.live == 0) retire(wave);
}

// Runs each collective whose lanes have all come.
void Executor::meet(Wave& wave) {
  constexpr const char* parted = "waits in vain: only some lanes of its wave reach an instruction that needs them all";
  for (Lanes left = wave.gathered; left != 0;) {
    const Lane& first = wave.first(left);
    const Lanes partners = first.partners & wave.live;
    Lanes come = 0;
    for_each_lane(wave, left & partners,
                  [&](const Lane& lane) { come |= lane.collective == first.collective ? lane.bit() : 0; });
    left &= ~(come | first.bit());
    if (come != partners) continue;
    if ((come & first.bit()) == 0) fault(first, "is not among the lanes that it names");
    if (first.collective->needs_all_lanes && std::cmp_not_equal(std::popcount(come), wave_size_)) fault(first, parted);
    wave.gathered &= ~come;
    wave.ready |= come;
    first.collective->run(*this, wave, come);
  }
  if (wave.gathered == wave.live) fault(wave.first(wave.live), parted);
}

void Executor::retire(Wave& wave) {
  Workgroup& workgroup = *wave.workgroup;
  --workgroup.live_waves;
  for (Barrier& barrier : workgroup.barriers) open_if_full(workgroup, barrier);
  wave_exited(wave);
}

void Executor::arrive(Wave& wave, uint32_t barrier, uint32_t waves, bool waits, Lanes votes) {
  const Lane& lane = wave.first(wave.live);
  Workgroup& workgroup = *wave.workgroup;
  if (barrier >= workgroup.barriers.size()) fault(lane, fmt::format("names barrier {}, of 0 to 15", barrier));
  Barrier& own = workgroup.barriers[barrier];
  if (own.arrived != 0 && own.expected != waves)
    fault(lane, fmt::format("gives barrier {} another count of threads than those that came before it", barrier));
  own.expected = waves;
  ++own.arrived;
  own.votes += std::popcount(votes);
  own.voters += std::popcount(wave.live);
  release(wave, own.clock);
  if (waits) own.waiting.push_back(&wave);
  wave.parked = wave.yields = waits;
  open_if_full(workgroup, own);
}

void Executor::open_if_full(Workgroup& workgroup, Barrier& barrier) {
  if (barrier.arrived == 0 || barrier.arrived < (barrier.expected != 0 ? barrier.expected : workgroup.live_waves))
    return;
  for (Wave* wave : barrier.waiting) {
    wave->clock.join(barrier.clock);
    wave->votes = barrier.votes;
    wave->voters = barrier.voters;
    wave->parked = false;
  }
  barrier.arrived = barrier.votes = barrier.voters = 0;
  barrier.waiting.clear();
  barrier.clock.clear();
}

// Lists the first stuck thread of each run of waves that wait for the same.
void Executor::report_deadlock() const {
  std::string text = "the threads deadlock:";
  std::string last;
  for (const Wave& wave : waves_) {
    if (wave.live == 0) continue;
    const Lane& lane = wave.first(wave.live != wave.gathered ? wave.live & ~wave.gathered : wave.live);
    const std::string what = fmt::format("of workgroup {} waits at {}{}", wave.workgroup->position.x,
                                         lane.doing.empty() ? "a barrier" : lane.doing, awaited_by(lane));
    if (what != std::exchange(last, what)) text += fmt::format("\n  thread {} {}", lane.thread, what);
  }
  throw Failure{launch_failed, text};
}

void Executor::enter(Workgroup& workgroup) {
  if (resident_ != nullptr) {
    std::memcpy(resident_->shared, state_.lds_begin, static_bytes_);
    std::memcpy(state_.lds_begin, workgroup.shared, static_bytes_);
  }
  resident_ = &workgroup;
  state_.block = workgroup.position;
  state_.dynamic_shared = workgroup.shared + dynamic_offset_;
}

void Executor::resume(Wave& wave, Lanes lanes) {
  if (wave.workgroup != resident_) enter(*wave.workgroup);
  wave_ = &wave;
  runnable_ = lanes;
  if ((wave.ready & lanes) != 0) switch_to_next(&scheduler_);
  if (failure_) throw Failure(*failure_);
}

// Goes to the first lane of the wave that can run, else to the scheduler. Whoever is resumed learns where the caller
// stopped, and stores that at `save`.
inline void Executor::switch_to_next(void** save) {
  constexpr auto start = [](fibers::transfer_t from) {
    *static_cast<void**>(from.data) = from.fctx;
    running->dispatch_.function->entry->call(running->arguments_);
    Lane& lane = *running->lane_;
    lane.wave->live &= ~lane.bit();
    lane.wave->ready &= ~lane.bit();
    lane.context = nullptr;
    lane.polls = 0;
    running->switch_to_next(&running->finished_);
  };
  void* next = scheduler_;
  if (const Lanes ready = wave_->ready & runnable_; ready != 0) {
    lane_ = &wave_->first(ready);
    state_.thread = lane_->position;
    state_.lane = lane_->index;
    next = lane_->context;
    if (next == nullptr) next = fibers::make_fcontext(arguments_ - size_t{lane_->id} * stack_bytes, stack_bytes, start);
  }
  const fibers::transfer_t from = fibers::jump_fcontext(next, save);
  *static_cast<void**>(from.data) = from.fctx;
}

void Executor::sleep() {
  wave_->ready &= ~lane_->bit();
  switch_to_next(&lane_->context);
}

void Executor::gather(const Collective& collective, void* operands, Lanes partners) {
  lane_->collective = &collective;
  lane_->operands = operands;
  lane_->partners = partners;
  wave_->gathered |= lane_->bit();
  sleep();
}

// No exception can pass through a kernel's frames, so a lane that faults goes back to the scheduler for good.
template <typename Body>
void Executor::serve(const Body& body) {
  try {
    return body(*running, *running->lane_);
  } catch (const Failure& failure) {
    running->failure_ = failure;
  } catch (const std::exception& error) {
    running->failure_ = {unknown, error.what()};
  }
  running->runnable_ = 0;
  running->sleep();
}

void Executor::offer_services() {
  static const auto* const barrier =
      new Collective{[](Executor& self, Wave& wave, Lanes) { self.arrive(wave, 0, 0, true); }};
  state_.services = {
      .barrier = [] { running->gather(*barrier); },
      .execute =
          [](unsigned instruction, void* operands) {
            serve([&](Executor& self, Lane& lane) { self.execute(lane, instruction, operands); });
          },
      .access = [](auto... arguments) { serve([&](Executor& self, Lane&) { self.access(arguments...); }); },
      .atomic =
          [](Address address, Address bytes) {
            serve([&](Executor& self, Lane& lane) { self.use_atomically(lane, address, bytes, true, true, {}); });
          },
      .fence = [] { running->fence(*running->wave_, {.acquires = true, .releases = true}); },
      .is_sampled = [](auto... tile) { return running->is_sampled({tile...}); },
  };
}

bool Executor::is_sampled(const Region& tile) {
  const auto overlaps = [&](const Region& region) {
    return region.batch == tile.batch && region.row < tile.row + tile.rows && tile.row < region.row + region.rows &&
           region.column < tile.column + tile.columns && tile.column < region.column + region.columns;
  };
  const bool taken = dispatch_.sample.empty() || std::ranges::any_of(dispatch_.sample, overlaps);
  (taken ? tile_taken_ : tile_skipped_) = true;
  return taken;
}

}  // namespace gemmjit::simulator
