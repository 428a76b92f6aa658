// What differs between the systems whose tables jobs write to. One object is one session, which begins at first use.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/ids.h"
#include "formats/arrow_schema.h"
#include "formats/schema/capacity.h"
#include "formats/tape.h"

namespace freshet::connectors::sql_targets {

// Values as text, with null as the empty text.
using TextRows = std::vector<std::vector<std::string>>;

// As the system spells them, without quotes.
struct TableName {
  std::string schema;
  std::string table;
};

struct TableColumn {
  std::string name;
  std::string type;  // In the system's words.
  Field field;       // What its values are shredded as. Its name is the one that jobs know the column by.
  Capacity capacity;
  bool has_default = false;
  std::string default_value;  // An expression, if the default has one.
  bool is_computed = false;
  bool is_respelt = false;          // The system keeps a text in a spelling of its own.
  bool is_always_identity = false;  // PostgreSQL's, which takes a value only when told to, and is never updated.
};

struct Description {
  std::vector<TableColumn> columns;
  std::vector<std::string> key;  // A primary key that the system enforces.
};

// A local file of rows, in the form that the system loads. One thread at a time may use it.
class RowFile {
 public:
  virtual ~RowFile() = default;
  virtual void write(const arrow::RecordBatch& batch) = 0;
  virtual int64_t bytes() const = 0;
  virtual void close() = 0;
};

struct StagedFile {
  std::filesystem::path path;
  std::vector<std::string> columns;
  int64_t rows = 0;
  bool is_sent = false;  // Then only the last part of the path counts.
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  virtual TextRows query(const std::string& sql) = 0;
  // Nothing if a table or schema that it names is missing. Not for use in a transaction.
  virtual std::optional<TextRows> query_if_exists(const std::string& sql) = 0;
  // Gives each row of a query, in bounded memory, as a record whose keys are the names of `fields`. Those have the
  // types of the query's columns.
  virtual void read(const std::string& sql, const Fields& fields, const std::function<void(const Token&)>& take) = 0;
  // Gives the number of rows that it changed.
  virtual int64_t execute(const std::string& sql) = 0;

  virtual std::string literal(std::string_view text) const = 0;
  // The name of a new column, or of a schema or table.
  virtual std::string spelling(const std::string& name) const = 0;

  virtual bool has_schema(const std::string& schema) = 0;
  // Differs from that of any earlier table of this name. Empty if there is no such table.
  virtual std::string identity(const TableName& table) = 0;
  virtual Description describe(const TableName& table) = 0;

  // The type and capacity of a new column for such values, as `describe` will give them.
  virtual TableColumn column_for(const Field& field, bool is_json) const = 0;
  // False, with nothing changed, if the system cannot do it or a value would not stay what it is.
  virtual bool widen(const TableName& table, const TableColumn& column, const TableColumn& wider) = 0;

  // These three do nothing where keys are neither enforced nor indexed. They touch only what they have made.
  virtual std::string key_constraint(const TableName& table, std::span<const std::string> key) const = 0;
  virtual void drop_key(const TableName& table) = 0;
  virtual void index_key(const TableName& table, std::span<const std::string> key) = 0;

  // Thread-safe.
  virtual std::unique_ptr<RowFile> row_file(const std::filesystem::path& path, const Fields& fields,
                                            size_t memory) const = 0;
  // Makes a table that ends with the session.
  virtual void create_staging(const TableName& staging, std::span<const TableColumn> columns) = 0;
  // Gives the rows that the system says it has loaded, by the file's name. Leaves no copy of the files elsewhere.
  virtual std::map<std::string, int64_t> load(const TableName& staging, std::span<const StagedFile> files,
                                              const RunId& run) = 0;
  // Whether `send` works. It takes files to where a `load` of the run finds them, in any session.
  virtual bool can_send() const { return false; }
  virtual void send(std::span<const StagedFile> /*files*/, const RunId& /*run*/) {}
  // Deletes the copies that a `send`, or an interrupted `load`, of this run has left.
  virtual void discard(const RunId& run) = 0;
  // An expression over a staging table's column, as the value for the target's.
  virtual std::string value_for(const TableColumn& column, const std::string& staged) const = 0;
};

std::string quote(std::string_view name);
std::string quote(const TableName& table);
// With commas between.
std::string quote_all(std::span<const std::string> names);

// A name of at most so many bytes, which differs for names that differ.
std::string shortened(const std::string& name, size_t bytes);

// Gives the capacity the range of these years, and the step of so many digits after the second.
void limit_times(TableColumn& column, int first_year, int last_year, int digits);

// Rolls back unless it has committed.
class Transaction {
 public:
  explicit Transaction(Dialect& dialect);
  Transaction(const Transaction&) = delete;
  ~Transaction();

  // Throws `outcome_unknown` unless it is confirmed.
  void commit();

 private:
  Dialect& dialect_;
  bool is_open_ = true;
};

}  // namespace freshet::connectors::sql_targets
