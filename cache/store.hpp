// One open cache file. Every function throws a Failure if the file lets it down, and none keeps a lock when it returns.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "cache/records.hpp"
#include "cache/sqlite.hpp"

namespace gemmjit::cache {

using KernelId = int64_t;

struct Interval {
  int64_t first = 0;
  int64_t last = std::numeric_limits<int64_t>::max();
  bool operator==(const Interval&) const = default;
};

// Which kernels. What is left at its default rules out none.
struct Filter {
  std::string key_prefix;
  std::vector<std::string> targets;  // `gfx942@304`, or an architecture for all its targets
  std::string type;
  std::string compiler;  // part of its name, or the start of its id
  std::string release;
  std::string other_than_release;
  bool open_only = false;  // any form but `exact`
  Interval m, n, k, bytes, used;
  bool operator==(const Filter&) const = default;
};

enum class Order { none, problem, key, target, largest, newest, last_used, least_used, slowest_compile };

struct Group {
  std::string target;
  std::string compiler;
  std::string release;
  int64_t kernels = 0;
  int64_t bytes = 0;
  int64_t compile_ms = 0;
};

// The records of a table that match their checksums, and how many do not.
template <class Record>
struct Rows {
  std::vector<Record> whole;
  int64_t damaged = 0;
};

constexpr std::chrono::milliseconds default_patience = std::chrono::seconds(5);

class Store {
 public:
  Store(const std::string& path, Access access, std::chrono::milliseconds patience = default_patience);

  // The copies of a kernel that match their checksums, newest first, without their source.
  std::vector<Kernel> find(const std::string& key);

  // Nothing if it is gone, or damaged in any part.
  std::optional<Kernel> kernel(KernelId id);

  std::vector<KernelId> select(const Filter& filter, Order order = Order::none, int64_t limit = -1);

  // Reads a few at a time and holds no lock while `visit` runs, so a slow reader keeps no writer out.
  void describe(std::span<const KernelId> ids, const std::function<void(KernelId, const KernelInfo&)>& visit);

  Rows<Request> requests();
  Rows<TunedPlan> tuned_plans();
  std::vector<TunedPlan> tuned_plans(const std::string& target);
  std::vector<Group> groups();
  int64_t file_bytes();

  // Makes all of `changes`, or none. The functions below are called from it.
  void write(const std::function<void()>& changes);

  // These replace what has the same identity.
  void put(const Kernel& kernel);
  void put(const TunedPlan& plan);

  // These keep a whole kernel that is there already, and the faster of two plans. They say whether they added anything.
  bool merge(const Kernel& kernel);
  bool merge(const Request& request);
  bool merge(const TunedPlan& plan);

  void remove(KernelId id);

  // Removes the kernels longest unused until the file fits, and returns them. Problems and tuned plans always stay.
  std::vector<KernelId> evict(int64_t file_cap);

  // Whether a new time of use for this key would change the order of eviction, or the one stored is an hour old.
  bool use_is_news(const std::string& key);
  void mark_used(const std::string& key);

  Database& database() { return database_; }

 private:
  std::optional<KernelId> id_of(const KernelInfo& info);

  Database database_;
};

// Reads a row of `columns, checksum`. Nothing if they do not match.
template <class Record>
std::optional<Record> read_checked(Statement& row) {
  Record record;
  std::string stored;
  row.read_all(Record::fields(record));
  row.read(stored);
  return stored == checksum(record) ? std::optional(record) : std::nullopt;
}

}  // namespace gemmjit::cache
