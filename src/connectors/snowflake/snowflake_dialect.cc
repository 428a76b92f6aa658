#include "connectors/snowflake/snowflake_dialect.h"

#include <arrow/record_batch.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/arrow_tape.h"
#include "formats/parquet/parquet_writer.h"

namespace freshet::connectors::snowflake {
namespace {

using sql_targets::quote;
using sql_targets::TableColumn;
using sql_targets::TableName;
using sql_targets::TextRows;

constexpr size_t kLongestIdentifier = 255;
// What a column holds that was not declared larger, and the most that any does.
constexpr int64_t kUsualValueBytes = 16 << 20;
constexpr int64_t kLargestValueBytes = 128 << 20;
constexpr int kNumberDigits = 38;

// The first of each type is the one that new columns get.
constexpr auto kSnowflakeTypes = std::to_array<std::pair<std::string_view, Type>>({
    {"BOOLEAN", Type::boolean},
    {"FLOAT", Type::float64},
    {"FLOAT", Type::float32},
    {"DATE", Type::date},
    {"TIME", Type::time},
    {"TIMESTAMP_NTZ", Type::timestamp},
    {"TIMESTAMP_LTZ", Type::timestamptz},
    {"TIMESTAMP_TZ", Type::timestamptz},
    {"VARCHAR", Type::string},
    {"VARCHAR", Type::uuid},
    {"BINARY", Type::binary},
    {"BINARY", Type::fixed},
});

// `type` is as DESCRIBE TABLE writes it. What has no type here is sent as text, for Snowflake to read.
TableColumn snowflake_column(const std::string& type) {
  static const RE2 form(R"(^(\w*)(?:\((\d+)(?:,(\d+))?\))?)");
  std::string bare;
  std::optional<int> size;
  std::optional<int> scale;
  RE2::PartialMatch(type, form, &bare, &size, &scale);

  TableColumn column{.type = type};
  const auto* known = std::ranges::find_if(kSnowflakeTypes, [&](const auto& pair) { return pair.first == bare; });
  if (known != kSnowflakeTypes.end()) column.field.type = known->second;
  Capacity& capacity = column.capacity;
  sql_targets::limit_times(column, 1, 9999, size.value_or(9));
  if (bare == "NUMBER") {
    column.field = {.type = Type::decimal, .precision = size.value_or(kNumberDigits), .scale = scale.value_or(0)};
  } else if (bare == "VARCHAR") {
    capacity.characters = size.value_or(kUsualValueBytes);
    capacity.bytes = size > kUsualValueBytes ? kLargestValueBytes : kUsualValueBytes;
  } else if (bare == "BINARY") {
    capacity.bytes = size.value_or(kUsualValueBytes / 2);
  } else if (bare == "VARIANT" || bare == "OBJECT" || bare == "ARRAY" || bare == "MAP") {
    capacity.form = Capacity::Form::json;
    if (bare != "VARIANT") capacity.json_opener = bare == "ARRAY" ? '[' : '{';
    capacity.json_digits = kNumberDigits;
    capacity.bytes = kUsualValueBytes;
  }
  return column;
}

class ParquetRows final : public sql_targets::RowFile {
 public:
  ParquetRows(const std::filesystem::path& path, const Fields& fields, size_t memory)
      : writer_(path, fields, ParquetCodec::snappy), memory_(memory) {}

  void write(const arrow::RecordBatch& batch) override {
    writer_.write(batch);
    if (writer_.buffered_bytes() > memory_) writer_.flush();
  }

  int64_t bytes() const override { return writer_.estimated_size(); }

  void close() override {
    const UnsealedParquet file = writer_.finish();
    seal(file, file.fields);
  }

 private:
  ParquetWriter writer_;
  size_t memory_;
};

class SnowflakeDialect final : public sql_targets::Dialect {
 public:
  SnowflakeDialect(std::function<Settings()> settings, LoadRoute route)
      : settings_(std::move(settings)), route_(std::move(route)) {}

  TextRows query(const std::string& sql) override { return session().query(sql).rows; }

  std::optional<TextRows> query_if_exists(const std::string& sql) override {
    return ask_if_exists(sql).transform([](Answer answer) { return std::move(answer.rows); });
  }

  void read(const std::string& sql, const Fields& fields, const std::function<void(const Token&)>& take) override {
    Tape tape;
    session().read(sql, [&](const Batch& batch) {
      std::vector<ArrowValues> columns;
      for (const auto& column : batch->columns()) columns.emplace_back(column);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        tape.clear();
        tape.open(Kind::record, {});
        for (const auto& [values, field] : std::views::zip(columns, fields)) {
          if (const size_t start = tape.size(); !values.append(tape, field.name, row).empty()) tape.truncate(start);
        }
        tape.close(0);
        take(tape[0]);
      }
    });
  }

  int64_t execute(const std::string& sql) override { return session().execute(sql); }

  std::string literal(std::string_view text) const override { return string_literal(text); }

  // A name that was written without quotes comes in lower case, and means the one in upper case.
  std::string spelling(const std::string& name) const override {
    // No column may have these names, even in quotes.
    constexpr std::array<std::string_view, 6> kReserved = {"current_date", "current_time", "current_timestamp",
                                                           "current_user", "localtime",    "localtimestamp"};
    if (std::ranges::contains(kReserved, name)) return to_upper(name) + "_";
    const std::string fitting = sql_targets::shortened(name, kLongestIdentifier);
    return name == to_lower(name) ? to_upper(fitting) : fitting;
  }

