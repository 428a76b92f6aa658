#include "jobs/lineage/lineage.h"

#include "base/text.h"
#include "connectors/lake/query_table.h"
#include "engine/row_expressions.h"
#include "jobs/audit/field_paths.h"
#include "jobs/definition.h"
#include "jobs/exclusions.h"
#include "jobs/graph.h"
#include "jobs/job.h"
#include "jobs/replication/targets.h"
#include "jobs/transform/time_predicate.h"
#include "jobs/transform/view.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// With the VALUES of a MERGE applied, and its DELETE condition among those that decide on rows.
std::string whole_query(const sql::Transformation& job) {
  if (job.values.text.empty() && job.delete_when.text.empty()) return job.query.text;
  return std::format("SELECT {}\nFROM ({}\n) AS {}{}", job.values.text.empty() ? "*" : job.values.text, job.query.text,
                     sql::quote_name(job.source_alias.empty() ? "source" : job.source_alias),
                     job.delete_when.text.empty() ? "" : " WHERE " + job.delete_when.text);
}

// `time_filter(...)` is no SQL. The column that it filters by stands for it.
std::string without_time_filters(const std::string& query, bool is_sync) {
  const engine::QueryText text(sql::Query{query});
  std::vector<engine::Edit> edits;
  for (size_t i = 0; i < text.tokens().size(); ++i) {
    if (!is_call(text, i, "time_filter")) continue;
    const Span call{i, text.skip(i + 1)};
    std::string column(is_sync ? kEventTime : kCommitTime);
    for (size_t name = call.begin; name < call.end; ++name) {
      const std::string word = to_lower(text.token(name).value);
      if (word == kEventTime || word == kCommitTime)
        column = spelling(text, {text.token(name - 1).is(".") ? name - 2 : name, name + 1});
    }
    edits.push_back(replace_span(text, call, column));
    i = call.end - 1;
  }
  return engine::QueryText(text, std::move(edits)).text();
}

// As its runs name it, if it has had any.
std::string ingested_source(const Home& home, const JobId& id, const sql::JobDefinition& job) {
  if (const std::optional<ledger::RunRecord> run = home.ledger.latest_run(id)) return run->source;
  return job.connection.empty() ? job.source_kind : job.source_kind + " " + job.connection;
}

bool is_assigned(const FieldPath& path, const sql::Assignments& assignments) {
  return std::ranges::any_of(assignments, [&](const sql::Assignment& assignment) {
    return std::ranges::mismatch(assignment.column, path.keys).in1 == assignment.column.end();
  });
}

}  // namespace

std::string_view to_string(Edge::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"table", "copy", "expression", "condition"};
  return kNames[std::to_underlying(kind)];
}

void Lineage::add_edges(const ledger::JobRecord& job, std::vector<Edge>& edges) {
  const auto definition = sql::parse_definition<sql::JobDefinition>(job.sql);
  if (definition.transformation) return add_transformation(job, definition, edges);
  if (definition.is_metadata_sync()) {
    const std::string target = definition.target.empty() ? target_text(definition) : sql::to_sql(definition.target);
    return edges.push_back({.source = sql::to_sql(definition.synced_table), .target = target});
  }
  if (definition.groups.empty()) return add_ingestion(job.id, definition, edges);
  for (const auto& [name, part] : home_.ledger.parts(job.id)) {
    if (name.starts_with(replication::kTargetPart))
      add_ingestion(part.id, sql::parse_definition<sql::JobDefinition>(part.sql), edges);
  }
}

void Lineage::add_ingestion(const JobId& id, const sql::JobDefinition& job, std::vector<Edge>& edges) {
  const std::string source = ingested_source(home_, id, job);
  const std::string target = target_text(job);
  edges.push_back({.source = source, .target = target});

  const sql::Assignments assignments = check_options(job).assignments("COLUMN_TRANSFORMATIONS");
  for (const sql::Assignment& assignment : assignments) {
    std::vector<sql::Path> inputs = engine::RowExpressions(home_.engine, {assignment}).inputs();
    if (inputs.empty()) inputs.emplace_back();
    for (const sql::Path& input : inputs)
      edges.push_back({Edge::Kind::expression, source, join(input, "."), target, join(assignment.column, "."),
                       assignment.expression});
  }

  const std::optional<connectors::TargetState> state = open_target(home_, job)->state();
  if (!state) return;
  const Exclusions exclusions(check_options(job).paths("EXCLUDE_COLUMNS"));
  for (const FieldPath& path : field_paths(state->layout)) {
    if (path.has_members() || is_assigned(path, assignments) || exclusions.excludes(path.keys)) continue;
    edges.push_back(
        {Edge::Kind::copy, source, path.column.role == Role::overflow ? "*" : path.source, target, path.name});
  }
}

void Lineage::add_transformation(const ledger::JobRecord& record, const sql::JobDefinition& job,
                                 std::vector<Edge>& edges) {
  const std::string target = job.is_view() ? sql::to_sql(job.target) : Job(home_, record).target_name;
  for (const sql::Path& table : tables_read_by(job)) edges.push_back({.source = sql::to_sql(table), .target = target});

  if (!tracer_) {
    tracer_.emplace([this](const sql::Path& name) {
      if (find_view(home_, name)) return open_latest(home_, name);
      return connectors::query_table(home_.lake.load(connectors::lake_table_name(name)));
    });
  }
  const QueryTrace trace = tracer_->trace(without_time_filters(whole_query(*job.transformation), job.sync));
  const std::vector<std::string> names = target_columns(job, trace);
  for (const auto& [column, name] : std::views::zip(trace.columns, names)) {
    if (name.empty()) continue;
    for (const ColumnOrigin& origin : column.origins) {
      edges.push_back({origin.expression.empty() ? Edge::Kind::copy : Edge::Kind::expression, origin.table,
                       origin.column, target, name + origin.member, origin.expression});
    }
  }
  for (const ColumnOrigin& origin : trace.conditions)
    edges.push_back({Edge::Kind::condition, origin.table, origin.column, target});
}

std::vector<std::string> Lineage::target_columns(const sql::JobDefinition& job, const QueryTrace& trace) {
  const sql::Mapping& mapping = job.transformation->mapping;
  if (!mapping.columns.empty()) return mapping.columns;
  const bool has_table = !job.is_view() && !job.target.empty();
  const Layout layout =
      has_table ? open_target(home_, job)->state().value_or(connectors::TargetState{}).layout : Layout();

  std::vector<std::string> names;
  if (has_table && !mapping.by_name) {
    for (const Field& field : layout.fields()) names.push_back(field.name);
    return names;
  }
  for (const TracedColumn& column : trace.columns) {
    std::string name = job.target.empty() ? column.name : to_lower(column.name);
    // A column that has been renamed goes on taking its key.
    const auto fed = std::ranges::find(layout.columns, unpinned_slot(name), &Column::slot);
    const bool is_left_out = std::ranges::contains(mapping.excepted, to_lower(name));
    if (fed != layout.columns.end()) name = fed->field.name;
    names.push_back(is_left_out ? "" : name);
  }
  return names;
}

}  // namespace freshet::jobs
