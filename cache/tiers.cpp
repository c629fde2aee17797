#include "cache/tiers.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <filesystem>
#include <shared_mutex>

#include "cache/file_size_guard.hpp"
#include "cache/files.hpp"
#include "cache/repair.hpp"

namespace gemmjit::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Held, shared, while a file is open. A fork waits for it: SQLite keeps the process's locks in a global table, and a
// child that inherited an entry would find that file locked for ever.
std::shared_mutex& fork_gate() {
  static std::shared_mutex gate;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { gate.lock(); }, [] { gate.unlock(); }, [] { new (&gate) std::shared_mutex; });
  return gate;
}

// The release of a cache's kernels, if none of them is this one's.
std::string foreign_release(Store& store) {
  std::string release;
  if (!store.select({.release = std::string(this_release())}, Order::none, 1).empty()) return release;
  store.describe(store.select({}, Order::none, 1), [&](KernelId, const KernelInfo& info) { release = info.release; });
  return release;
}

}  // namespace

std::string default_path() {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", "gemmjit"), std::pair("HOME", ".cache/gemmjit")}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder == '/') return fs::path(folder) / below / "kernels.db";
  }
  return "";
}

Tiers::Tiers(TierOptions options) : options_(std::move(options)) {
  // The application may change its working folder later.
  if (!options_.path.empty()) options_.path = fs::absolute(options_.path);
  for (std::string& path : options_.shipped) path = fs::absolute(path);
  fork_gate();
}

void Tiers::warn_once(std::atomic<bool>& warned, const std::string& message) const {
  if (!warned.exchange(true) && options_.warn) options_.warn(message);
}

void Tiers::with_store(const std::string& path, Access access, std::chrono::milliseconds patience,
                       const std::function<void(Store&)>& action) const {
  const std::shared_lock no_fork(fork_gate());
  const FileSizeGuard guard;
  const Tier tier = access == Access::shipped ? Tier::shipped : Tier::own;
  if (!options_.trust.expect(path, tier)) {
    expect_file(path, access);
    if (!options_.trust.expect(path, tier)) cannot("use the cache", path, ENOENT);  // another user may be quicker
  }
  Store store(path, access, patience);
  action(store);
}

void Tiers::repair_own(uint64_t identity, const Failure& damage, std::chrono::milliseconds patience) {
  std::optional<Repair> done;
  try {
    const std::shared_lock no_fork(fork_gate());
    done = repair(options_.path, identity, patience);
  } catch (const Failure& failure) {
    if (failure.trouble() == Trouble::locked) writes_blocked_ = true;
    if (failure.trouble() != Trouble::locked) beyond_repair_ = identity;
    throw;
  }
  if (!done) return;
  warned_of_failure_ = true;  // a loss is told whatever was told before
  if (options_.warn) options_.warn(fmt::format("{}; {}", damage.what(), to_string(*done)));
}

void Tiers::use_own(Access access, const std::function<void(Store&)>& action) {
  const std::string& path = options_.path;
  if (path.empty()) {
    throw Failure(Trouble::missing,
                  "there is no place for a cache: none of GEMMJIT_CACHE, XDG_CACHE_HOME and HOME is set");
  }
  std::atomic<bool>& blocked = access == Access::write ? writes_blocked_ : reads_blocked_;
  for (bool first = true;; first = false) {
    const uint64_t identity = file_identity(path);
    try {
      with_store(path, access, blocked || reads_blocked_ ? 0ms : options_.patience, action);
      blocked = false;
      return;
    } catch (const Failure& failure) {
      if (first && file_identity(path) != identity) continue;  // it was deleted or replaced under us
      if (failure.trouble() == Trouble::locked) blocked = true;
      if (!first || failure.trouble() != Trouble::damaged || beyond_repair_ == identity) throw;
      repair_own(identity, failure, writes_blocked_ ? 0ms : options_.patience);
    }
  }
}

void Tiers::read_shipped(const std::string& path, bool first_time, const std::function<void(Store&)>& visit) {
  std::string release;
  with_store(path, Access::shipped, 0ms, [&](Store& store) {
    if (first_time) release = foreign_release(store);
    visit(store);
  });
  if (release.empty()) return;
  warn_once(warned_of_release_,
            fmt::format("the shipped cache {0} was made by gemmjit {1}, and this is {2}: its tuned plans are used, but "
                        "its kernels may not be. `gemmjit warm {0}` rebuilds them",
                        path, release, this_release()));
}

void Tiers::read(const std::function<void(Store&)>& visit) {
  const bool first_time = !read_before_.exchange(true);
  // Else SQLite would lock the file, and look for a journal, for each query.
  const auto visit_at_once = [&](Store& store) {
    const Transaction one_lock(store.database(), "BEGIN");
    visit(store);
  };
  for (const std::string& path : options_.shipped) {
    try {
      read_shipped(path, first_time, visit_at_once);
    } catch (const Failure& failure) {
      warn_once(warned_of_failure_, fmt::format("{}; going on without this shipped cache", failure.what()));
    }
  }
  try {
    use_own(Access::read, visit_at_once);
  } catch (const Failure& failure) {
    if (failure.trouble() == Trouble::missing) return;
    warn_once(warned_of_failure_, fmt::format("{}; going on without it", failure.what()));
  }
}

void Tiers::write(const std::function<void(Store&)>& changes) {
  use_own(Access::write, [&](Store& store) { store.write([&] { changes(store); }); });
}

void Tiers::try_write(const std::function<void(Store&)>& changes) {
  try {
    write(changes);
  } catch (const Failure& failure) {
    warn_once(warned_of_failure_, fmt::format("{}; new kernels are kept in memory only", failure.what()));
  }
}

void Tiers::mark_used(const std::vector<std::string>& keys) {
  if (keys.empty() || options_.path.empty()) return;
  try {
    with_store(options_.path, Access::read, 0ms, [&](Store& store) {
      if (std::ranges::none_of(keys, [&](const std::string& key) { return store.use_is_news(key); })) return;
      store.write([&] {
        for (const std::string& key : keys) store.mark_used(key);
      });
    });
  } catch (const Failure&) {  // at worst these kernels are evicted a little early
  }
}

std::unique_ptr<FileLock> Tiers::lock_compile(const std::string& key, const std::function<bool()>& give_up) {
  if (options_.path.empty()) return nullptr;
  try {
    const std::shared_lock no_fork(fork_gate());
    if (!options_.trust.expect(options_.path, Tier::own)) make_folders(fs::path(options_.path).parent_path());
  } catch (const Failure&) {  // the write that follows the compile will say so
    return nullptr;
  }
  auto lock =
      std::make_unique<FileLock>(options_.path, key, compiles_blocked_ ? 0ms : options_.compile_patience, give_up);
  compiles_blocked_ = lock->timed_out();
  return lock;
}

}  // namespace gemmjit::cache
