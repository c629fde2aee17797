#include "cache/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "cache/format.hpp"

namespace gemmjit::cache {
namespace {

// `?, ?, ...` for a record's columns and some more.
template <class Record>
std::string parameters(int more) {
  std::string list = "?";
  for (auto i = std::ranges::count(Record::columns, ',') + more; i > 0; --i) list += ", ?";
  return list;
}

std::string select_kernel(std::string_view bulk, std::string_view condition) {
  return fmt::format(
      "SELECT {}, used, checksum, source_digest, {} FROM stored_kernel JOIN stored_code USING(id) WHERE {}",
      KernelInfo::columns, bulk, condition);
}

// Reads a row of `select_kernel`, up to its code.
std::optional<Kernel> read_kernel(Statement& row, std::string& source_digest) {
  Kernel kernel;
  std::string stored;
  row.read_all(KernelInfo::fields(kernel.info));
  row.read(kernel.info.used, stored, source_digest, kernel.code);
  if (stored != checksum(kernel.info, source_digest, kernel.code)) return std::nullopt;
  return kernel;
}

template <class Record>
Statement select_records(const Database& database, std::string_view rest) {
  return {database, fmt::format("SELECT {}, checksum FROM {} {}", Record::columns, Record::table, rest)};
}

template <class Record>
Rows<Record> read_rows(Statement& query) {
  Rows<Record> rows;
  while (query.step()) {
    if (auto record = read_checked<Record>(query)) {
      rows.whole.push_back(*std::move(record));
    } else {
      ++rows.damaged;
    }
  }
  return rows;
}

template <class Record>
void replace(const Database& database, const Record& record) {
  Statement(database, fmt::format("INSERT OR REPLACE INTO {}({}, checksum) VALUES({})", Record::table, Record::columns,
                                  parameters<Record>(1)))
      .bind_all(Record::fields(record))
      .bind(checksum(record))
      .step();
}

// A WHERE clause, and the texts that its parameters stand for.
struct Condition {
  std::string sql = "1";
  std::vector<std::string> texts;

