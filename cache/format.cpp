#include "cache/format.hpp"

#include <fmt/core.h>

#include <set>
#include <sstream>

#include "cache/pages.hpp"
#include "cache/salvage.hpp"

namespace gemmjit::cache {
namespace {

constexpr int64_t application_id = 0x474a4954;  // "GJIT"

// The tables are ours to rearrange; the views are promised to users. A kernel's bulk has a table of its own, so that
// lists and eviction read few pages, and its code comes before its source, so that a look-up never reads the source.
constexpr const char* schema = R"(
CREATE TABLE stored_kernel(
  id INTEGER PRIMARY KEY, key TEXT, compiler_id TEXT, compiler TEXT, release TEXT, target TEXT, name TEXT, problem TEXT,
  plan TEXT, form TEXT, reason TEXT, options TEXT, launches TEXT, type TEXT, m INT, n INT, k INT, batch INT,
  compile_ms INT, bytes INT, created INT, used INT, checksum TEXT, source_digest TEXT, UNIQUE(key, compiler_id));
CREATE INDEX kernel_by_use ON stored_kernel(used);
CREATE INDEX kernel_by_kind ON stored_kernel(release, type, form);
CREATE INDEX kernel_by_size ON stored_kernel(m, k);
CREATE TABLE stored_code(id INTEGER PRIMARY KEY, code BLOB, source TEXT);
CREATE TABLE stored_problem(line TEXT, target TEXT, form TEXT, checksum TEXT, UNIQUE(line, target, form));
CREATE TABLE stored_plan(
  problem TEXT, target TEXT, release TEXT, plan TEXT, ns INT, planner_ns INT, vendor_ns INT, created INT, checksum TEXT,
  UNIQUE(target, problem, release));

CREATE VIEW kernels AS
  SELECT key, target, problem, type, m, n, k, batch, plan, form, name, compiler, release, bytes, compile_ms,
         datetime(created / 1000, 'unixepoch') AS created, datetime(used / 1000, 'unixepoch') AS last_used
  FROM stored_kernel;
CREATE VIEW kernel_code AS SELECT key, compiler, source, code FROM stored_kernel JOIN stored_code USING(id);
CREATE VIEW problems AS SELECT DISTINCT line AS problem, target FROM stored_problem;
CREATE VIEW tuned_plans AS
  SELECT problem, target, plan, ns / 1e3 AS us, nullif(planner_ns, 0) / 1e3 AS planner_us,
         nullif(vendor_ns, 0) / 1e3 AS vendor_us, release, datetime(created / 1000, 'unixepoch') AS created
  FROM stored_plan;
)";

[[noreturn]] void damaged(const Database& database, std::string_view how) {
  throw Failure(Trouble::damaged, fmt::format("the cache {} is damaged ({})", database.path(), how));
}

// Judged from the raw bytes, because even a query may write to a database: to its journal or its log.
void refuse_what_is_not_ours(Database& database) {
  constexpr std::string_view magic = "SQLite format 3";
  const std::string start = database.raw(0, header::bytes);
  if (start.empty()) return;
  if (start.size() == header::bytes && big_endian(start, header::application_id) == application_id) {
    const int64_t version = big_endian(start, header::user_version);
    if (version > format_version) {
      throw Failure(Trouble::refused,
                    fmt::format("the cache {} has format {}, from a newer gemmjit (this one reads format {}), and was "
                                "left untouched",
                                database.path(), version, format_version));
    }
    // SQLite would take this for a newer file of its own, and never write to it again.
    if (big_endian(start, header::write_version, 1) > 2) damaged(database, "its header is not a cache's");
    return;
  }
  if (start.size() < header::bytes && start.starts_with(magic)) damaged(database, "it is cut short");
  // An archive or a dump of a cache holds the schema too, but not where a cache does.
  const bool is_ours = start.starts_with(magic)
                           ? database.raw(0, 4096).find("CREATE TABLE stored_kernel(") != std::string::npos
                           : starts_with_entries(database);
  if (is_ours) damaged(database, "its header is not a cache's");
  throw Failure(Trouble::refused,
                fmt::format("{} is {}, and was left untouched", database.path(),
                            start.starts_with(magic) ? "a database but not a gemmjit cache" : "not a gemmjit cache"));
}

// One wrong letter can leave a schema that SQLite accepts, and in which no entry is found. Additions do no harm.
void expect_schema(Database& database) {
  std::set<std::string> stored;
  Statement query(database, "SELECT sql FROM sqlite_master");
  for (std::string sql; query.step(); stored.insert(sql)) query.read(sql);
  std::istringstream statements(schema);
  for (std::string sql; std::getline(statements >> std::ws, sql, ';');) {
    if (!stored.contains(sql)) damaged(database, "its schema is not a cache's");
  }
}

void create(Database& database) {
  Transaction transaction(database, "BEGIN");
  database.execute("PRAGMA auto_vacuum = FULL");              // takes the write lock; must come before the first page
  if (database.number("PRAGMA application_id") != 0) return;  // another process was quicker
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", application_id, format_version, schema));
  transaction.commit();
}

}  // namespace

void expect_format(Database& database, Access access) {
  refuse_what_is_not_ours(database);
  if (const Transaction one_lock(database, "BEGIN"); database.number("PRAGMA user_version") == format_version)
    return expect_schema(database);
  if (database.number("PRAGMA page_count") > 0 && database.number("PRAGMA user_version") != format_version) {
    damaged(database, "it has no format version");
  }
  if (access < Access::write) throw Failure(Trouble::missing, fmt::format("the cache {} is empty", database.path()));
  create(database);
}

}  // namespace gemmjit::cache
