// What runs did: `runs`, `run_params`, `tasks`, `attempts` and `triggers`.

#include <mutex>

#include "base/text.h"
#include "connectors/locations.h"
#include "jobs/audit/recorded_definition.h"
#include "jobs/stream_source.h"
#include "session/audit.h"
#include "session/audit/trail_table.h"
#include "session/audit/values.h"
#include "sql/printer.h"
#include "sql/seek_targets.h"

namespace freshet::session {
namespace {

using jobs::RecordedDefinition;

// Many runs share a definition, which is parsed once. Thread-safe.
class ParsedDefinitions {
 public:
  std::shared_ptr<const RecordedDefinition> of(const std::string& recorded) {
    constexpr size_t kMostKept = 1024;
    const std::lock_guard lock(mutex_);
    if (known_.size() == kMostKept) known_.clear();
    auto& parsed = known_[recorded];
    if (!parsed) parsed = std::make_shared<RecordedDefinition>(RecordedDefinition::of(recorded));
    return parsed;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const RecordedDefinition>> known_;
};

engine::Datum as_bound(const ledger::Cell& micros) {
  const Timestamp time = from_micros(std::get<int64_t>(micros));
  return time == Timestamp::min() ? engine::Datum() : time;
}

engine::Datum as_seek(const ledger::Cell& micros) { return describe_seek(from_micros(std::get<int64_t>(micros))); }

std::vector<TrailColumn> with_run_columns(std::initializer_list<TrailColumn> own) {
  std::vector<TrailColumn> columns = {{"run_id"}, {"job_name"}};
  columns.append_range(own);
  columns.append_range(std::vector<TrailColumn>{{"target"}, {"started_at", Type::timestamp}});
  return columns;
}

std::vector<DerivedValues> parameters_of(const StoredValues& run, const RecordedDefinition& definition) {
  std::vector<DerivedValues> rows;
  const auto add = [&](const std::string& name, const std::string& value, const char* set_by) {
    if (!value.empty()) rows.push_back({{"name", name}, {"value", value}, {"set_by", set_by}});
  };
  for (const jobs::Parameter& parameter : definition.parameters)
    add(parameter.name, parameter.value, parameter.is_written ? "written" : "default");
  for (const auto& [name, stored] : {std::pair("RANGE_START", "start_time"), {"RANGE_END", "end_time"}}) {
    const Timestamp time = from_micros(run.integer(stored));
    if (run.has(stored)) add(name, time == Timestamp::min() ? "BEGINNING" : sql::to_sql(sql::Value{time}), "run");
  }
  for (const char* stored : {"stream_start", "stream_end", "snapshots"}) add(to_upper(stored), run.text(stored), "run");
  return rows;
}

std::vector<DerivedValues> task_of_file(const StoredValues& file) {
  const std::string status = file.text("run_status");
  const std::string problem = file.text("problem");
  DerivedValues task = {{"kind", "file"},
                        {"name", connectors::file_name_of(file.text("url"))},
                        {"status", status},
                        {"bytes", file.integer("size")},
                        {"version", or_null(file.text("version"))}};
  const bool is_numbered = file.integer("is_numbered") != 0;
  if (!problem.empty()) {
    task["status"] = "failed";
    task["error"] = problem;
  } else if (is_numbered && file.integer("sequence_count") == 0) {
    task["status"] = "inherited";
  } else if (status != "running" && status != "failed" && status != "abandoned") {
    task["rows_written"] = file.integer("rows");
    for (const char* count : {"rows_read", "rows_rejected"})
      task[count] = is_numbered ? engine::Datum(file.integer(count)) : engine::Datum();
  }
  return {std::move(task)};
}

// For a run that reads no files.
std::vector<DerivedValues> tasks_of_run(const StoredValues& run, RecordedDefinition::Work work) {
  constexpr std::array kKinds = {"file", "shard", "table", "query", "statement", "retention"};
  if (work == RecordedDefinition::Work::files) return {};
  const DerivedValues task = {{"kind", kKinds[std::to_underlying(work)]},
                              {"name", run.text("source")},
                              {"status", run.text("status")},
                              {"error", or_null(run.text("error"))}};
  std::vector<DerivedValues> tasks;
  // A retry of rejects may have read no shard.
  if (work == RecordedDefinition::Work::stream && run.text("extent").starts_with('[')) {
    for (const auto& [shard, messages, last] : jobs::parse_extent(run.text("extent"))) {
      DerivedValues& slice = tasks.emplace_back(task);
      slice["name"] = shard;
      slice["messages"] = static_cast<int64_t>(messages);
      slice["last_message"] = last;
    }
  }
  if (tasks.empty()) tasks.push_back(task);
  // Rows are not counted by shard.
  if (tasks.size() > 1) return tasks;
  for (const char* count : {"rows_read", "rows_rejected", "rows_written"}) tasks[0][count] = run.integer(count);
  tasks[0]["bytes"] = run.integer("bytes_read");
  return tasks;
}

}  // namespace

std::string describe_seek(Timestamp time) {
  if (time == sql::kSeekPastGap) return "PAST GAP";
  return time == sql::kSeekToBeginning ? "BEGINNING" : format_timestamp(time);
}

std::shared_ptr<const engine::Table> audit_runs(jobs::Home& home) {
  std::vector<TrailColumn> columns = {{"run_id"},
                                      {"job_name"},
                                      {"status"},
                                      {"started_by"},
                                      {"started_at", Type::timestamp},
                                      {"ended_at", Type::timestamp},
                                      {"cluster"},
                                      {"source"},
                                      {"target"}};
  const auto add_counts = [&](std::span<const ledger::CountColumn> counts) {
    for (const ledger::CountColumn& count : counts) columns.push_back({count.name, Type::int64});
  };
  const auto redact = [definitions = std::make_shared<ParsedDefinitions>()](const ledger::Cell& recorded) {
    return or_null(definitions->of(std::get<std::string>(recorded))->shown);
  };
  add_counts({ledger::count_columns().begin(), further_counts().begin()});
  columns.append_range(std::vector<TrailColumn>{{"error"},
                                                {"log_location"},
                                                {"replay_of"},
                                                {"job_id"},
                                                {"range_start", Type::timestamp, "start_time", as_bound},
                                                {"range_end", Type::timestamp, "end_time", as_bound}});
  add_counts(further_counts());
  columns.append_range(std::vector<TrailColumn>{{"stream_start"},
                                                {"stream_end"},
                                                {"seek_to", Type::string, "seek", as_seek},
                                                {"kind"},
                                                {"origin"},
                                                {"caused_by"},
                                                {"retried_by"},
                                                {"commit_time", Type::timestamp},
                                                {"first_event_time", Type::timestamp},
                                                {"last_event_time", Type::timestamp},
                                                {"quality_before", Type::float64, "", as_fraction},
                                                {"quality_after", Type::float64, "", as_fraction},
                                                {"definition", Type::string, "", redact}});
  return trail_table(home, std::move(columns), {{ledger::Book::runs}});
}

std::shared_ptr<const engine::Table> audit_run_params(jobs::Home& home) {
  const auto derive = [definitions = std::make_shared<ParsedDefinitions>()](const StoredValues& run) {
    return parameters_of(run, *definitions->of(run.text("definition")));
  };
  return trail_table(home, with_run_columns({derived("name"), derived("value"), derived("set_by")}),
                     {{.needs = {"definition", "start_time", "end_time", "stream_start", "stream_end", "snapshots"},
                       .derive = derive}});
}

std::shared_ptr<const engine::Table> audit_tasks(jobs::Home& home) {
  const auto derive = [definitions = std::make_shared<ParsedDefinitions>()](const StoredValues& run) {
    return tasks_of_run(run, definitions->of(run.text("definition"))->work);
  };
  return trail_table(
      home,
      with_run_columns({derived("kind"), derived("name"), derived("status"), derived("rows_read", Type::int64),
                        derived("rows_rejected", Type::int64), derived("rows_written", Type::int64),
                        derived("bytes", Type::int64), derived("error"), derived("version"),
                        derived("messages", Type::int64), derived("last_message")}),
      {{.book = ledger::Book::inputs,
        .needs = {"run_status", "url", "version", "size", "problem", "is_numbered", "sequence_count", "rows",
                  "rows_read", "rows_rejected"},
        .derive = task_of_file},
       {.needs = {"definition", "source", "status", "error", "extent", "rows_read", "rows_rejected", "rows_written",
                  "bytes_read"},
        .derive = derive}});
}

std::shared_ptr<const engine::Table> audit_attempts(jobs::Home& home) {
  const auto unless_empty = [](const ledger::Cell& text) { return or_null(std::get<std::string>(text)); };
  return trail_table(home,
                     with_run_columns({{"stage"},
                                       {"stage_id"},
                                       {"task", Type::int64},
                                       {"tasks", Type::int64},
                                       {"attempt", Type::int64},
                                       {"application"},
                                       {"host"},
                                       {"ended_at", Type::timestamp},
                                       {"milliseconds", Type::int64},
                                       {"error", Type::string, "", unless_empty},
                                       {"log", Type::string, "", unless_empty}}),
                     {{ledger::Book::attempts}});
}

std::shared_ptr<const engine::Table> audit_triggers(jobs::Home& home) {
  return trail_table(home,
                     with_run_columns({{"reason"},
                                       {"triggered_run_id"},
                                       {"triggered_job"},
                                       {"triggered_target"},
                                       {"triggered_at", Type::timestamp}}),
                     {{ledger::Book::triggers}});
}

}  // namespace freshet::session
