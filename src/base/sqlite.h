// A thin owner of SQLite connections and statements. Every commit is synced to disk. A connection and its statements
// serve one thread at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace freshet::sqlite {

class SpareQueries;

class Statement {
 public:
  // Rewinds the statement and fills its parameters in order.
  template <class... Values>
  Statement& bind(const Values&... values) {
    rewind();
    [[maybe_unused]] int index = 0;
    (bind_one(++index, values), ...);
    return *this;
  }

  // Runs up to the next row; false when there is none.
  bool step();

  bool is_null(int column) const;
  int64_t integer(int column) const;
  std::string text(int column) const;

 private:
  friend class Database;
  struct Release {
    std::weak_ptr<SpareQueries> spares;
    void operator()(sqlite3_stmt* statement) const;
  };

  Statement(sqlite3* database, const std::shared_ptr<SpareQueries>& spares, std::string_view sql);
  void rewind();
  void bind_one(int index, int64_t value);
  void bind_one(int index, std::string_view value);
  void bind_one(int index, std::nullopt_t);
  template <class Value>
  void bind_one(int index, const std::optional<Value>& value) {
    value ? bind_one(index, *value) : bind_one(index, std::nullopt);
  }

  std::unique_ptr<sqlite3_stmt, Release> statement_;
};

enum class Access { read_write, read_only };

class Database {
 public:
  // With `read_write` a missing file is created. The path `:memory:` gives a private, empty database.
  static Database open(const std::filesystem::path& file, Access access = Access::read_write);

  // A private copy in memory, for trying changes that must not be kept.
  Database copy_to_memory() const;

  template <class... Values>
  Statement query(std::string_view sql, const Values&... values) const {
    Statement statement = prepare(sql);
    statement.bind(values...);
    return statement;
  }

  // Returns the number of rows changed.
  template <class... Values>
  int64_t execute(std::string_view sql, const Values&... values) {
    query(sql, values...).step();
    return changes();
  }

  // For a statement that is bound and run many times.
  Statement prepare(std::string_view sql) const { return {database_.get(), spares_, sql}; }

  void execute_script(const std::string& sql);

  // Runs `work` holding the write lock, and undoes it if it throws.
  void transaction(const std::function<void()>& work);

  // Runs `work`, and gives what it did to tables that have a primary key, as a changeset of SQLite's session extension.
  // Gives nothing if that is longer than `most_bytes`.
  std::optional<std::string> record_changes(const std::function<void()>& work, size_t most_bytes);
  // False, with nothing applied, if the rows are not as they were when the changes were recorded.
  bool apply_changes(std::string_view changeset);

 private:
  explicit Database(sqlite3* database);
  int64_t changes() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::shared_ptr<SpareQueries> spares_;
};

}  // namespace freshet::sqlite
