// Asynchronous work that has been issued and has not landed.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "simulator/library/threads.hpp"

namespace gemmjit::simulator {

struct SharedPlace {
  Workgroup* owner = nullptr;
  uint32_t offset = 0;
};

// A thread's operations of one kind, which it commits in groups and waits for in order. They are counted from its
// first.
template <typename Operation>
class Groups {
 public:
  void push(Operation operation) { pending_.push_back(std::move(operation)); }
  void commit() { ends_.push_back(issued()); }
  [[nodiscard]] size_t issued() const { return landed_ + pending_.size(); }
  std::span<Operation> pending() { return pending_; }

  // How many have to have landed when at most so many groups may still be pending.
  [[nodiscard]] size_t due(size_t groups_left) const {
    return ends_.size() > groups_left ? ends_[ends_.size() - groups_left - 1] : 0;
  }
  std::span<Operation> pending_before(size_t end) { return pending().first(std::max(end, landed_) - landed_); }

  void drop_before(size_t end) {
    const size_t count = pending_before(end).size();
    pending_.erase(pending_.begin(), pending_.begin() + count);
    landed_ += count;
    ends_.erase(ends_.begin(), std::ranges::upper_bound(ends_, landed_));
  }

  void clear() { drop_before(issued()); }

 private:
  std::vector<Operation> pending_;
  std::vector<size_t> ends_;
  size_t landed_ = 0;
};

// By cp.async.
struct Copy {
  SharedPlace to;
  const char* from;
  uint32_t bytes;
  uint32_t valid;
};

// A bulk copy's side in global memory: the part of each row that lies inside the tensor.
struct Rows {
  struct Row {
    char* global = nullptr;
    uint32_t first = 0;  // byte of the row at which `global` lies
    uint32_t bytes = 0;
  };
  std::vector<Row> rows;
  uint32_t row_bytes = 0;
  uint32_t swizzle_bytes = 0;
  bool rounds = false;  // f32 to TF32

  [[nodiscard]] uint32_t bytes() const { return rows.size() * row_bytes; }
};

// It lands in two steps: first it reads shared memory, and later it writes global memory.
struct BulkStore {
  SharedPlace from;
  Rows to;
  Time issued;
  std::vector<char> data;  // empty until it has been read

  void write() const {
    for (size_t i = 0; i < to.rows.size(); ++i)
      std::copy_n(&data[i * to.row_bytes] + to.rows[i].first, to.rows[i].bytes, to.rows[i].global);
  }
};

struct WgmmaForm;
struct Wgmma {
  const WgmmaForm* form;
  char* sums;
  std::array<uint64_t, 4> a;  // a descriptor, or a fragment
  uint64_t b;
  bool accumulates;
  bool negates;
  bool transposes_a;
  bool transposes_b;
  Time issued;
};

struct Mbarrier {
  uint32_t expected = 0;
  int64_t pending = 0;
  int64_t bytes = 0;  // that are still to come
  uint64_t phase = 0;
  Mark made;
  Clock arrivals;
  Clock completed;                             // the arrivals of the phases before this
  std::deque<std::function<void()>> landings;  // what will signal it
  int bulk_copies = 0;                         // among those
  std::vector<Lane*> sleepers;
};

}  // namespace gemmjit::simulator
