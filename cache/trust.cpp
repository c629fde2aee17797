#include "cache/trust.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <sstream>

#include "cache/failure.hpp"

namespace gemmjit::cache {
namespace {

namespace fs = std::filesystem;

bool is_ours(uid_t owner) { return owner == 0 || owner == geteuid(); }

// Many systems give each user a group of the same name, and the umask 002. A container's user may have no name at all.
bool is_own_group(gid_t id, uid_t owner) {
  std::vector<char> user_text(size_t{16} << 10);
  std::vector<char> group_text(user_text.size());
  passwd user_entry{};
  group group_entry{};
  passwd* user = nullptr;
  group* members = nullptr;
  if (getgrgid_r(id, &group_entry, group_text.data(), group_text.size(), &members) != 0) return false;
  getpwuid_r(owner, &user_entry, user_text.data(), user_text.size(), &user);
  if (members == nullptr) return id == owner;
  if (user == nullptr || user->pw_gid != id || std::string_view(user->pw_name) != members->gr_name) return false;
  for (char** name = members->gr_mem; *name != nullptr; ++name) {
    if (std::string_view(*name) != user->pw_name) return false;
  }
  return true;
}

bool others_can_write(const fs::path& path, const struct stat& status) {
  if ((status.st_mode & S_IWOTH) != 0) return true;
  if ((status.st_mode & S_IWGRP) == 0) return false;
  // With an access list, the group's bits bound what each user on the list may do.
  const bool has_list = getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
  return has_list || (status.st_gid != 0 && !is_own_group(status.st_gid, status.st_uid));
}

struct Exposure {
  fs::path path;
  bool by_mode = false;  // else by its owner
};

// Follows a path as the system does, and looks at each folder, link and file on the way.
class Walk {
 public:
  Walk(const fs::path& path, Tier tier) {
    follow(path);
    if (exposure || tier == Tier::shipped || way_.empty()) return;
    // Nobody chose to trust the owner of what lies in the place of the user's own cache.
    if (const auto& [file, status] = way_.back(); exists && S_ISREG(status.st_mode)) {
      if (!is_ours(status.st_uid) || (status.st_mode & shared_bits) != 0) exposure = {file, is_ours(status.st_uid)};
    }
    if (exists) go_up();
    const bool is_its_folder = exists || left_ == 0;
    if (!exposure && is_its_folder && !is_ours(way_.back().status.st_uid)) exposure = {way_.back().path};
  }

  std::optional<Exposure> exposure;
  bool exists = true;

 private:
  struct Entry {
    fs::path path;
    struct stat status {};
  };

  void follow(const fs::path& path) {
    if (path.is_absolute()) way_.clear();
    for (const fs::path& name : path) {
      if (!exists) ++left_;
      if (exposure || !exists || name.empty() || name == ".") continue;
      if (name == "..") {
        go_up();
      } else {
        enter(name);
      }
    }
  }

  void go_up() {
    if (way_.size() > 1) way_.pop_back();
  }

  void enter(const fs::path& name) {
    constexpr int most_links = 40;
    const auto [at, folder] = way_.empty() ? Entry{} : way_.back();
    const fs::path entry = at / name;
    struct stat status {};
    exists = lstat(entry.c_str(), &status) == 0 && links_ <= most_links;
    if (!exists) return;
    // An entry is there by the leave of its folder's owner, except where anyone may add one.
    const bool is_sticky = (folder.st_mode & S_ISVTX) != 0;
    if (is_sticky && !is_ours(status.st_uid) && status.st_uid != folder.st_uid && others_can_write(at, folder)) {
      exposure = {entry};
    } else if (S_ISLNK(status.st_mode)) {
      ++links_;
      std::error_code gone;
      follow(fs::read_symlink(entry, gone));
    } else {
      // In a sticky folder, such as /tmp, others cannot replace an entry of ours.
      const bool matters = S_ISREG(status.st_mode) || (S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) == 0);
      if (matters && others_can_write(entry, status)) exposure = {entry, true};
      way_.push_back({entry, status});
    }
  }

  std::vector<Entry> way_;  // from the root to where the walk stands, without links
  int links_ = 0;
  int left_ = 0;  // names after the first that is missing
};

fs::path resolved(const fs::path& path) {
  std::error_code unreachable;
  return fs::weakly_canonical(fs::absolute(path, unreachable), unreachable);
}

bool lies_in(const fs::path& path, const fs::path& place) {
  return !place.empty() && (path / "").string().starts_with((place / "").string());
}

}  // namespace

Trust Trust::from_environment() {
  const char* value = std::getenv("GEMMJIT_CACHE_TRUST");
  std::istringstream list(value != nullptr ? value : "");
  Trust trust;
  for (std::string place; std::getline(list, place, ':');) {
    if (!place.empty()) trust.places_.push_back(resolved(place));
  }
  return trust;
}

bool Trust::expect(const std::string& path, Tier tier) const {
  const Walk walk(fs::absolute(path), tier);
  if (!walk.exposure) return walk.exists;
  const fs::path file = resolved(path);
  if (std::ranges::any_of(places_, [&](const std::string& place) { return lies_in(file, place); })) {
    return access(path.c_str(), F_OK) == 0;
  }
  const auto& [exposed, by_mode] = *walk.exposure;
  const std::string what = exposed == file ? "it" : exposed.string();
  const std::string cause = by_mode ? "other users can write to " + what : what + " belongs to another user";
  const std::string remedy = by_mode ? "chmod go-w " + exposed.string() : "use a place of your own";
  struct stat folder {};
  const bool in_sticky = stat(file.parent_path().c_str(), &folder) == 0 && (folder.st_mode & S_ISVTX) != 0;
  throw Failure(
      Trouble::refused,
      fmt::format("the cache {} is not used, because {} ({}; or, to run the code of whoever can write there, set "
                  "GEMMJIT_CACHE_TRUST={})",
                  path, cause, remedy, (in_sticky ? file : file.parent_path()).string()));
}

}  // namespace gemmjit::cache
