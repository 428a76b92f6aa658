#include "engine/database.h"

#include <nlohmann/json.hpp>

#include "engine/counter.h"
#include "engine/functions.h"
#include "engine/row_channel.h"
#include "engine/scan_function.h"
#include "sql/printer.h"

namespace freshet::engine {
namespace {

constexpr int64_t kLeastUsefulMemory = 128 << 20;

[[noreturn]] void throw_report(const char* report) { throw DuckError::from_report(report ? report : ""); }

}  // namespace

DuckError DuckError::from_report(const std::string& report) {
  const auto json = nlohmann::json::parse(report.substr(std::min(report.find('{'), report.size())), nullptr, false);
  if (!json.is_object()) return {ErrorKind::user, report};
  DuckError error(ErrorKind::user, json.value("exception_message", report));
  error.type = json.value("exception_type", "");
  error.subtype = json.value("error_subtype", "");
  error.name = json.value("name", "");
  if (json.contains("position")) error.position = std::stoull(json["position"].get<std::string>());
  return error;
}

Chunk Stream::next() {
  Chunk chunk(duckdb_fetch_chunk(result_.get()));
  if (!chunk.get() && duckdb_result_error(result())) throw_report(duckdb_result_error(result()));
  return chunk;
}

Connection::Connection(duckdb_database database) {
  if (duckdb_connect(database, connection_.address()) != DuckDBSuccess) {
    fail(ErrorKind::internal, "Cannot connect to the query engine.");
  }
  run("SET errors_as_json = true");
}

// While an exception is in flight, DuckDB frees a connection without waiting for the threads that still use it.
Connection::~Connection() {
  if (!get() || std::uncaught_exceptions() == 0) return;
  interrupt();
  end_statement();
}

// Only the next statement waits for the last one's threads.
void Connection::end_statement() const {
  Stream ignored;
  duckdb_query(get(), "SELECT 1", ignored.result());
}

Prepared Connection::prepare(const std::string& sql) {
  Prepared statement;
  if (duckdb_prepare(get(), sql.c_str(), statement.address()) != DuckDBSuccess) {
    throw_report(duckdb_prepare_error(statement.get()));
  }
  return statement;
}

Stream Connection::start(const Prepared& statement, const std::stop_token& stop) {
  Handle<duckdb_pending_result, duckdb_destroy_pending> pending;
  if (duckdb_pending_prepared_streaming(statement.get(), pending.address()) != DuckDBSuccess) {
    throw_report(duckdb_pending_error(pending.get()));
  }
  // Only now, because starting a statement clears any interruption.
  const std::stop_callback on_stop(stop, [this] { interrupt(); });
  Stream stream;
  if (duckdb_execute_pending(pending.get(), stream.result()) != DuckDBSuccess) {
    throw_report(duckdb_result_error(stream.result()));
  }
  return stream;
}

Stream Connection::start(const std::string& sql, const std::stop_token& stop) {
  Handle<duckdb_extracted_statements, duckdb_destroy_extracted> statements;
  const idx_t count = duckdb_extract_statements(get(), sql.c_str(), statements.address());
  if (count == 0) throw_report(duckdb_extract_statements_error(statements.get()));
  Stream stream;
  for (idx_t i = 0; i < count; ++i) {
    Prepared statement;
    if (duckdb_prepare_extracted_statement(get(), statements.get(), i, statement.address()) != DuckDBSuccess) {
      throw_report(duckdb_prepare_error(statement.get()));
    }
    stream = start(statement, stop);
  }
  return stream;
}

std::vector<std::vector<std::string>> Connection::run(const std::string& sql) {
  Stream stream;
  if (duckdb_query(get(), sql.c_str(), stream.result()) != DuckDBSuccess) {
    throw_report(duckdb_result_error(stream.result()));
  }
  std::vector<std::vector<std::string>> rows;
  for (Chunk chunk = stream.next(); chunk.get(); chunk = stream.next()) {
    for (idx_t row = 0; row < duckdb_data_chunk_get_size(chunk.get()); ++row) {
      rows.emplace_back();
      for (idx_t column = 0; column < duckdb_data_chunk_get_column_count(chunk.get()); ++column) {
        duckdb_vector vector = duckdb_data_chunk_get_vector(chunk.get(), column);
        const bool is_valid = duckdb_validity_row_is_valid(duckdb_vector_get_validity(vector), row);
        rows.back().emplace_back(is_valid ? text_at(vector, row) : "");
      }
    }
  }
  return rows;
}

Database::Database(const Settings& settings) {
  Handle<duckdb_config, duckdb_destroy_config> config;
  duckdb_create_config(config.address());
  const auto set = [&](const char* name, const std::string& value) {
    if (duckdb_set_config(config.get(), name, value.c_str()) != DuckDBSuccess) {
      fail(ErrorKind::internal, "The query engine does not take the setting {} = {}.", name, value);
    }
  };
  if (settings.threads > 0) set("threads", std::to_string(settings.threads));
  const int64_t share = std::max(settings.memory_limit / 3, std::min(settings.memory_limit, kLeastUsefulMemory));
  if (share > 0) set("memory_limit", std::format("{}B", share));
  if (share < settings.memory_limit) withheld_limit_ = settings.memory_limit;
  set("temp_directory", settings.temporary_folder.string());
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");
  char* problem = nullptr;
  if (duckdb_open_ext(nullptr, database_.address(), config.get(), &problem) != DuckDBSuccess) {
    refuse("Cannot start the query engine: {}", take_text(problem));
  }
  Connection connection = connect();
  // Set here, it leaves the temporary folder open for spilling.
  connection.run("SET GLOBAL enable_external_access = false");
  connection.run("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'");
  define_functions(connection);
  define_counting(connection);
  define_sending(connection);
  scans_ = std::make_unique<ScanFunction>(std::move(connection));
}

Database::~Database() = default;

bool Database::allows_more_after(const DuckError& error) const {
  const int64_t limit = error.type == "Out of Memory" ? withheld_limit_.exchange(0) : 0;
  if (limit > 0) connect().run(std::format("SET GLOBAL memory_limit = '{}B'", limit));
  return limit > 0;
}

void check_conversion(duckdb_error_data failure) {
  const Handle<duckdb_error_data, duckdb_destroy_error_data> owner(failure);
  if (failure) fail(ErrorKind::internal, "Cannot pass rows to or from DuckDB: {}", duckdb_error_data_message(failure));
}

std::string_view text_at(duckdb_vector vector, size_t row) {
  duckdb_string_t& text = static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector))[row];
  return {duckdb_string_t_data(&text), duckdb_string_t_length(text)};
}

std::string quote_name(std::string_view name) { return sql::quote_name(name); }
std::string quote_text(std::string_view text) { return sql::quote_string(text); }

}  // namespace freshet::engine
