// Opening the ledger, changing it, and its definitions. jobs.cc, runs.cc, scores.cc and stale_runs.cc have the rest.
#include "ledger/ledger.h"

#include <array>
#include <format>
#include <utility>

#include "base/failpoint.h"
#include "ledger/acting_user.h"
#include "ledger/format.h"
#include "ledger/outbox.h"
#include "ledger/rows.h"

namespace freshet::ledger {
namespace {

namespace fs = std::filesystem;

sqlite::Database open_database(const fs::path& file, Ledger::Mode mode) {
  const bool exists = fs::exists(file);
  if (mode == Ledger::Mode::dry_run) {
    return exists ? sqlite::Database::open(file).copy_to_memory() : sqlite::Database::open(":memory:");
  }
  sqlite::Database database = sqlite::Database::open(file);
  // Definitions may hold secrets, and rejects hold raw data.
  if (!exists) fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  return database;
}

std::string_view kind_name(ObjectKind kind) {
  constexpr std::array<std::string_view, 6> kNames = {"connection", "table", "crawl", "check", "event_sink", "cluster"};
  return kNames[std::to_underlying(kind)];
}

constexpr std::string_view kDefinitions = "SELECT name, sql, created_at, created_by FROM definitions WHERE kind = ?";

Definition read_definition(Row row) { return {row.text(), row.text(), row.time(), row.text()}; }

}  // namespace

Ledger::Ledger(const fs::path& file, Mode mode) : database_(open_database(file, mode)), mode_(mode) {
  prepare_format(database_, file);
}

void Ledger::change(std::string_view failpoint_name, const std::function<void()>& work) {
  // The next poll gives again whatever a poll found, and no other change writes its columns.
  const bool is_lasting = mode_ == Mode::durable && failpoint_name != "poll";
  {
    const std::lock_guard lock(mutex_);
    failpoint(std::format("ledger.before_{}", failpoint_name));
    database_.transaction([&] { is_lasting ? Outbox::record(database_, shipper_, work) : work(); });
  }
  if (is_lasting && shipper_) shipper_->ship();
  failpoint(std::format("ledger.after_{}", failpoint_name));
}

std::optional<Definition> Ledger::find(ObjectKind kind, const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return read_first(database_.query(std::format("{} AND name = ?", kDefinitions), kind_name(kind), name),
                    read_definition);
}

std::vector<Definition> Ledger::list(ObjectKind kind) const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query(std::format("{} ORDER BY name", kDefinitions), kind_name(kind)), read_definition);
}

void Ledger::put(ObjectKind kind, const std::string& name, const std::string& sql) {
  if (shipper_) shipper_->admit(kind, name);
  change("define", [&] {
    database_.execute("INSERT INTO definitions VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET sql = excluded.sql",
                      kind_name(kind), name, sql, to_micros(now()), current_user());
  });
}

void Ledger::remove(ObjectKind kind, const std::string& name) {
  change("define",
         [&] { database_.execute("DELETE FROM definitions WHERE kind = ? AND name = ?", kind_name(kind), name); });
}

int64_t Ledger::outside_changes() const {
  const std::lock_guard lock(mutex_);
  sqlite::Statement query = database_.query("PRAGMA data_version");
  query.step();
  return query.integer(0);
}

}  // namespace freshet::ledger
