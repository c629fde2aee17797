#include "simulator/library/executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <optional>
#include <utility>

#include "simulator/library/architecture.hpp"
#include "simulator/library/failure.hpp"
#include "simulator/library/lds.hpp"
#include "simulator/library/matrix.hpp"

namespace gemmjit::simulator {
namespace {

// The bare switch, since a faulting lane is dropped without unwinding, which boost::context::fiber does not allow.
namespace fibers = boost::context::detail;

// Not a power of two, or the tops of all stacks would share a few cache sets.
constexpr size_t stack_bytes = (size_t{64} << 10) + 1216;

enum class Stop { none, barrier, instruction, finished };

struct Lane {
  fibers::fcontext_t context = nullptr;
  Index thread{};
  Stop stop = Stop::none;
  Instruction instruction{};
};

class Executor {
 public:
  Executor(const Dispatch& dispatch, const Memory& memory, Counters& counters);
  void run_workgroup(Index block, bool backwards);

 private:
  // The scheduler's side.
  void run_wave(uint32_t first);
  void resume(uint32_t first, uint32_t end);
  void switch_to(uint32_t lane, fibers::fcontext_t* save);

  // A lane's side.
  static void start(fibers::transfer_t from);
  void yield(Stop stop);
  void fault(hipError_t code, const std::string& what);
  void access(Address address, size_t bytes, size_t alignment, bool write, const void* site);
  void access_global(Address address, size_t bytes, bool write);
  bool is_sampled(const Region& tile);

  static inline Executor* running = nullptr;

  const Dispatch& dispatch_;
  const Memory& memory_;
  Counters& counters_;
  State& state_;
  const uint32_t wave_size_;
  const Numerics numerics_;
  const Range lds_;
  std::vector<Lane> lanes_;
  std::vector<Registers> registers_;
  RaceDetector races_;
  BankCounter banks_;
  std::array<Range, 2> recent_{};  // of global memory

