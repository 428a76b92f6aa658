// Executes one run's range: reads files, edits and shreds their records, and hands the rows to sinks.
//
// A task is plain data, and knows nothing of the ledger or the catalog. It runs on several threads, called lanes. Each
// lane takes a file of its own while there are any, and then helps with one that is still being read.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/source.h"
#include "connectors/target.h"
#include "engine/engine.h"
#include "formats/schema/shredder.h"
#include "jobs/reject_spool.h"
#include "sql/statement.h"
#include "sql/value.h"

namespace freshet::jobs {

struct PythonFunction {
  std::string interpreter;
  std::string code;
  std::string name;
  std::chrono::seconds timeout{};

  bool operator==(const PythonFunction&) const = default;
};

// What a job's options say about each record.
struct RecordRules {
  sql::Assignments transformations;
  std::vector<sql::Path> exclusions;
  OnCastError on_written_cast_error = OnCastError::null;
  OnCastError on_declared_cast_error = OnCastError::reject;
  bool refreshes_json_copy = false;
  bool keeps_raw_rejects = true;
  int64_t max_reject_percent = 100;
  std::vector<sql::Expectation> expectations;
  std::optional<PythonFunction> function;  // It comes before the transformations.
  std::vector<sql::Path> totals;           // Fields to add up.
};

// Some of a task's records, by the `$sequence` that they get. The others are not even counted.
struct Selection {
  std::vector<int64_t> only;  // Sorted, as is the next. Empty for all.
  std::vector<int64_t> except;

  bool takes(int64_t sequence) const;
  bool takes_any(int64_t first, int64_t count) const;
};

// What a task has learnt of its records beside their number.
struct Scrutiny {
  struct Total {
    long double sum = 0;
    long double magnitude = 0;  // The sum of the absolute values.
  };

  int64_t examined = 0;             // By the expectations.
  std::vector<int64_t> violations;  // Of each.
  std::vector<Total> totals;        // Over the records that became rows.
  ledger::TimeSpan event_times;

  Scrutiny& operator+=(const Scrutiny& other);
};

struct TaskInput : connectors::Input {
  // Its records are numbered from here on, and at most `sequence_count` of them fit before the next file's.
  int64_t first_sequence = 0;
  int64_t sequence_count = 0;
};

// What the rows of a stream's task have in common.
struct TaskStream {
  std::string name;
  bool is_kafka = false;
  bool stores_raw_data = false;
};

struct Task {
  RunId run;
  Timestamp load_time;
  Timestamp commit_time;
  Timestamp floor = Timestamp::min();  // An earlier `$event_time` is raised to it.
  std::vector<TaskInput> inputs;
  RecordRules rules;
  Layout layout;
  Fields system_columns;
  TaskStream stream;
  std::optional<Selection> selection;
  int64_t max_chunks_per_input = 0;  // 0 reads every file to its end.
  bool is_survey = false;  // Writes nothing, and finds the shape of every record that `layout` has no room for.
};

// Gets the stored bytes read and the rows written so far, from one thread at a time. It may be empty.
using TaskProgress = std::function<void(int64_t bytes, int64_t rows)>;

// What a task works with on this machine.
struct Workplace {
  connectors::Source& source;
  engine::Engine& engine;
  std::function<std::unique_ptr<connectors::Sink>()> open_sink;
  std::filesystem::path scratch;
  size_t lanes = 1;
  TaskProgress on_progress;
};

struct InputOutcome {
  // `rows_read` is what the framer found; the lanes count the rest.
  ledger::Counts counts;
  std::string problem;        // Why the file must contribute no rows.
  bool is_cut_short = false;  // By `max_chunks_per_input`.
  bool has_bare_rejects = false;
};

struct Output {
  Layout layout;
  std::unique_ptr<connectors::Sink> sink;  // Closed.
};

struct FailedInput {
  connectors::Input input;
  std::string problem;

  std::string message() const;
};

struct TaskResult {
  std::vector<InputOutcome> inputs;
  // Records of a file with a problem are in the shape, the outputs and the rejects, so none of them can be used.
  bool is_tainted = false;
  Shape shape;  // Of the records that `Task::layout` had no room for.
  // The columns changed under rows already shredded. Evolve the target with the shape, and run the task again.
  bool is_outgrown = false;
  std::vector<Output> outputs;
  std::unique_ptr<RejectSpool> rejects;
  // Fields that the rules name, and that no record had.
  std::vector<std::string> unseen_fields;
  Scrutiny scrutiny;
  std::vector<FailedInput> failed_inputs;  // Those that were dropped from the task before this pass, or after it.
};

// A damaged or changing file is an outcome. Anything else that goes wrong is thrown.
TaskResult execute(const Task& task, const Workplace& workplace);

// Takes the files that failed out of a task and out of its result.
std::vector<FailedInput> drop_failed_inputs(Task& task, TaskResult& result);

// Executes a task on behalf of some purpose, until no row of a failed file is in its output.
using Execute = std::function<TaskResult(Task&, connectors::Source&)>;

// Gives the task a run's id and times.
void assign_to_run(Task& task, const ledger::RunRecord& run);

std::string unseen_fields_warning(const TaskResult& result);

}  // namespace freshet::jobs
