// The caches that a process uses: shipped ones, which it only reads, and its user's own. A file is open only for the
// length of one call, so none crosses a fork, and one that is deleted or replaced meanwhile does no harm.
#pragma once

#include <atomic>

#include "cache/file_lock.hpp"
#include "cache/store.hpp"
#include "cache/trust.hpp"

namespace gemmjit::cache {

constexpr int64_t default_cap = int64_t{2} << 30;

// gemmjit/kernels.db in the XDG cache folder. Empty if the environment names none.
std::string default_path();

struct TierOptions {
  std::string path;  // the user's own; empty if there is none
  std::vector<std::string> shipped;
  std::function<void(const std::string&)> warn;
  Trust trust = Trust::from_environment();
  std::chrono::milliseconds patience = default_patience;                  // with a locked file
  std::chrono::milliseconds compile_patience = std::chrono::seconds(20);  // with another's compile
};

// Any number of threads may use it at once. A damaged file of the user's is repaired, and the call is made again.
class Tiers {
 public:
  explicit Tiers(TierOptions options);

  // Calls `visit` on each cache that can be read, shipped ones first. Writers wait until it has returned. It never
  // fails: at worst it warns.
  void read(const std::function<void(Store&)>& visit);

  // One transaction on the user's cache. Throws a Failure.
  void write(const std::function<void(Store&)>& changes);

  // The same, but it warns instead.
  void try_write(const std::function<void(Store&)>& changes);

  // Does nothing if the cache is locked or cannot be written.
  void mark_used(const std::vector<std::string>& keys);

  // Held while a kernel is compiled, so that a machine compiles each once.
  std::unique_ptr<FileLock> lock_compile(const std::string& key, const std::function<bool()>& give_up);

  [[nodiscard]] const TierOptions& options() const { return options_; }

 private:
  void with_store(const std::string& path, Access access, std::chrono::milliseconds patience,
                  const std::function<void(Store&)>& action) const;
  void repair_own(uint64_t identity, const Failure& damage, std::chrono::milliseconds patience);
  void use_own(Access access, const std::function<void(Store&)>& action);
  void read_shipped(const std::string& path, bool first_time, const std::function<void(Store&)>& visit);
  void warn_once(std::atomic<bool>& warned, const std::string& message) const;

  TierOptions options_;
  std::atomic<bool> warned_of_failure_ = false;
  std::atomic<bool> warned_of_release_ = false;
  std::atomic<bool> read_before_ = false;
  std::atomic<uint64_t> beyond_repair_ = 0;  // the identity of a file whose repair failed, and is not tried again
  // A lock that outlasted our patience is not waited for again until it has been seen free.
  std::atomic<bool> reads_blocked_ = false;
  std::atomic<bool> writes_blocked_ = false;
  std::atomic<bool> compiles_blocked_ = false;
};

}  // namespace gemmjit::cache