  // Each `$` in the term stands for the text.
  std::string with(std::string term, const std::string& text) {
    texts.push_back(text);
    for (size_t at = 0; (at = term.find('$')) != std::string::npos;)
      term.replace(at, 1, fmt::format("?{}", texts.size()));
    return term;
  }
  void require(const char* term, const std::string& text) {
    if (!text.empty()) sql += fmt::format(" AND ({})", with(term, text));
  }
  void require(const char* column, Interval interval) {
    if (interval != Interval{}) sql += fmt::format(" AND {} BETWEEN {} AND {}", column, interval.first, interval.last);
  }
};

Condition condition_of(const Filter& filter) {
  Condition condition;
  condition.require("key >= $ AND key < $ || 'g'", filter.key_prefix);
  condition.require("type = $", filter.type);
  condition.require("instr(lower(compiler), lower($)) OR (length($) >= 6 AND instr(compiler_id, $) = 1)",
                    filter.compiler);
  condition.require("release = $", filter.release);
  condition.require("release != $", filter.other_than_release);
  condition.require("m", filter.m);
  condition.require("n", filter.n);
  condition.require("k", filter.k);
  condition.require("bytes", filter.bytes);
  condition.require("used", filter.used);
  if (filter.open_only) condition.sql += " AND form IN ('open_n', 'open')";
  std::string targets;
  for (const std::string& target : filter.targets) {
    targets += condition.with(" OR target = $ OR instr(target, $ || '@') = 1", target);
  }
  if (!targets.empty()) condition.sql += fmt::format(" AND (0{})", targets);
  return condition;
}

std::string_view ordering(Order order) {
  constexpr std::array<std::string_view, 9> clauses{"",
                                                    "ORDER BY target, type, m, k, n, batch, id",
                                                    "ORDER BY key",
                                                    "ORDER BY target, id",
                                                    "ORDER BY bytes DESC",
                                                    "ORDER BY created DESC",
                                                    "ORDER BY used DESC",
                                                    "ORDER BY used",
                                                    "ORDER BY compile_ms DESC"};
  return clauses.at(static_cast<size_t>(order));
}

}  // namespace

Store::Store(const std::string& path, Access access, std::chrono::milliseconds patience)
    : database_(path, access, patience) {
  expect_format(database_, access);
}

std::vector<Kernel> Store::find(const std::string& key) {
  Statement query(database_, select_kernel("code", "key = ?"));
  std::vector<Kernel> copies;
  for (query.bind(key); query.step();) {
    std::string source_digest;
    auto kernel = read_kernel(query, source_digest);
    if (kernel && kernel->info.key == key) copies.push_back(*std::move(kernel));
  }
  std::ranges::sort(copies, std::greater(), [](const Kernel& kernel) { return kernel.info.created; });
  return copies;
}

std::optional<Kernel> Store::kernel(KernelId id) {
  Statement query(database_, select_kernel("code, source", "id = ?"));
  if (!query.bind(id).step()) return std::nullopt;
  std::string source_digest;
  auto kernel = read_kernel(query, source_digest);
  if (kernel) query.read(kernel->source);
  return kernel && digest({kernel->source}) == source_digest ? kernel : std::nullopt;
}

std::vector<KernelId> Store::select(const Filter& filter, Order order, int64_t limit) {
  const Condition condition = condition_of(filter);
  Statement query(database_, fmt::format("SELECT id FROM stored_kernel WHERE {} {} LIMIT {}", condition.sql,
                                         ordering(order), limit));
  for (const std::string& text : condition.texts) query.bind(text);
  std::vector<KernelId> ids;
  while (query.step()) query.read(ids.emplace_back());
  return ids;
}

void Store::describe(std::span<const KernelId> ids, const std::function<void(KernelId, const KernelInfo&)>& visit) {
  constexpr size_t at_once = 500;
  for (size_t start = 0; start < ids.size(); start += at_once) {
    const auto some = ids.subspan(start, std::min(at_once, ids.size() - start));
    std::string list;
    for (const KernelId id : some) list += fmt::format(",{}", id);
    Statement query(database_, fmt::format("SELECT id, {}, used FROM stored_kernel WHERE id IN ({})",
                                           KernelInfo::columns, list.substr(1)));
    std::unordered_map<KernelId, KernelInfo> found;
    for (KernelId id = 0; query.step();) {
      query.read(id);
      query.read_all(KernelInfo::fields(found[id]));
      query.read(found[id].used);
    }
    for (const KernelId id : some) {
      if (found.contains(id)) visit(id, found[id]);
    }
  }
}

Rows<Request> Store::requests() {
  Statement query = select_records<Request>(database_, "ORDER BY rowid");
  return read_rows<Request>(query);
}

Rows<TunedPlan> Store::tuned_plans() {
  Statement query = select_records<TunedPlan>(database_, "ORDER BY rowid");
  return read_rows<TunedPlan>(query);
}

std::vector<TunedPlan> Store::tuned_plans(const std::string& target) {
  Statement query = select_records<TunedPlan>(database_, "WHERE target = ?");
  std::vector<TunedPlan> plans = read_rows<TunedPlan>(query.bind(target)).whole;
  std::erase_if(plans, [&](const TunedPlan& plan) { return plan.target != target; });  // through a damaged index
  return plans;
}

std::vector<Group> Store::groups() {
  Statement query(database_,
                  "SELECT target, compiler, release, count(*), sum(bytes), sum(compile_ms) FROM stored_kernel "
                  "GROUP BY 1, 2, 3");
  std::vector<Group> groups;
  while (query.step()) {
    Group& group = groups.emplace_back();
    query.read(group.target, group.compiler, group.release, group.kernels, group.bytes, group.compile_ms);
  }
  return groups;
}

int64_t Store::file_bytes() {
  const int64_t pages = database_.number("PRAGMA page_count") - database_.number("PRAGMA freelist_count");
  return pages * database_.number("PRAGMA page_size");
}

void Store::write(const std::function<void()>& changes) {
  Transaction transaction(database_, "BEGIN IMMEDIATE");
  changes();
  transaction.commit();
}

std::optional<KernelId> Store::id_of(const KernelInfo& info) {
  Statement query(database_, "SELECT id FROM stored_kernel WHERE key = ? AND compiler_id = ?");
  if (!query.bind(info.key, info.compiler_id).step()) return std::nullopt;
  KernelId id = 0;
  query.read(id);
  return id;
}

void Store::put(const Kernel& kernel) {
  if (const auto old = id_of(kernel.info)) remove(*old);
  const std::string source_digest = digest({kernel.source});
  Statement(database_, fmt::format("INSERT INTO stored_kernel({}, used, checksum, source_digest) VALUES({})",
                                   KernelInfo::columns, parameters<KernelInfo>(3)))
      .bind_all(KernelInfo::fields(kernel.info))
      .bind(kernel.info.used, checksum(kernel.info, source_digest, kernel.code), source_digest)
      .step();
  Statement(database_, "INSERT OR REPLACE INTO stored_code(id, code, source) VALUES(last_insert_rowid(), ?, ?)")
      .bind(Blob{kernel.code}, kernel.source)
      .step();
}

void Store::put(const TunedPlan& plan) { replace(database_, plan); }

bool Store::merge(const Kernel& kernel) {
  const auto old = id_of(kernel.info);
  if (old && this->kernel(*old)) return false;
  put(kernel);
  return true;
}

bool Store::merge(const Request& request) {
  Statement query = select_records<Request>(database_, "WHERE line = ? AND target = ? AND form = ?");
  if (!read_rows<Request>(query.bind_all(Request::fields(request))).whole.empty()) return false;
  replace(database_, request);
  return true;
}

bool Store::merge(const TunedPlan& plan) {
  Statement query = select_records<TunedPlan>(database_, "WHERE target = ? AND problem = ? AND release = ?");
  const auto old = read_rows<TunedPlan>(query.bind(plan.target, plan.problem, plan.release)).whole;
  if (!old.empty() && old.front().ns <= plan.ns) return false;
  put(plan);
  return true;
}

void Store::remove(KernelId id) {
  database_.execute(
      fmt::format("DELETE FROM stored_kernel WHERE id = {0}; DELETE FROM stored_code WHERE id = {0}", id));
}

std::vector<KernelId> Store::evict(int64_t file_cap) {
  std::vector<KernelId> evicted;
  while (file_bytes() > file_cap) {
    const std::vector<KernelId> oldest = select({}, Order::least_used, 1);
    if (oldest.empty()) break;
    if (!evicted.empty() && evicted.back() == oldest[0]) {
      throw Failure(Trouble::damaged, fmt::format("the cache {} is damaged (in an index)", database_.path()));
    }
    remove(oldest[0]);
    evicted.push_back(oldest[0]);
  }
  return evicted;
}

bool Store::use_is_news(const std::string& key) {
  constexpr int64_t hour = 3'600'000;
  return Statement(database_,
                   "SELECT 1 FROM stored_kernel WHERE key = ? AND "
                   "used < max(?, (SELECT created FROM stored_kernel ORDER BY id DESC LIMIT 1))")
      .bind(key, now() - hour)
      .step();
}

void Store::mark_used(const std::string& key) {
  Statement(database_, "UPDATE stored_kernel SET used = ? WHERE key = ?").bind(now(), key).step();
}

}  // namespace gemmjit::cache
