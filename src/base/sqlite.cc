#include "base/sqlite.h"

#define SQLITE_ENABLE_SESSION
#include <sqlite3.h>

#include <cstring>
#include <map>
#include <mutex>

#include "base/io_error.h"

namespace freshet::sqlite {
namespace {

constexpr int kBusyTimeoutMillis = 60'000;
constexpr size_t kMostSpareQueries = 128;

void check(sqlite3* database, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const char* name = sqlite3_db_filename(database, "main");
  const std::string_view file = name ? name : "";
  const std::string_view message = sqlite3_errmsg(database);
  switch (status) {
    case SQLITE_BUSY:
      fail(ErrorKind::transient, "{} is locked by another process", file);
    case SQLITE_FULL:
      refuse_io("write", file, ENOSPC);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      if (const int cause = sqlite3_system_errno(database)) refuse_io("use", file, cause);
      [[fallthrough]];
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_READONLY:
      refuse("Cannot use {}: {}", file, message);
    default:
      fail(ErrorKind::internal, "SQLite failed on {}: {}", file, message);
  }
}

void check(sqlite3_stmt* statement, int status) { check(sqlite3_db_handle(statement), status); }

}  // namespace

// Compiled queries that nobody is using. Compiling a small query costs several times as much as running it.
class SpareQueries {
 public:
  // Null if there is none.
  sqlite3_stmt* take(std::string_view sql) {
    const std::lock_guard lock(mutex_);
    const auto found = queries_.find(sql);
    return found == queries_.end() ? nullptr : queries_.extract(found).mapped().release();
  }

  void keep(sqlite3_stmt* statement) {
    Query query(statement, sqlite3_finalize);
    // A rewound query holds no snapshot of the database.
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    const std::lock_guard lock(mutex_);
    if (queries_.size() == kMostSpareQueries) queries_.clear();
    queries_.try_emplace(sqlite3_sql(statement), std::move(query));
  }

 private:
  using Query = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  std::mutex mutex_;
  std::map<std::string_view, Query> queries_;  // Each holds its own key.
};

// A write is never kept: compiled outside `record_changes`, it may take short cuts that the recording would miss.
void Statement::Release::operator()(sqlite3_stmt* statement) const {
  if (const auto owner = spares.lock(); owner && sqlite3_stmt_readonly(statement)) return owner->keep(statement);
  sqlite3_finalize(statement);
}

Statement::Statement(sqlite3* database, const std::shared_ptr<SpareQueries>& spares, std::string_view sql)
    : statement_(spares->take(sql), {spares}) {
  if (statement_) return;
  sqlite3_stmt* compiled = nullptr;
  check(database, sqlite3_prepare_v2(database, sql.data(), static_cast<int>(sql.size()), &compiled, nullptr));
  statement_.reset(compiled);
}

bool Statement::step() {
  const int status = sqlite3_step(statement_.get());
  check(statement_.get(), status);
  return status == SQLITE_ROW;
}

bool Statement::is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }

int64_t Statement::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return bytes ? std::string(bytes, sqlite3_column_bytes(statement_.get(), column)) : "";
}

void Statement::rewind() { sqlite3_reset(statement_.get()); }

void Statement::bind_one(int index, int64_t value) {
  check(statement_.get(), sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind_one(int index, std::string_view value) {
  // SQLite takes a null pointer for NULL, which an empty view may hold.
  const char* bytes = value.empty() ? "" : value.data();
  check(statement_.get(),
        sqlite3_bind_text64(statement_.get(), index, bytes, value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind_one(int index, std::nullopt_t) {
  check(statement_.get(), sqlite3_bind_null(statement_.get(), index));
}

Database::Database(sqlite3* database)
    : database_(database, sqlite3_close_v2), spares_(std::make_shared<SpareQueries>()) {}

Database Database::open(const std::filesystem::path& file, Access access) {
  sqlite3* handle = nullptr;
  const int flags = access == Access::read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  const int status = sqlite3_open_v2(file.c_str(), &handle, flags, nullptr);
  Database database(handle);
  if (status != SQLITE_OK) refuse("Cannot open {}: {}", file.string(), std::strerror(sqlite3_system_errno(handle)));
  sqlite3_busy_timeout(handle, kBusyTimeoutMillis);
  // EXTRA also syncs the folder once a rollback journal is removed, without which a power cut can undo a commit.
  database.execute_script("PRAGMA synchronous = EXTRA");
  return database;
}

Database Database::copy_to_memory() const {
  Database copy = open(":memory:");
  sqlite3_backup* backup = sqlite3_backup_init(copy.database_.get(), "main", database_.get(), "main");
  if (backup) sqlite3_backup_step(backup, -1);
  check(copy.database_.get(), backup ? sqlite3_backup_finish(backup) : SQLITE_ERROR);
  return copy;
}

void Database::execute_script(const std::string& sql) {
  check(database_.get(), sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::transaction(const std::function<void()>& work) {
  execute_script("BEGIN IMMEDIATE");
  try {
    work();
    execute_script("COMMIT");
  } catch (...) {
    // SQLite may have rolled back already, so a failure here says nothing.
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

std::optional<std::string> Database::record_changes(const std::function<void()>& work, size_t most_bytes) {
  std::unique_ptr<sqlite3_session, void (*)(sqlite3_session*)> session(nullptr, sqlite3session_delete);
  const int created = sqlite3session_create(database_.get(), "main", std::out_ptr(session));
  check(database_.get(), created);
  check(database_.get(), sqlite3session_attach(session.get(), nullptr));
  work();

  struct Output {
    std::string bytes;
    size_t most_bytes;
  } output{"", most_bytes};
  const auto append = [](void* context, const void* data, int size) {
    auto& [bytes, most] = *static_cast<Output*>(context);
    bytes.append(static_cast<const char*>(data), size);
    return bytes.size() > most ? SQLITE_TOOBIG : SQLITE_OK;
  };
  const int status = sqlite3session_changeset_strm(session.get(), append, &output);
  if (status == SQLITE_TOOBIG) return std::nullopt;
  check(database_.get(), status);
  return std::move(output.bytes);
}

bool Database::apply_changes(std::string_view changeset) {
  const auto on_conflict = [](void*, int, sqlite3_changeset_iter*) { return SQLITE_CHANGESET_ABORT; };
  const int status = sqlite3changeset_apply(database_.get(), static_cast<int>(changeset.size()),
                                            const_cast<char*>(changeset.data()), nullptr, on_conflict, nullptr);
  if (status == SQLITE_ABORT || status == SQLITE_CORRUPT) return false;
  check(database_.get(), status);
  return true;
}

int64_t Database::changes() const { return sqlite3_changes64(database_.get()); }

}  // namespace freshet::sqlite