  bool has_schema(const std::string& schema) override {
    return ask_if_exists("USE SCHEMA " + quote(schema)).has_value();
  }

  // Unlike the information schema, SHOW needs no warehouse. Its pattern ignores case.
  std::string identity(const TableName& table) override {
    std::string pattern = table.table;
    std::ranges::replace_if(pattern, [](char c) { return c == '\\' || c == '\''; }, '_');
    const Answer tables =
        ask_if_exists(std::format("SHOW TERSE TABLES LIKE {} IN SCHEMA {}", literal(pattern), quote(table.schema)))
            .value_or(Answer());
    for (const std::vector<std::string>& row : tables.rows) {
      if (tables.text(row, "name") == table.table) return tables.text(row, "created_on");
    }
    return "";
  }

  sql_targets::Description describe(const TableName& table) override {
    const Answer answer = session().query("DESCRIBE TABLE " + quote(table));
    sql_targets::Description description;
    for (const std::vector<std::string>& row : answer.rows) {
      TableColumn& column = description.columns.emplace_back(snowflake_column(answer.text(row, "type")));
      column.name = answer.text(row, "name");
      column.field.required = answer.text(row, "null?") == "N";
      column.is_computed = answer.text(row, "kind") != "COLUMN";
      const std::string value = answer.text(row, "default");
      column.has_default = !value.empty();
      if (!value.starts_with("IDENTITY ")) column.default_value = value;
    }
    return description;
  }

  TableColumn column_for(const Field& field, bool is_json) const override {
    if (is_json) return snowflake_column("VARIANT");
    if (field.type == Type::decimal)
      return snowflake_column(std::format("NUMBER({},{})", field.precision, field.scale));
    if (field.type == Type::int32 || field.type == Type::int64)
      return {.type = "NUMBER(38,0)", .field = {.type = Type::int64}};
    return snowflake_column(std::string(
        std::ranges::find_if(kSnowflakeTypes, [&](auto& pair) { return pair.second == field.type; })->first));
  }

  // ALTER can add digits to a number, and change no type.
  bool widen(const TableName& table, const TableColumn& column, const TableColumn& wider) override {
    if (column.field.type != Type::decimal || wider.field.type != Type::decimal) return false;
    execute(
        std::format("ALTER TABLE {} ALTER COLUMN {} SET DATA TYPE {}", quote(table), quote(column.name), wider.type));
    return true;
  }

  std::string key_constraint(const TableName& /*table*/, std::span<const std::string> /*key*/) const override {
    return "";
  }
  void drop_key(const TableName& /*table*/) override {}
  void index_key(const TableName& /*table*/, std::span<const std::string> /*key*/) override {}

  std::unique_ptr<sql_targets::RowFile> row_file(const std::filesystem::path& path, const Fields& fields,
                                                 size_t memory) const override {
    return std::make_unique<ParquetRows>(path, fields, memory);
  }

  void create_staging(const TableName& staging, std::span<const TableColumn> columns) override {
    std::vector<std::string> definitions;
    for (const TableColumn& column : columns) {
      const bool is_sized = column.type.starts_with("VARCHAR") || column.type.starts_with("BINARY");
      definitions.push_back(quote(column.name) + " " + (is_sized ? column.type : column_for(column.field, false).type));
    }
    execute("USE SCHEMA " + quote(staging.schema));
    execute(std::format("CREATE TEMPORARY TABLE {} ({})", quote(staging.table), join(definitions, ", ")));
  }

  std::map<std::string, int64_t> load(const TableName& staging, std::span<const sql_targets::StagedFile> files,
                                      const RunId& run) override {
    return route_.load(session(), staging.table, files, run);
  }

  bool can_send() const override { return true; }

  void send(std::span<const sql_targets::StagedFile> files, const RunId& run) override {
    route_.is_staged() ? route_.upload(files, run) : put_in_user_stage(session(), files, run);
  }

  void discard(const RunId& run) override {
    route_.is_staged() ? route_.discard(run) : clear_user_stage(session(), run);
  }

  std::string value_for(const TableColumn& column, const std::string& staged) const override {
    if (!column.capacity.is_json()) return staged;
    const std::string parsed = std::format("PARSE_JSON({})", staged);
    return column.type == "VARIANT" ? parsed : std::format("CAST({} AS {})", parsed, column.type);
  }

 private:
  Session& session() { return session_ ? *session_ : session_.emplace(settings_()); }

  std::optional<Answer> ask_if_exists(const std::string& sql) {
    Session& open = session();
    try {
      return open.query(sql);
    } catch (const ServiceError& error) {
      if (!error.is_about_missing_object()) throw;
      return std::nullopt;
    }
  }

  std::function<Settings()> settings_;
  LoadRoute route_;
  std::optional<Session> session_;
};

}  // namespace

std::unique_ptr<sql_targets::Dialect> snowflake_dialect(std::function<Settings()> settings, LoadRoute route) {
  return std::make_unique<SnowflakeDialect>(std::move(settings), std::move(route));
}

}  // namespace freshet::connectors::snowflake
