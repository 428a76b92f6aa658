// A stored job, opened for work.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "connectors/source.h"
#include "connectors/target.h"
#include "jobs/home.h"
#include "jobs/task.h"

namespace freshet::connectors {
struct SqlTableRows;
}  // namespace freshet::connectors

namespace freshet::jobs {

struct Job {
  Job(Home& home, const ledger::JobRecord& stored);
  // For a definition that is not stored yet, so that errors name places in its script.
  Job(Home& home, ledger::JobRecord stored, sql::JobDefinition written);

  // The target as it is now. Refuses, and says how to go on, unless its mark agrees with the ledger or is one that the
  // job was told to take over.
  connectors::TargetState checked_state() const;

  // Whether the job has yet to deal with the rows of an earlier job of its name, as ON_EXISTING_ROWS says.
  bool must_take_over(const connectors::TargetState& state) const;
  // The same, and the option is `way`: RESUME, RELOAD or APPEND.
  bool takes_over_by(std::string_view way, const connectors::TargetState& state) const;

  // The files that count as loaded: the job's own, or those that it is about to take over.
  std::vector<ledger::InputRecord> loaded_inputs(const connectors::TargetState& state) const;

  bool reads_stream() const;
  connectors::SourceSetup source_setup() const;
  // Of a job that reads files.
  std::unique_ptr<connectors::Source> open_source(const connectors::TargetState& state) const;

  // With a range of sequence numbers for each input, and no run or times.
  Task task(std::span<const connectors::Input> inputs, const connectors::TargetState& state) const;

  // The part of a run's record that is the job's to say.
  ledger::RunRecord run_record(std::string source, Timestamp load_time) const;

  Home& home;
  ledger::JobRecord record;
  sql::JobDefinition definition;
  sql::Options options;
  std::string target_name;
  std::unique_ptr<connectors::Target> target;  // Null for a job that writes files, or many tables.
};

// On the job's COMPUTE_CLUSTER.
Home& home_of(Home& home, const ledger::JobRecord& job);

// One of the options that bound a run. Its default grows with a Spark cluster, once that is up.
int64_t run_limit(const Job& job, std::string_view option);

// Of an ingestion job.
RecordRules record_rules(const sql::JobDefinition& job, const sql::Options& options);

// `lake.db.t`, `SNOWFLAKE sf.demo.orders`, or where the groups of a REPLICATION JOB write to. Not for files.
std::string target_text(const sql::JobDefinition& job);

// Null unless the job has one target table. Rows are merged by `match_key`, if given, and else by a lake table's own.
std::unique_ptr<connectors::Target> open_target(Home& home, const sql::JobDefinition& job,
                                                std::vector<std::string> match_key = {});
// Of a job that writes to Snowflake or PostgreSQL.
connectors::SqlTableRows sql_rows_of(Home& home, const sql::JobDefinition& job);
// Creates the job's table if it is missing, and gives it what it lacks.
void provide_target(Home& home, const sql::JobDefinition& job, const connectors::Declaration& declaration);

}  // namespace freshet::jobs
