// Remembers what serves each call, so that a repeated one is a hash and a comparison. Readers take no lock.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "src/api/call_key.hpp"
#include "src/prepared.hpp"

namespace gemmjit {

struct Call {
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
  explicit CallTable(size_t capacity = default_capacity);  // a power of two, up to the default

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
  void insert(const CallKey& key, Call call);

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

  struct alignas(64) Entry {
    ShortKey key;
    std::unique_ptr<const Call> call;
  };
  static_assert(sizeof(Entry) == 64);

  struct Half {
    std::vector<std::atomic<uint16_t>> slots;  // open addressing, at most half full: 0, or 1 + an entry's index
    std::vector<Entry> entries;                // with those that were replaced; never moved
    ShortKey::Rests rests;
    std::array<Readers, reader_words> readers;

    // The key's slot, and its call if it has one.
    [[nodiscard]] std::pair<size_t, const Call*> probe(const gemmjit_problem& problem, Placement placement,
                                                       Device* device) const {
      for (size_t index = ShortKey::hash(problem, placement, device);; ++index) {
        index &= slots.size() - 1;
        const size_t number = slots[index].load(std::memory_order_acquire);
        if (number == 0) return {index, nullptr};
        const Entry& entry = entries[number - 1];
        if (entry.key.is(problem, placement, device)) return {index, entry.call.get()};
      }
    }
    bool try_to_empty();
  };

  static size_t this_threads_index();

  std::array<Half, 2> halves_;
  alignas(128) std::atomic<Half*> current_ = halves_.data();
  alignas(128) std::mutex writer_;
};

}  // namespace gemmjit
