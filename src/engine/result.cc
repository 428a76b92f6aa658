#include "engine/result.h"

#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <format>
#include <map>
#include <set>

#include "formats/arrow_schema.h"
#include "formats/json/json_writer.h"

namespace freshet::engine {
namespace {

void append_csv_value(std::string& out, const std::string& text) {
  if (!text.empty() && text.find_first_of(",\"\r\n") == std::string::npos) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

}  // namespace

// For results that are not DuckDB's, which have only these types and text.
Batch Result::next_batch() {
  constexpr int64_t kRows = 2048;
  static const std::map<std::string, std::shared_ptr<arrow::DataType>> kTypes = {
      {"bigint", arrow::int64()},
      {"double", arrow::float64()},
      {"boolean", arrow::boolean()},
      {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO)}};
  std::vector<arrow::StringBuilder> texts(columns().size());
  int64_t rows = 0;
  for (Row row; rows < kRows && next(row); ++rows) {
    for (auto&& [text, cell] : std::views::zip(texts, row))
      check(cell.kind == Cell::Kind::null ? text.AppendNull() : text.Append(cell.text));
  }
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (auto&& [text, column] : std::views::zip(texts, columns())) {
    fields.push_back(arrow::field(column.name, kTypes.contains(column.type) ? kTypes.at(column.type) : arrow::utf8()));
    arrays.push_back(unwrap(arrow::compute::Cast(*unwrap(text.Finish()), fields.back()->type())));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), rows, arrays);
}

void append_json(std::string& out, const Cell& cell) {
  if (cell.kind == Cell::Kind::text) return append_json_string(out, cell.text);
  out += cell.kind == Cell::Kind::null ? std::string_view("null") : cell.text;
}

JsonRowWriter::JsonRowWriter(std::span<const Column> columns) {
  std::set<std::string> written;
  for (const Column& column : columns) written.insert(column.name);
  std::set<std::string> used;
  for (const Column& column : columns) {
    std::string name = column.name;
    for (int suffix = 1; used.contains(name) || (name != column.name && written.contains(name)); ++suffix) {
      name = std::format("{}_{}", column.name, suffix);
    }
    used.insert(name);
    append_json_string(keys_.emplace_back(), name);
  }
}

void JsonRowWriter::append(std::string& out, const Row& row) const {
  out += '{';
  for (size_t i = 0; i < row.size(); ++i) {
    if (i > 0) out += ',';
    out += keys_[i];
    out += ':';
    append_json(out, row[i]);
  }
  out += '}';
}

void append_csv(std::string& out, const Row& row) {
  for (const Cell& cell : row) {
    if (&cell != row.data()) out += ',';
    if (cell.kind != Cell::Kind::null) append_csv_value(out, cell.text);
  }
}

void append_csv_header(std::string& out, std::span<const Column> columns) {
  for (const Column& column : columns) {
    if (&column != columns.data()) out += ',';
    append_csv_value(out, column.name);
  }
}

}  // namespace freshet::engine
