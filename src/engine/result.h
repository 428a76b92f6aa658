// The rows of a query, in a form that can be printed without loss.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace freshet::engine {

struct Column {
  std::string name;
  std::string type;  // For a heading: `bigint`, `decimal(10,2)`, `string`, `struct`.
  bool is_numeric = false;
};

struct Cell {
  enum class Kind : uint8_t {
    null,  // `text` is empty.
    text,  // Strings, times, binary (as `\xNN`), and numbers that JSON lacks (`NaN`, `Infinity`).
    json,  // Numbers with every digit, booleans, and nested values.
  };
  Kind kind = Kind::null;
  std::string text;
};

using Row = std::vector<Cell>;

// A running query. Use it on one thread at a time, and destroy it before its Engine. That also ends the query.
class Result {
 public:
  virtual ~Result() = default;
  virtual const std::vector<Column>& columns() const = 0;
  // Fills in the next row, or returns false at the end. A query can still fail after its first rows.
  virtual bool next(Row& row) = 0;
  // In place of `next`. A batch with no rows is the last.
  virtual std::shared_ptr<arrow::RecordBatch> next_batch();
  // Roughly, the rows that it has computed ahead. The engine's memory limit does not count them.
  virtual int64_t held_bytes() const { return 0; }
};

// On one line.
void append_json(std::string& out, const Cell& cell);

// One JSON object. A repeated column name gets a suffix (`id`, `id_1`), so that readers lose no value.
class JsonRowWriter {
 public:
  explicit JsonRowWriter(std::span<const Column> columns);
  void append(std::string& out, const Row& row) const;

 private:
  std::vector<std::string> keys_;
};

// One CSV line without its line break. Null is nothing, and empty text is `""`.
void append_csv(std::string& out, const Row& row);
void append_csv_header(std::string& out, std::span<const Column> columns);

}  // namespace freshet::engine
