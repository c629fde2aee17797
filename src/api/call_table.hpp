// Remembers what serves each call, so that a repeated one is a hash and a comparison. Readers take no lock.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include "src/api/translate.hpp"
#include "src/prepared.hpp"

namespace gemmjit {

// The problem as the caller wrote it, so that nothing has to be checked or translated to look it up.
struct CallKey {
  gemmjit_problem problem;
  Placement placement;
  Device* device;
};

struct alignas(64) Call {
  CallKey key;
  Needs needs;
  Prepared prepared;
  uint8_t declined = 0;  // for the drop-in: why it passes this call on
};

// It holds a bounded count of calls. When it is full it starts again in a second, empty half, and the first is emptied
// once its last reader has left. A call that was forgotten is only planned again: its kernel stays loaded.
class CallTable {
  struct Half;

 public:
  static constexpr size_t default_capacity = 32768;
  explicit CallTable(size_t capacity = default_capacity);  // a power of two

  // What it finds stays valid as long as it lives.
  class Reader {
   public:
    explicit Reader(CallTable& table) {
      const size_t index = this_threads_index();
      for (;; readers_->fetch_sub(one_reader)) {
        half_ = table.current_.load();
        readers_ = &half_->readers[index].word;
        readers_->fetch_add(one_reader);
        if (table.current_.load() == half_) break;
      }
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { readers_->fetch_add(hits_ - one_reader); }

    // By its parts, since copying them into a key would take as long as the rest.
    [[nodiscard]] const Call* find(const gemmjit_problem& problem, Placement placement, Device* device) const {
      return half_->probe(problem, placement, device).second;
    }
    [[nodiscard]] const Call* find(const CallKey& key) const { return find(key.problem, key.placement, key.device); }
    void count_hit() { hits_ += one_hit; }

   private:
    Half* half_ = nullptr;
    std::atomic<uint64_t>* readers_ = nullptr;
    uint64_t hits_ = 0;
  };

  // Replaces the call with the same key, if there is one. Never waits for readers.
  void insert(std::unique_ptr<Call> call);

  [[nodiscard]] uint64_t hits() const;

 private:
  // One word counts both, so that the hit counter costs a call nothing more.
  static constexpr uint64_t one_reader = 1;
  static constexpr uint64_t one_hit = 1 << 12;

  // Threads are spread over these, so that they seldom write to one cache line.
  struct alignas(128) Readers {
    std::atomic<uint64_t> word = 0;
  };
  static constexpr size_t reader_words = 64;

  struct Half {
    std::vector<std::atomic<const Call*>> slots;  // open addressing, at most half full
    std::vector<std::unique_ptr<Call>> calls;     // those in the slots, and those that they replaced
    std::array<Readers, reader_words> readers;

    // The key's slot, and its call if it has one.
    [[nodiscard]] std::pair<size_t, const Call*> probe(const gemmjit_problem& problem, Placement placement,
                                                       Device* device) const {
      const auto placed = std::bit_cast<uint64_t>(placement);
      for (size_t index = hash(problem, placed, device);; ++index) {
        index &= slots.size() - 1;
        const Call* call = slots[index].load(std::memory_order_acquire);
        if (call == nullptr) return {index, call};
        const CallKey& key = call->key;
        if (key.device == device && std::bit_cast<uint64_t>(key.placement) == placed &&
            std::memcmp(&key.problem, &problem, sizeof problem) == 0) {
          return {index, call};
        }
      }
    }
    bool try_to_empty();
  };

  // Each word times its own odd number, so that the products need not wait for one another.
  static size_t hash(const gemmjit_problem& problem, uint64_t placed, const Device* device) {
    constexpr uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t sum = placed * odd + reinterpret_cast<uintptr_t>(device);
    uint64_t factor = odd;
#pragma GCC unroll 32
    for (size_t offset = sizeof problem.size; offset < sizeof problem; offset += sizeof sum) {
      uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&problem) + offset, sizeof word);
      sum += word * (factor *= odd);
    }
    return (sum ^ sum >> 32) * odd >> 32;
  }

  static size_t this_threads_index();

  std::array<Half, 2> halves_;
  alignas(128) std::atomic<Half*> current_ = halves_.data();
  alignas(128) std::mutex writer_;
};

}  // namespace gemmjit
