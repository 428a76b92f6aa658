// A transformation job or view, opened on one snapshot of each table that it reads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jobs/graph.h"
#include "jobs/job.h"
#include "jobs/transform/following.h"
#include "jobs/transform/job_query.h"
#include "jobs/transform/view.h"

namespace freshet::jobs {

// A job has yet to read the rows whose `column` is at or after `from`.
struct Need {
  std::string job;
  std::string column;
  Timestamp from;
};

// The job must outlive it.
class Transformation {
 public:
  // Refuses a query that has no time predicate.
  // `rebuilds` is for a view on an executor, whose ledger does not know of repairs.
  explicit Transformation(const Job& job, Tables::Pins pins = {}, bool rebuilds = false);

  const Job& job() const { return job_; }
  Tables& tables() { return *tables_; }
  // Null for a view that stores nothing.
  const QueryShape* shape() const { return shape_.get(); }
  const std::optional<View>& view() const { return view_; }
  Micros interval() const;

  // Finds where the job stands in the external tables that it follows. Comes before planning.
  void follow(const connectors::TargetState& target);
  // The same, for doing one of its runs again.
  void follow_as_in(const ledger::RunRecord& run);
  // What a run must have for its `snapshots`, for the last of these to give the rows of its range.
  std::string snapshots_to_follow(const ledger::Range& range) const;
  // Only if there is a shape.
  const Following& following() const { return following_.value(); }
  // Refuses tables in which the job would miss rows.
  void require_whole_inputs(const Limits& limits);

  // Whether the next run starts from the beginning, and deletes the rows that earlier ones wrote.
  bool starts_over(const connectors::TargetState& target) const;
  // Of a view: the repairs that its next run makes up for, by starting over.
  const std::vector<ledger::StaleRun>& repairs() const { return repairs_; }
  // Where it stands, and where it ends.
  Limits limits(const connectors::TargetState& target) const;
  Step plan(const Horizon& horizon, const Limits& limits);
  // Of the tables read so far, a view's own state aside.
  std::string snapshots() const;
  std::vector<Need> needs(const sql::Path& table);

  // What a MERGE matches rows by in an external table that has no key. Otherwise empty.
  std::vector<std::string> match_key(const connectors::TargetState& target) const;
  // Refuses a result that does not suit the target.
  std::vector<MappedColumn> map(const JobQuery& query, const connectors::TargetState& target, bool is_check) const;

 private:
  // Not rounded to a window.
  Timestamp time_option(std::string_view option, Timestamp meaning_of_now, Timestamp otherwise) const;
  Timestamp boundary(std::string_view option, Timestamp meaning_of_now, Timestamp otherwise) const;
  FeedRules feed_rules() const;
  bool resumes(const connectors::TargetState& target) const;
  bool has_ended() const { return job_.record.watermark == Timestamp::max(); }
  // Nothing unless the job writes to an external table.
  std::optional<iceberg::Table> external_target() const;

  const Job& job_;
  std::shared_ptr<Tables> tables_;
  std::optional<View> view_;
  std::unique_ptr<QueryShape> shape_;
  std::optional<Following> following_;
  std::optional<std::string> followed_snapshots_;  // Of the run that is done again.
  std::vector<ledger::StaleRun> repairs_;
  bool must_rebuild_ = false;  // It is a view, and cannot follow what has happened to its table.
};

}  // namespace freshet::jobs
