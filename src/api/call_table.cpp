#include "src/api/call_table.hpp"

#include <algorithm>

namespace gemmjit {

CallTable::CallTable(size_t capacity) {
  static_assert(default_capacity <= UINT16_MAX);
  for (Half& half : halves_) {
    half.slots = std::vector<std::atomic<uint16_t>>(2 * capacity);
    half.entries.reserve(capacity);
  }
}

size_t CallTable::this_threads_index() {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t index = threads++ % reader_words;
  return index;
}

// Only for the half that is not current. A reader that comes after the check sees that, and leaves before it reads.
bool CallTable::Half::try_to_empty() {
  if (entries.empty()) return true;
  if (std::any_of(readers.begin(), readers.end(), [](const Readers& r) { return r.word % one_hit != 0; })) return false;
  for (std::atomic<uint16_t>& slot : slots) slot.store(0, std::memory_order_relaxed);
  entries.clear();
  rests.clear();
  return true;
}

void CallTable::insert(const CallKey& key, Call call) {
  auto kept = std::make_unique<const Call>(std::move(call));
  const std::lock_guard lock(writer_);
  Half* half = current_;
  Half* other = &halves_[half == halves_.data() ? 1 : 0];
  const bool other_is_empty = other->try_to_empty();
  if (half->entries.size() == half->slots.size() / 2) {
    if (!other_is_empty) return;
    current_ = half = other;
  }
  half->entries.push_back({ShortKey(key, half->rests), std::move(kept)});
  const size_t slot = half->probe(key.problem, key.placement, key.device).first;
  half->slots[slot].store(static_cast<uint16_t>(half->entries.size()), std::memory_order_release);
}

uint64_t CallTable::hits() const {
  uint64_t total = 0;
  for (const Half& half : halves_) {
    for (const Readers& readers : half.readers) total += readers.word / one_hit;
  }
  return total;
}

}  // namespace gemmjit
