#include "ledger/audit_store.h"

#include "base/error.h"
#include "ledger/acting_user.h"
#include "ledger/rolled_totals.h"
#include "ledger/rows.h"

namespace freshet::ledger {
namespace {

// Stands for the schema in the key of a change that a record caused.
constexpr int64_t kByRecord = -1;

SchemaChanges read_schema_change(Row row) {
  SchemaChanges one{{{row.text()}, row.text(), row.text(), row.time()}, row.text(), row.integer(), row.text()};
  if (one.schema_id == kByRecord) one.schema_id.reset();
  one.changes.push_back({row.integer(), row.text(), row.text(), row.text(), row.text(), row.text()});
  return one;
}

// Gives their number, and adds the ids of runs to a list with commas. OR REPLACE gives a column that was added since
// the roll its default.
int64_t insert_entries(sqlite::Database& database, Book book, NextEntry next, std::string& run_ids) {
  constexpr size_t kStatementBytes = 256 << 10;
  const BookLayout layout = layout_of(database, book);
  std::string names = book == Book::runs ? "recalled" : "";
  for (const BookColumn& column : layout.columns) {
    if (!column.stored_as.empty()) names += std::format("{}\"{}\"", names.empty() ? "" : ", ", column.stored_as);
  }

  std::string rows;
  const auto flush = [&] {
    if (!rows.empty())
      database.execute(std::format("INSERT OR REPLACE INTO {} ({}) VALUES {}", layout.table, names, rows));
    rows.clear();
  };
  int64_t count = 0;
  for (Entry entry; next(entry); ++count) {
    std::string values = book == Book::runs ? "1" : "";
    for (const auto& [column, cell] : std::views::zip(layout.columns, entry)) {
      if (column.stored_as.empty()) continue;
      values.append(values.empty() ? "" : ",").append(to_literal(cell, column.type));
      if (column.stored_as == "id") run_ids.append(run_ids.empty() ? "" : ",").append(to_literal(cell));
    }
    rows.append(rows.empty() ? "(" : ",(").append(values).append(")");
    if (rows.size() > kStatementBytes) flush();
  }
  flush();
  return count;
}

}  // namespace

std::shared_ptr<const AuditSnapshot> AuditStore::snapshot() const {
  const std::lock_guard lock(ledger_.mutex_);
  if (ledger_.mode_ == Ledger::Mode::dry_run)
    return std::make_shared<AuditSnapshot>(ledger_.database_.copy_to_memory());
  sqlite::Statement file = ledger_.database_.query("SELECT file FROM pragma_database_list WHERE name = 'main'");
  file.step();
  return std::make_shared<AuditSnapshot>(sqlite::Database::open(file.text(0), sqlite::Access::read_only));
}

void AuditStore::add_warnings(const RunId& run, std::span<const std::string> warnings) {
  if (warnings.empty()) return;
  ledger_.change("note", [&] {
    sqlite::Statement insert = ledger_.database_.prepare("INSERT OR IGNORE INTO run_warnings VALUES (?, ?)");
    for (const std::string& warning : warnings) insert.bind(run.text, warning).step();
  });
}

void AuditStore::add_attempts(const RunId& run, std::span<const TaskAttempt> attempts) {
  if (attempts.empty()) return;
  ledger_.change("note", [&] {
    sqlite::Statement insert = ledger_.database_.prepare(
        "INSERT INTO run_attempts VALUES "
        "(?1, (SELECT coalesce(max(number), 0) + 1 FROM run_attempts WHERE run_id = ?1), "
        "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const TaskAttempt& one : attempts) {
      insert
          .bind(run.text, one.stage, one.stage_id, one.task, one.tasks, one.attempt, one.application, one.host,
                to_micros(one.ended_at), one.milliseconds, one.error, one.log)
          .step();
    }
  });
}

std::optional<StageProgress> AuditStore::progress(const RunId& run) const {
  const std::lock_guard lock(ledger_.mutex_);
  sqlite::Statement query = ledger_.database_.query(
      "SELECT stage, sum(error = ''), tasks, sum(sum(error != '')) OVER () FROM run_attempts WHERE run_id = ? "
      "GROUP BY stage_id ORDER BY max(number) DESC LIMIT 1",
      run.text);
  if (!query.step()) return std::nullopt;
  return StageProgress{query.text(0), query.integer(1), query.integer(2), query.integer(3)};
}

void AuditStore::put_schema_changes(const SchemaChanges& made, std::span<const SchemaChange> foreseen) {
  if (std::ranges::equal(made.changes, foreseen)) return;
  ledger_.change("note", [&] {
    const int64_t schema_id = made.schema_id.value_or(kByRecord);
    sqlite::Statement remove = ledger_.database_.prepare(
        "DELETE FROM schema_changes WHERE table_identity = ? AND schema_id = ? AND field_id = ?");
    for (const SchemaChange& change : foreseen) remove.bind(made.table_identity, schema_id, change.field_id).step();

    const Occasion& occasion = made.occasion;
    sqlite::Statement insert = ledger_.database_.prepare(
        "INSERT OR REPLACE INTO schema_changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const SchemaChange& change : made.changes) {
      insert
          .bind(occasion.run.text, occasion.job_name, occasion.target, to_micros(occasion.time), made.table_identity,
                schema_id, made.changed_by, change.field_id, change.column, change.change, change.type, change.previous,
                change.position)
          .step();
    }
  });
}

std::vector<SchemaChanges> AuditStore::schema_changes() const {
  const std::lock_guard lock(ledger_.mutex_);
  return read_all(ledger_.database_.query("SELECT * FROM schema_changes ORDER BY changed_at, schema_id, field_id"),
                  read_schema_change);
}

std::string AuditStore::archive_settings() const {
  const std::lock_guard lock(ledger_.mutex_);
  sqlite::Statement query = ledger_.database_.query("SELECT sql FROM definitions WHERE kind = 'archive'");
  return query.step() ? query.text(0) : "";
}

void AuditStore::set_archive_settings(const std::string& sql) {
  ledger_.change("define", [&] {
    ledger_.database_.execute("INSERT OR REPLACE INTO definitions VALUES ('archive', '', ?, ?, ?)", sql,
                              to_micros(now()), current_user());
  });
}

int64_t AuditStore::begin_roll(const std::string& place, std::span<const std::string> definitions_to_withhold) {
  // No id comes twice, even if the ledger is put back or another home rolls into the same tables.
  const auto id = static_cast<int64_t>(random_bits() >> 1);
  ledger_.change("begin_roll", [&] {
    ledger_.database_.execute("INSERT INTO rolls VALUES (?, '', ?, 'writing', 0, 0, ?)", id, place, to_micros(now()));
    for (const std::string& sql : definitions_to_withhold)
      ledger_.database_.execute("INSERT OR IGNORE INTO withheld_definitions (sql) VALUES (?)", sql);
  });
  return id;
}

void AuditStore::finish_roll(std::span<const Roll> rolls, const RollScope& scope, const BookCounts& copied) {
  ledger_.change("finish_roll", [&] {
    sqlite::Database& database = ledger_.database_;
    add_to_rolled_totals(database, scope.condition(Book::runs, "id"), 1);
    // The runs go last, since the conditions of other books look at them.
    for (const Book book : kBooks | std::views::reverse) {
      const BookLayout layout = layout_of(database, book);
      const std::string condition = scope.condition(book, "x." + layout.find("run_id")->stored_as);
      if (database.execute(std::format("DELETE FROM {} AS x WHERE {}", layout.table, condition)) !=
          copied[std::to_underlying(book)])
        fail(ErrorKind::conflict, "The ledger's {} changed while they were copied.", layout.table);
    }
    for (const Roll& roll : rolls) {
      database.execute("DELETE FROM rolls WHERE id = ? AND state = 'writing'", roll.id);
      database.execute("INSERT INTO rolls VALUES (?, ?, ?, 'rolled', ?, ?, ?)", roll.id, roll.target, roll.place,
                       roll.entries, to_micros(roll.newest), to_micros(now()));
    }
  });
}

void AuditStore::recall(const Roll& roll, const std::function<NextEntry(Book)>& open) {
  // Opening the archive may need the ledger.
  std::vector<NextEntry> books(std::from_range, kBooks | std::views::transform(open));
  ledger_.change("recall", [&] {
    sqlite::Database& database = ledger_.database_;
    std::string run_ids;
    int64_t found = 0;
    for (const Book book : kBooks)
      found += insert_entries(database, book, std::move(books[std::to_underlying(book)]), run_ids);
    if (found != roll.entries) {
      refuse("The history of {} is not whole: of {} records that were rolled into {} on {}, {} are there.", roll.target,
             roll.entries, roll.place, format_timestamp(roll.changed_at), found);
    }
    add_to_rolled_totals(database, std::format("id IN ({})", run_ids), -1);
    database.execute("UPDATE rolls SET state = 'recalled', changed_at = ? WHERE id = ? AND target = ?",
                     to_micros(now()), roll.id, roll.target);
  });
}

void AuditStore::forget_rolls(std::span<const Roll> rolls) {
  ledger_.change("forget_rolls", [&] {
    for (const Roll& roll : rolls)
      ledger_.database_.execute("DELETE FROM rolls WHERE id = ? AND target = ?", roll.id, roll.target);
  });
}

}  // namespace freshet::ledger
