#include "connectors/snowflake/session.h"

#include <arrow-adbc/adbc.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <array>

#include "base/bundled.h"
#include "base/text.h"

namespace freshet::connectors::snowflake {
namespace {

// The driver's own numbers start at 260000, and those from 261000 are for requests that got no proper answer.
bool may_pass(int32_t code, std::string_view message) {
  constexpr std::array kPassing = {
      603,                     // An incident inside Snowflake.
      604,                     // Cancelled.
      625,                     // A lock was not had in time.
      630,                     // A statement took too long.
      260007,                  // The service is unavailable.
      264003,                  // An upload failed.
      390111, 390112, 390114,  // The session has ended.
  };
  if (code <= 0) return !message.contains("x509") && !message.contains("tls:");
  return std::ranges::contains(kPassing, code) || code / 1000 == 261;
}

std::string cell_text(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return "";
  if (array.type_id() == arrow::Type::STRING) return static_cast<const arrow::StringArray&>(array).GetString(row);
  if (array.type_id() == arrow::Type::TIMESTAMP) {
    // In microseconds, whatever unit the driver chose, since a table's identity is stored.
    constexpr std::array<int64_t, 4> kNanosPerUnit = {1'000'000'000, 1'000'000, 1000, 1};
    const int64_t nanos = kNanosPerUnit.at(static_cast<const arrow::TimestampType&>(*array.type()).unit());
    const int64_t value = static_cast<const arrow::TimestampArray&>(array).Value(row);
    return std::to_string(nanos < 1000 ? value / 1000 : value * (nanos / 1000));
  }
  return unwrap(array.GetScalar(row))->ToString();
}

template <class Handle, AdbcStatusCode (*Release)(Handle*, AdbcError*)>
struct Owned : Handle {
  Owned() : Handle{} {}
  Owned(const Owned&) = delete;
  ~Owned() {
    AdbcError error{};
    if (this->private_data) Release(this, &error);
    if (error.release) error.release(&error);
  }
};

}  // namespace

struct Session::Handles {
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    AdbcError error{};
    if (function(arguments..., &error) == ADBC_STATUS_OK) return;
    std::string message = error.message ? error.message : "The driver gives no reason.";
    const int32_t code = error.vendor_code;
    if (error.release) error.release(&error);
    std::ranges::replace(message, '\n', ' ');
    throw ServiceError(has_driver && may_pass(code, message) ? ErrorKind::transient : ErrorKind::user,
                       std::format("Snowflake, by the connection {}: {}", name, trim(message)), code);
  }

  int64_t run(const std::string& sql, const std::function<void(ArrowArrayStream&)>& read) {
    Owned<AdbcStatement, AdbcStatementRelease> statement;
    call(AdbcStatementNew, &connection, &statement);
    call(AdbcStatementSetSqlQuery, &statement, sql.c_str());
    ArrowArrayStream stream{};
    int64_t rows = -1;
    call(AdbcStatementExecuteQuery, &statement, read ? &stream : nullptr, &rows);
    if (read) read(stream);
    return rows;
  }

  std::string name;
  bool has_driver = false;
  Owned<AdbcDatabase, AdbcDatabaseRelease> database;
  Owned<AdbcConnection, AdbcConnectionRelease> connection;
};

std::string Answer::text(const std::vector<std::string>& row, std::string_view column) const {
  const auto found = std::ranges::find(columns, column);
  return found == columns.end() ? "" : row[found - columns.begin()];
}

Session::Session(const Settings& settings) : handles_(std::make_unique<Handles>(settings.connection)) {
  Handles& handles = *handles_;
  const std::string driver = bundled_library("libadbc_driver_snowflake.so");
  handles.call(AdbcDatabaseNew, &handles.database);
  handles.call(AdbcDatabaseSetOption, &handles.database, "driver", driver.c_str());
  for (const auto& [name, value] : settings.options)
    handles.call(AdbcDatabaseSetOption, &handles.database, name.c_str(), value.c_str());
  handles.call(AdbcDatabaseInit, &handles.database);
  handles.has_driver = true;
  handles.call(AdbcConnectionNew, &handles.connection);
  handles.call(AdbcConnectionInit, &handles.connection, &handles.database);
}

Session::~Session() = default;

Answer Session::query(const std::string& sql) {
  Answer answer;
  handles_->run(sql, [&](ArrowArrayStream& stream) {
    const auto reader = unwrap(arrow::ImportRecordBatchReader(&stream), ErrorKind::transient);
    for (const std::string& name : reader->schema()->field_names()) answer.columns.push_back(to_lower(name));
    while (const Batch batch = unwrap(reader->Next(), ErrorKind::transient)) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        std::vector<std::string>& cells = answer.rows.emplace_back();
        for (const auto& column : batch->columns()) cells.push_back(cell_text(*column, row));
      }
    }
  });
  return answer;
}

void Session::read(const std::string& sql, const std::function<void(const Batch&)>& take) {
  handles_->run(sql, [&](ArrowArrayStream& stream) {
    const auto reader = unwrap(arrow::ImportRecordBatchReader(&stream), ErrorKind::transient);
    while (const Batch batch = unwrap(reader->Next(), ErrorKind::transient)) take(batch);
  });
}

int64_t Session::execute(const std::string& sql) { return handles_->run(sql, nullptr); }

}  // namespace freshet::connectors::snowflake