  fibers::fcontext_t scheduler_ = nullptr;
  uint32_t lane_ = 0;
  uint32_t end_ = 0;  // of the lanes that run before the scheduler does again
  bool lds_is_poisoned_ = false;
  bool tile_skipped_ = false;
  bool tile_taken_ = false;
  std::optional<Failure> failure_;
};

char* stacks() {
  static const auto* const pages = new Allocation(max_threads * stack_bytes, 0);
  return pages->data();
}

Executor::Executor(const Dispatch& dispatch, const Memory& memory, Counters& counters)
    : dispatch_(dispatch),
      memory_(memory),
      counters_(counters),
      state_(dispatch.function->module->state()),
      wave_size_(wave_size(state_.arch)),
      numerics_(numerics_of(state_.arch)),
      lds_{reinterpret_cast<Address>(state_.lds_begin), reinterpret_cast<Address>(state_.lds_end)},
      lanes_(size_t{dispatch.block.x} * dispatch.block.y * dispatch.block.z),
      registers_(wave_size_),
      races_(lds_.end - lds_.begin),
      banks_(wave_size_) {
  const Index size = dispatch.block;
  for (uint32_t i = 0; i < lanes_.size(); ++i)
    lanes_[i].thread = {i % size.x, i / size.x % size.y, i / size.x / size.y};
  running = this;
  state_.grid_size = dispatch.grid;
  state_.block_size = size;
  state_.stacks_begin = reinterpret_cast<Address>(stacks());
  state_.stacks_bytes = max_threads * stack_bytes;
  state_.services = {
      .fp8_values = numerics_.fp8_values,
      .bf8_values = numerics_.bf8_values,
      .barrier = [] { running->yield(Stop::barrier); },
      .execute =
          [](Instruction instruction) {
            running->lanes_[running->lane_].instruction = instruction;
            running->yield(Stop::instruction);
          },
      .access = [](auto... arguments) { running->access(arguments...); },
      .is_sampled = [](auto... tile) { return running->is_sampled({tile...}); },
  };
}

void Executor::run_workgroup(Index block, bool backwards) {
  state_.block = block;
  lds_is_poisoned_ = tile_skipped_ = tile_taken_ = false;
  races_.barrier();
  for (Lane& lane : lanes_) lane = {.thread = lane.thread};

  // Which tiles a workgroup has is the same for all its lanes, so one can tell that none of them is sampled.
  const uint32_t waves = (lanes_.size() + wave_size_ - 1) / wave_size_;
  const uint32_t scout = backwards ? (waves - 1) * wave_size_ : 0;
  resume(scout, scout + 1);
  if (lanes_[scout].stop == Stop::finished && tile_skipped_ && !tile_taken_) return;

  for (bool waiting = true; waiting;) {
    for (uint32_t wave = 0; wave < waves; ++wave) run_wave((backwards ? waves - 1 - wave : wave) * wave_size_);
    races_.barrier();
    waiting = false;
    for (Lane& lane : lanes_) {
      if (lane.stop != Stop::barrier) continue;
      lane.stop = Stop::none;
      waiting = true;
    }
  }
}

// Runs a wave until each of its lanes has finished or waits at a barrier.
void Executor::run_wave(uint32_t first) {
  const std::span<Lane> wave = std::span(lanes_).subspan(first, std::min<size_t>(wave_size_, lanes_.size() - first));
  for (;;) {
    resume(first, first + wave.size());
    const auto arrived = std::ranges::count(wave, Stop::instruction, &Lane::stop);
    if (arrived == 0) break;
    const Instruction instruction = wave[0].instruction;
    require(arrived == wave_size_ && std::ranges::count(wave, instruction, &Lane::instruction) == arrived,
            hipErrorLaunchFailure, "only some lanes of a wave reach an instruction that needs them all");
    execute(instruction, registers_, numerics_);
    counters_.matrix_instructions += instruction == Instruction::ds_bpermute ? 0 : 1;
    for (Lane& lane : wave) lane.stop = Stop::none;
  }
  banks_.settle(counters_);
}

void Executor::resume(uint32_t first, uint32_t end) {
  end_ = end;
  switch_to(first, &scheduler_);
  if (failure_) throw Failure(*failure_);
}

// Goes to the first lane from this one on that can run, else to the scheduler. Whoever is resumed learns where the
// caller stopped, and stores that at `save`.
inline void Executor::switch_to(uint32_t lane, fibers::fcontext_t* save) {
  while (lane < end_ && lanes_[lane].stop != Stop::none) ++lane;
  fibers::fcontext_t next = scheduler_;
  if (lane < end_) {
    lane_ = lane;
    state_.thread = lanes_[lane].thread;
    state_.registers = &registers_[lane & (wave_size_ - 1)];
    next = lanes_[lane].context;
    if (next == nullptr) next = fibers::make_fcontext(stacks() + (lane + 1) * stack_bytes, stack_bytes, start);
  } else if (save == &scheduler_) {
    return;
  }
  const fibers::transfer_t from = fibers::jump_fcontext(next, save);
  *static_cast<fibers::fcontext_t*>(from.data) = from.fctx;
}

void Executor::start(fibers::transfer_t from) {
  *static_cast<fibers::fcontext_t*>(from.data) = from.fctx;
  running->dispatch_.function->entry->call(running->dispatch_.arguments.data());
  running->yield(Stop::finished);
}

inline void Executor::yield(Stop stop) {
  lanes_[lane_].stop = stop;
  switch_to(lane_ + 1, &lanes_[lane_].context);
}

void Executor::fault(hipError_t code, const std::string& what) {
  failure_ = {code, fmt::format("thread {} of workgroup {} {}", lane_, state_.block.x, what)};
}

void Executor::access(Address address, size_t bytes, size_t alignment, bool write, const void* site) {
  if ((address & (alignment - 1)) != 0) {
    fault(hipErrorIllegalAddress, fmt::format("makes a misaligned {}-byte access", bytes));
  } else if (lds_.holds(address, bytes)) {
    if (!std::exchange(lds_is_poisoned_, true)) std::memset(state_.lds_begin, 0xff, lds_.end - lds_.begin);
    const LdsAccess lds{static_cast<uint32_t>(address - lds_.begin), static_cast<uint32_t>(bytes), lane_, write};
    if (dispatch_.count_bank_conflicts) banks_.record(lds, site);
    if (races_.races(lds)) {
      fault(hipErrorLaunchFailure, fmt::format("races with another on LDS byte {}: a barrier is missing", lds.offset));
    }
  } else if (!recent_[0].holds(address, bytes) && !recent_[1].holds(address, bytes)) {
    access_global(address, bytes, write);
  }
  if (!failure_) return;
  end_ = 0;
  yield(Stop::finished);
}

void Executor::access_global(Address address, size_t bytes, bool write) {
  const Range allowed = memory_.allowed_near(address, dispatch_.function->module->device());
  if (allowed.holds(address, bytes)) {
    recent_ = {allowed, recent_[0]};
    return;
  }
  const Range constants{reinterpret_cast<Address>(state_.image_begin), reinterpret_cast<Address>(&state_ + 1)};
  const auto arguments = reinterpret_cast<Address>(dispatch_.arguments.data());
  if (!write && constants.holds(address, bytes)) return;
  if (!write && Range{arguments, arguments + dispatch_.arguments.size()}.holds(address, bytes)) return;
  const std::string where =
      allowed.begin == 0 ? "in no memory of its device"
                         : fmt::format("at offset {} of a buffer of {} bytes",
                                       static_cast<int64_t>(address - allowed.begin), allowed.end - allowed.begin);
  fault(hipErrorIllegalAddress, fmt::format("{} {} bytes out of bounds, {}", write ? "writes" : "reads", bytes, where));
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

}  // namespace

void run(const Dispatch& dispatch, const Memory& memory, Counters& counters) {
  Executor executor(dispatch, memory, counters);
  // Neighbouring workgroups, and the same one in consecutive launches, run their waves in opposite orders.
  bool backwards = counters.launches++ % 2 != 0;
  try {
    for (uint32_t z = 0; z < dispatch.grid.z; ++z) {
      for (uint32_t y = 0; y < dispatch.grid.y; ++y) {
        for (uint32_t x = 0; x < dispatch.grid.x; ++x) executor.run_workgroup({x, y, z}, backwards = !backwards);
      }
    }
  } catch (const Failure& failure) {
    throw Failure{failure.code, fmt::format("in {}, {}", dispatch.function->name, failure.message)};
  }
}

}  // namespace gemmjit::simulator
