// The tables and views that one run or query reads. Each table is loaded once, so all its mentions see one snapshot.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "jobs/home.h"

namespace freshet::jobs {

// `catalog.db.t`, for any way to write it.
sql::Path full_path(const sql::Path& name);
// A view is kept among the jobs under this name.
std::string view_job_name(const sql::Path& view);
// The table in which a view keeps its state.
sql::Path state_table_of(const sql::Path& view);
// Nothing unless there is a view of this name.
std::optional<sql::JobDefinition> find_view(const Home& home, const sql::Path& name);

// Both give a table's own name, and for a view that of its state.
sql::Path table_written_by(const sql::JobDefinition& job);
sql::Path stored_table_of(const Home& home, const sql::Path& name);

// Make it with `make_shared`. Thread-safe, as views are opened while a query runs.
class Tables : public std::enable_shared_from_this<Tables> {
 public:
  // The snapshots to read in place of the current ones, by full name. 0 is that of an empty table.
  using Pins = std::map<sql::Path, int64_t>;

  explicit Tables(Home& home, Pins pins = {}) : home_(home), pins_(std::move(pins)) {}

  Home& home() const { return home_; }
  const Pins& pins() const { return pins_; }

  // These refuse a table that does not exist.
  // Its current rows. Those of an external table are given a `$sequence`.
  std::shared_ptr<const engine::Table> table(const sql::Path& name) { return entry(name).table; }
  // What a time predicate is about. For an external table that is a feed, which has no rows until it is set.
  std::shared_ptr<const engine::Table> followed(const sql::Path& name);
  void set_followed(const sql::Path& name, std::shared_ptr<const engine::Table> feed);
  const iceberg::Table& stored(const sql::Path& name) { return entry(name).stored; }
  bool is_external(const sql::Path& name) { return entry(name).is_external; }
  const std::string& identity(const sql::Path& name) { return stored(name).metadata.uuid; }
  // When a run last deleted or replaced any of its rows. The start of 1970 if none has.
  Timestamp removal_time(const sql::Path& name) { return entry(name).removal_time; }

  bool is_keyed(const sql::Path& name) const;
  bool has_retention(const sql::Path& name) const;
  // Of the tables loaded so far, as a JSON object.
  std::string snapshots(const sql::Path& except) const;

 private:
  struct Entry {
    std::shared_ptr<const engine::Table> table;
    std::shared_ptr<const engine::Table> followed;
    iceberg::Table stored;
    bool is_external = false;
    int64_t snapshot = 0;
    Timestamp removal_time;
  };
  Entry& entry(const sql::Path& name);

  Home& home_;
  Pins pins_;
  mutable std::mutex mutex_;
  std::map<sql::Path, Entry> entries_;
};

}  // namespace freshet::jobs
