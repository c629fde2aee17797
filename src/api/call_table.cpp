#include "src/api/call_table.hpp"

#include <algorithm>

namespace gemmjit {

CallTable::CallTable(size_t capacity) {
  for (Half& half : halves_) half.slots = std::vector<std::atomic<const Call*>>(2 * capacity);
}

size_t CallTable::this_threads_index() {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t index = threads++ % reader_words;
  return index;
}

// Only for the half that is not current. A reader that comes after the check sees that, and leaves before it reads.
bool CallTable::Half::try_to_empty() {
  if (calls.empty()) return true;
  if (std::any_of(readers.begin(), readers.end(), [](const Readers& r) { return r.word % one_hit != 0; })) return false;
  for (std::atomic<const Call*>& slot : slots) slot.store(nullptr, std::memory_order_relaxed);
  calls.clear();
  return true;
}

void CallTable::insert(std::unique_ptr<Call> call) {
  const std::lock_guard lock(writer_);
  Half* half = current_;
  Half* other = &halves_[half == halves_.data() ? 1 : 0];
  const bool other_is_empty = other->try_to_empty();
  if (half->calls.size() == half->slots.size() / 2) {
    if (!other_is_empty) return;
    current_ = half = other;
  }
  const Call* added = half->calls.emplace_back(std::move(call)).get();
  const CallKey& key = added->key;
  half->slots[half->probe(key.problem, key.placement, key.device).first].store(added, std::memory_order_release);
}

uint64_t CallTable::hits() const {
  uint64_t total = 0;
  for (const Half& half : halves_) {
    for (const Readers& readers : half.readers) total += readers.word / one_hit;
  }
  return total;
}

}  // namespace gemmjit
