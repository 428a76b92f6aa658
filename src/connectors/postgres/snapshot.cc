#include "connectors/postgres/snapshot.h"

#include <utility>

#include "base/text.h"
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/client.h"
#include "connectors/postgres/values.h"
#include "sql/printer.h"

namespace freshet::connectors::postgres {
namespace {

constexpr int64_t kLeastPagesPerReader = 512;
// Earlier servers would scan the whole table for each range of pages.
constexpr int kFirstVersionWithRangeScans = 140000;
// Going back to it lets go of the table's lock, and of any error.
constexpr const char* kEndOfRead = "ROLLBACK TO reading";

// Starts the token of a snapshot that a log goes on from.
constexpr const char* kForLog = "+";

char unescaped(char c) {
  constexpr std::string_view kLetters = "bfnrtv";
  return kLetters.contains(c) ? "\b\f\n\r\t\v"[kLetters.find(c)] : c;
}

class CopyReader final : public RowReader {
 public:
  CopyReader(Client& client, std::shared_ptr<const SourceTable> table)
      : client_(client),
        table_(std::move(table)),
        is_all_plain_(std::ranges::all_of(table_->columns, is_spelt_plainly)) {}

  ~CopyReader() override {
    try {
      if (!has_ended_) client_.abandon_copy();
    } catch (const Error&) {
      return;  // The session's next use will fail for the same reason.
    }
    release();
  }

  bool read(RowBlock& block) override {
    block.table = table_;
    block.bytes.reserve(RowBlock::kBytes);
    while (!has_ended_ && !block.is_full()) {
      const CopyData line(client_.raw(), true);
      has_ended_ = line.is_end();
      has_ended_ ? client_.finish() : add_line(block, line.bytes());
    }
    if (has_ended_) release();
    return !block.cells.empty();
  }

 private:
  void release() noexcept {
    try {
      if (!std::exchange(is_released_, true)) client_.run(kEndOfRead);
    } catch (const Error&) {
      return;  // As above.
    }
  }

  // Most cells are used where they lie in the line.
  void add_line(RowBlock& block, std::string_view line) {
    const size_t start = block.bytes.size();
    block.bytes += line;
    line.remove_suffix(1);
    size_t escape = line.find('\\');
    size_t at = 0;
    for (const SourceColumn& column : table_->columns) {
      if (at > line.size()) fail(ErrorKind::internal, "PostgreSQL sent a row with too few values.");
      const size_t end = std::min(line.find('\t', at), line.size());
      if (escape >= end && (is_all_plain_ || is_spelt_plainly(column))) {
        block.cells.push_back({static_cast<uint32_t>(start + at), static_cast<int32_t>(end - at)});
      } else {
        add_escaped(block, column, line.substr(at, end - at));
        escape = line.find('\\', end);
      }
      at = end + 1;
    }
  }

  void add_escaped(RowBlock& block, const SourceColumn& column, std::string_view text) {
    if (text == "\\N") return block.add_null();
    value_.clear();
    for (size_t escape = 0; (escape = text.find('\\')) < text.size() - 1 && !text.empty();
         text.remove_prefix(escape + 2))
      value_.append(text.substr(0, escape)) += unescaped(text[escape + 1]);
    add_cell(block, column, value_.append(text));
  }

  Client& client_;
  std::shared_ptr<const SourceTable> table_;
  bool is_all_plain_;
  bool has_ended_ = false;
  bool is_released_ = false;
  std::string value_;
};

class SharedSnapshot final : public Snapshot {
 public:
  SharedSnapshot(Settings settings, size_t readers, std::string exported, bool is_for_log)
      : settings_(std::move(settings)), is_for_log_(is_for_log), name_(std::move(exported)), clients_(readers) {
    Client& first = begin(0);
    if (readers > 1) name_ = first.run("SELECT pg_export_snapshot()").text();
    first.run("SELECT; SAVEPOINT reading");
  }

  std::string token() const override { return clients_.size() > 1 ? (is_for_log_ ? kForLog : "") + name_ : ""; }

  std::vector<std::string> divide(const SourceTable& table) override {
    Client& first = client(0);
    if (table.identity.empty() || table.is_view || first.server_version() < kFirstVersionWithRangeScans) return {""};
    const int64_t pages = first
                              .run(
                                  "SELECT coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int "
                                  "FROM (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)) AS t(oid)",
                                  {table.identity})
                              .integer();
    first.run(kEndOfRead);
    const int64_t parts = std::clamp<int64_t>(pages / kLeastPagesPerReader, 1, std::ssize(clients_));
    std::vector<std::string> conditions;
    for (int64_t part = 0; part < parts; ++part) {
      std::vector<std::string> bounds;
      if (part > 0) bounds.push_back(std::format("ctid >= '({},0)'", pages * part / parts));
      if (part + 1 < parts) bounds.push_back(std::format("ctid < '({},0)'", pages * (part + 1) / parts));
      conditions.push_back(join(bounds, " AND "));
    }
    return conditions;
  }

  std::unique_ptr<RowReader> read(size_t reader, const std::shared_ptr<const SourceTable>& table,
                                  const std::string& condition) override {
    Client& session = client(reader);
    try {
      if (!table->identity.empty() && !table->is_view) require_same_storage(session, *table);
      const std::vector expressions(std::from_range, table->columns | std::views::transform(&SourceColumn::expression));
      session.run(std::format("COPY (SELECT {} FROM {}{}{}) TO STDOUT", join(expressions, ", "), table->from,
                              condition.empty() ? "" : " WHERE ", condition));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient) session.run(kEndOfRead);
      throw;
    }
    return std::make_unique<CopyReader>(session, table);
  }

 private:
  Client& begin(size_t reader) {
    Client& session = clients_.at(reader).emplace(settings_);
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    if (!name_.empty()) session.run("SET TRANSACTION SNAPSHOT " + sql::quote_string(name_));
    // The log knows no row-level security, so a copy that it hid rows from must fail.
    if (is_for_log_) session.run("SET row_security = off");
    return session;
  }

  Client& client(size_t reader) {
    if (!clients_.at(reader)) begin(reader).run("SAVEPOINT reading");
    return *clients_[reader];
  }

  // A table that was truncated or rewritten after the snapshot looks empty to it. The first statement takes the lock
  // that keeps this from happening later.
  static void require_same_storage(Client& session, const SourceTable& table) {
    const Reply reply = session.run(
        std::format("SELECT FROM {0} LIMIT 0; SELECT bool_and(relfilenode = coalesce(pg_relation_filenode(oid), 0)) "
                    "FROM pg_catalog.pg_class WHERE {1}::regclass = {2} AND "
                    "oid IN (SELECT {2}::oid UNION SELECT relid FROM pg_partition_tree({2}::oid))",
                    table.from, sql::quote_string(qualified_name(table)), table.identity));
    if (!reply.flag())
      fail(ErrorKind::conflict, "The table {} was rewritten or replaced as it was about to be read.",
           table.full_name());
  }

  Settings settings_;
  bool is_for_log_;
  std::string name_;
  std::vector<std::optional<Client>> clients_;
};

}  // namespace

std::unique_ptr<Snapshot> open_snapshot(const Settings& settings, size_t readers, const std::string& exported) {
  return std::make_unique<SharedSnapshot>(settings, readers, exported, !exported.empty());
}

std::unique_ptr<Snapshot> join_snapshot(const Settings& settings, const std::string& token) {
  const bool is_for_log = token.starts_with(kForLog);
  return std::make_unique<SharedSnapshot>(settings, 1, token.substr(is_for_log ? 1 : 0), is_for_log);
}

}  // namespace freshet::connectors::postgres
