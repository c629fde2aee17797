// Watches a workgroup's use of LDS: for races, and for bank conflicts.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "simulator/control.hpp"

namespace gemmjit::simulator {

struct LdsAccess {
  uint32_t offset = 0;
  uint32_t bytes = 0;
  uint32_t thread = 0;
  bool write = false;
};

// Two threads race if they touch one byte with no barrier between them and either writes it. Threads of one wave get no
// leave to rely on lockstep, since the portable kernel also runs where waves are narrower.
class RaceDetector {
 public:
  explicit RaceDetector(size_t lds_bytes) : writers_(lds_bytes), readers_(lds_bytes) {}
  void barrier();
  bool races(const LdsAccess& access);

 private:
  // A mark is the number of the interval between barriers, then the thread.
  static constexpr uint32_t several_threads = 0x7ff;
  uint32_t interval_ = several_threads + 1;
  std::vector<uint32_t> writers_;
  std::vector<uint32_t> readers_;
};

// LDS has 32 banks of 4 bytes and serves a wave in phases of 128 bytes. Lanes of one phase that want different words of
// one bank take a cycle each.
class BankCounter {
 public:
  explicit BankCounter(uint32_t wave_size) : wave_size_(wave_size) {}
  // A lane's n-th access from one site in the code belongs to the wave's n-th instruction there.
  void record(const LdsAccess& access, const void* site);
  // Adds up what one wave has recorded, and forgets it.
  void settle(Counters& counters);

 private:
  [[nodiscard]] int64_t conflicts(const std::vector<LdsAccess>& instruction) const;

  struct Site {
    std::vector<uint32_t> visits;  // by lane
    std::vector<std::vector<LdsAccess>> instructions;
  };
  uint32_t wave_size_;
  std::map<const void*, Site> sites_;
};

}  // namespace gemmjit::simulator
