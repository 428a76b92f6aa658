// A materialized view: what keeps its state up to date, and how it is read. docs/views.md explains the three kinds.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/batch_query.h"
#include "jobs/query_rows.h"
#include "jobs/transform/partials.h"
#include "jobs/transform/tables.h"
#include "jobs/transform/time_predicate.h"

namespace freshet::jobs {

// Which state of a view to read: that which the rows with an `$event_time` below `end()` give.
struct AsOf {
  std::function<Timestamp()> end = Timestamp::max;
  // Asks for the states at the ends of all windows from this one on. Each row then holds for the windows that start
  // from its `$valid_from` up to its `$valid_to`. Only for a view that is stored.
  std::optional<Timestamp> first_window;
  Micros interval{};
  // Adds those two columns, and leaves out any that has no type yet, so that a job reads it as a missing field.
  bool is_for_job = false;
};

// It and the tables that it opens share ownership of `tables`.
class View {
 public:
  enum class Kind : uint8_t {
    partials,  // Stores the aggregates of each second's new rows.
    versions,  // Over a keyed table: stores each group anew when it has changed.
    computed,  // Stores nothing.
  };

  View(Tables& tables, const sql::JobDefinition& definition);

  Kind kind() const { return kind_; }
  // The one table that a stored view reads.
  const sql::Path& source() const { return select().tables.front().name; }

  std::shared_ptr<const engine::Table> open(const AsOf& as_of) const;
  // Warnings, as of BatchQuery. Refuses a query that cannot be planned.
  std::vector<std::string> check() const;

  // For a stored view: the query that gives the rows to add to its state, and where its columns go.
  engine::QueryText refresh_query(bool starts_over = false) const;
  std::vector<MappedColumn> refresh_columns() const;

 private:
  const Select& select() const { return selects_.front(); }
  std::unique_ptr<engine::BatchQuery> compute(const AsOf& as_of) const;
  engine::TableResolver resolver(const AsOf& as_of) const;
  std::string combine_partials(const AsOf& as_of) const;
  std::string pick_versions(const AsOf& as_of, size_t columns) const;
  std::string stored(const std::string& column, const std::string& if_absent = "NULL") const;
  std::vector<bool> untyped_columns(const engine::BatchQuery& original, bool has_state) const;
  engine::QueryText partials_query(const std::string& new_rows) const;
  engine::QueryText changes_query(bool starts_over) const;

  std::shared_ptr<Tables> tables_;
  sql::Path state_;
  engine::QueryText text_;
  std::vector<Select> selects_;
  Kind kind_ = Kind::computed;
  std::optional<Decomposition> parts_;
};

// A table or view as it is now, for a query outside any job.
std::shared_ptr<const engine::Table> open_latest(Home& home, const sql::Path& name);

// A table, or a view as of some time.
std::shared_ptr<const engine::Table> open_table_or_view(Tables& tables, const sql::Path& name, const AsOf& as_of);

}  // namespace freshet::jobs
