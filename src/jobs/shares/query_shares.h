// One step of a transformation, whose query executors run. docs/clusters.md says how each kind of query is divided.
#pragma once

#include "jobs/shares/share.h"
#include "jobs/transform/step_query.h"

namespace freshet::jobs {

// What an executor needs to open a transformation on the very tables that the coordinator has.
struct QueryTerms {
  std::vector<connectors::LentTable> tables;
  Tables::Pins pins;
  std::string snapshots;
  bool rebuilds = false;
  Step step;
  std::vector<MappedColumn> columns;
  bool trusts_types = false;
};

struct BorrowedQuery {
  BorrowedQuery(const Post& post, const QueryTerms& terms);

  JobQuery bind(const Step& step) {
    return {*transformation.shape(), job.definition, job.options, transformation.tables(), step};
  }

  Job job;
  Transformation transformation;
};

struct QueryFindings {
  QueryTally tally;
  std::optional<int64_t> scanned;
  int64_t sequence_count = 0;
};

class QueryShares final : public SharedSource {
 public:
  // Ends a pass in which a share gave more rows than it had `$sequence` numbers for. In the next one it has enough.
  struct OutOfNumbers {};

  // The transformation must outlive it. The last two are as for QueryRows.
  QueryShares(Transformation& transformation, const Step& step, std::vector<MappedColumn> columns, bool trusts_types);

  // Of the last pass.
  QueryTally tally() const;
  int64_t sequence_count() const { return sequence_count_; }

  Crew& crew() override { return crew_; }
  Division divide(const Task& task) override;
  void note(size_t share, std::string_view findings) override;

 private:
  void lend(const sql::Path& table_or_view);
  Division plan();
  Division by_files(size_t tasks);
  Division by_steps(std::vector<Step> steps);
  void require_enough_numbers();

  Transformation& transformation_;
  Crew crew_;
  QueryTerms terms_;
  std::optional<Division> division_;
  bool is_by_files_ = false;
  std::vector<Step> steps_;       // Of the shares, if they cannot know how many rows come before theirs.
  std::vector<int64_t> numbers_;  // How many each of those has, beside its spare ones.
  int64_t spare_numbers_ = 0;
  std::vector<QueryFindings> before_shares_;  // Of tasks that ran the query in an earlier stage.
  std::vector<QueryFindings> findings_;
  int64_t sequence_count_ = 0;
};

std::string read_query(const ShareReading& reading);

}  // namespace freshet::jobs
