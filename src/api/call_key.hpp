// What tells one call from another, and its short form in the table of calls.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <set>

#include "src/api/translate.hpp"
#include "src/device.hpp"

namespace gemmjit {

// The problem as the caller wrote it, so that nothing has to be checked or translated to look it up.
struct CallKey {
  gemmjit_problem problem;
  Placement placement;
  Device* device;
};

// A whole key takes three cache lines, and thousands of them miss the cache. Such a miss is slow when other cores hold
// the line too. So this keeps only the low halves of the sizes, and shares the rest with other keys.
class ShortKey {
  struct ByBytes {
    static_assert(std::has_unique_object_representations_v<CallKey>);
    bool operator()(const CallKey& a, const CallKey& b) const { return std::memcmp(&a, &b, sizeof a) < 0; }
  };

 public:
  using Rests = std::set<CallKey, ByBytes>;

  // `rests` must outlive it.
  ShortKey(CallKey key, Rests& rests) {
    size_t next = 0;
    for (size_t offset = 0; offset < sizeof key.problem; offset += sizeof(uint64_t)) {
      if (!is_size(offset)) continue;
      uint64_t word = word_of(key.problem, offset);
      sizes_.at(next) = static_cast<uint32_t>(word);
      word -= sizes_[next++];
      std::memcpy(reinterpret_cast<char*>(&key.problem) + offset, &word, sizeof word);
    }
    rest_ = &*rests.insert(key).first;
  }

  // These two take a key by its parts, since copying them into one would take as long as the rest.
  [[nodiscard]] bool is(const gemmjit_problem& problem, Placement placement, const Device* device) const {
    uint64_t differs = std::bit_cast<uint64_t>(placement) ^ std::bit_cast<uint64_t>(rest_->placement);
    size_t next = 0;
#pragma GCC unroll 32
    for (size_t offset = 0; offset < sizeof problem; offset += sizeof differs) {
      differs |= word_of(problem, offset) ^ word_of(rest_->problem, offset) ^ (is_size(offset) ? sizes_[next++] : 0);
    }
    return differs == 0 && device == rest_->device;
  }

  // Each pair of words times its own odd number, so that the products need not wait for one another.
  static size_t hash(const gemmjit_problem& problem, Placement placement, const Device* device) {
    static_assert((sizeof problem - sizeof problem.size) % 16 == 0);
    constexpr uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t sum = std::bit_cast<uint64_t>(placement) * odd + reinterpret_cast<uintptr_t>(device);
    uint64_t factor = odd;
#pragma GCC unroll 32
    for (size_t offset = sizeof problem.size; offset < sizeof problem; offset += 2 * sizeof sum) {
      sum += (word_of(problem, offset) + std::rotl(word_of(problem, offset + sizeof sum), 24)) * (factor *= odd);
    }
    return (sum ^ sum >> 32) * odd >> 32;
  }

 private:
  static uint64_t word_of(const gemmjit_problem& problem, size_t offset) {
    uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const char*>(&problem) + offset, sizeof word);
    return word;
  }

  static constexpr bool is_size(size_t offset) {
    return (offset >= offsetof(gemmjit_problem, m) && offset <= offsetof(gemmjit_problem, k)) ||
           (offset >= offsetof(gemmjit_problem, batch) && offset <= offsetof(gemmjit_problem, ldd));
  }

  std::array<uint32_t, 12> sizes_{};
  const CallKey* rest_ = nullptr;  // the key with those halves zeroed
};

}  // namespace gemmjit
