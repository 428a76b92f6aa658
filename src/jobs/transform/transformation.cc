#include "jobs/transform/transformation.h"

#include "base/text.h"
#include "connectors/keys/primary_key.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/properties.h"
#include "jobs/planning_state.h"
#include "jobs/transform/mapping.h"
#include "jobs/transform/unstamped_rows.h"
#include "sql/printer.h"

namespace freshet::jobs {

Transformation::Transformation(const Job& job, Tables::Pins pins, bool rebuilds)
    : job_(job), tables_(std::make_shared<Tables>(job.home, std::move(pins))) {
  const sql::JobDefinition& definition = job.definition;
  if (definition.is_view()) {
    if (!job.record.id.text.empty()) repairs_ = job.home.ledger.stale_runs(job.record.id);
    view_.emplace(*tables_, definition);
  }
  if (view_ && view_->kind() == View::Kind::computed) return;
  shape_ = std::make_unique<QueryShape>(
      *tables_,
      view_ ? view_->refresh_query(rebuilds || !repairs_.empty()) : engine::QueryText(definition.transformation->query),
      definition, interval());
}

Micros Transformation::interval() const {
  return job_.definition.is_view() ? std::chrono::seconds(1) : job_.options.duration("RUN_INTERVAL");
}

Timestamp Transformation::time_option(std::string_view option, Timestamp meaning_of_now, Timestamp otherwise) const {
  if (view_ || !job_.options.has(option) || job_.options.keyword(option) == "BEGINNING") return otherwise;
  return job_.options.keyword(option) == "NOW" ? meaning_of_now : job_.options.timestamp(option);
}

Timestamp Transformation::boundary(std::string_view option, Timestamp meaning_of_now, Timestamp otherwise) const {
  return window_of(time_option(option, meaning_of_now, otherwise), interval());
}

bool Transformation::resumes(const connectors::TargetState& target) const {
  return job_.takes_over_by("RESUME", target) && !target.mark.run.text.empty();
}

FeedRules Transformation::feed_rules() const {
  const std::string on_change = view_ ? "STOP" : job_.options.keyword("ON_SOURCE_CHANGE");
  return {.start = time_option("START_FROM", job_.record.created_at, Timestamp::min()),
          .end = boundary("END_AT", job_.record.end_set_at, Timestamp::max()),
          .on_change = on_change == "STOP"   ? OnSourceChange::stop
                       : on_change == "SKIP" ? OnSourceChange::skip
                                             : OnSourceChange::take_added_rows,
          .has_ended = has_ended(),
          .takes_updates = !view_};
}

void Transformation::follow_as_in(const ledger::RunRecord& run) {
  FeedRules rules = feed_rules();
  rules.has_ended = false;
  following_.emplace(job_, *shape_, *tables_, run, rules);
  followed_snapshots_ = run.snapshots;
}

std::string Transformation::snapshots_to_follow(const ledger::Range& range) const {
  return followed_snapshots_ ? *followed_snapshots_ : following().to_repeat(snapshots(), range);
}

void Transformation::follow(const connectors::TargetState& target) {
  if (!shape_) return;
  const FeedRules rules = feed_rules();
  if (!starts_over(target)) {
    following_.emplace(job_, *shape_, *tables_, resumes(target) ? target.mark.job : job_.record.id, rules);
    must_rebuild_ = view_ && following_->obstacle();
  }
  if (starts_over(target)) following_.emplace(job_, *shape_, *tables_, std::nullopt, rules);
}

void Transformation::require_whole_inputs(const Limits& limits) {
  if (!shape_) return;
  const Feed::Obstacle* obstacle = following().obstacle();
  if (obstacle && obstacle->kind == Feed::Obstacle::Kind::lost_history) following().refuse_obstacle();
  following().require_rows_from(limits.position);
  if (has_ended() && limits.end_at <= now()) return;
  const std::optional<ledger::RunRecord> last = job_.home.ledger.latest_run(job_.record.id);
  for (const TimePredicate& input : shape_->inputs) {
    const sql::Path name = full_path(input.table->name);
    if (tables_->is_external(name)) continue;
    const auto checked = last ? snapshot_read_in(last->snapshots, sql::to_sql(name)) : std::nullopt;
    require_stamped_rows(tables_->stored(name), input.column, checked);
    if (!checked) continue;
    const ledger::Range taken{{boundary("START_FROM", job_.record.created_at, Timestamp::min())}, limits.position};
    require_no_rows_behind(tables_->stored(name), input.column, *checked, taken, job_.home);
  }
}

bool Transformation::starts_over(const connectors::TargetState& target) const {
  if (!view_) return job_.takes_over_by("RELOAD", target);
  if (must_rebuild_ || !repairs_.empty()) return true;
  // A row cannot be taken out of an aggregate again.
  return view_->kind() == View::Kind::partials && job_.record.position &&
         tables_->removal_time(view_->source()) >= target.last_commit_time;
}

Limits Transformation::limits(const connectors::TargetState& target) const {
  std::optional<ledger::Position> position = starts_over(target) ? std::nullopt : job_.record.position;
  if (resumes(target)) {
    const std::optional<ledger::RunRecord> run = job_.home.ledger.latest_run(target.mark.job);
    if (!run || !run->range || job_.home.ledger.last_run(target.mark.job) != target.mark.run || target.mark.lost_rows) {
      refuse(
          "The ledger does not know where the earlier job stopped, so this one cannot RESUME. Create it with "
          "ON_EXISTING_ROWS = RELOAD, or with APPEND and a START_FROM.");
    }
    position = run->status == ledger::RunStatus::committed ? run->range->end : run->range->start;
  }
  return {
      .position = position.value_or(ledger::Position{boundary("START_FROM", job_.record.created_at, Timestamp::min())}),
      .end_at = boundary("END_AT", job_.record.end_set_at, Timestamp::max()),
      .most_rows = run_limit(job_, "MAX_ROWS_PER_RUN"),
      .threads = job_.home.settings.threads};
}

Step Transformation::plan(const Horizon& horizon, const Limits& limits) {
  if (!shape_) return {};
  if (shape_->inputs.empty()) {
    // A deletion leaves no row to find, so such a view goes by its table's snapshot.
    const std::optional<ledger::RunRecord> last = job_.home.ledger.latest_run(job_.record.id);
    if (last && last->status == ledger::RunStatus::committed && last->snapshots == snapshots()) return {};
    return {.range = ledger::Range{limits.position, {horizon.clock}}};
  }
  std::vector<std::shared_ptr<const engine::Table>> inputs;
  for (const TimePredicate& input : shape_->inputs) inputs.push_back(tables_->followed(input.table->name));
  const sql::Path first = full_path(shape_->inputs.front().table->name);
  const connectors::NumberedRows* feed = following().rows_of(first);
  Limits near = limits;
  if (!feed)
    near.next_sequence =
        connectors::number_property(tables_->stored(first).metadata, connectors::kNextSequenceProperty);
  if (!feed || shape_->takes_whole_windows()) return plan_step(*shape_, inputs, horizon, near);

  // A feed's files are in order, so a run need not look at the whole backlog.
  for (near.sequences.first = limits.position.sequence;; near.sequences.first = near.sequences.last + 1) {
    const auto last = feed->end_of_first_rows(limits.position.time, near.sequences.first, limits.most_rows);
    near.sequences.last = last.value_or(INT64_MAX);
    Step step = plan_step(*shape_, inputs, horizon, near);
    step.has_more |= last && step.range && !step.due;
    if (step.range || step.due || !last) return step;
  }
}

std::string Transformation::snapshots() const {
  return tables_->snapshots(view_ ? state_table_of(job_.definition.target) : sql::Path());
}

std::vector<Need> Transformation::needs(const sql::Path& table) {
  if (!shape_) return {};
  const Limits stand = limits(unchecked_state(job_));
  if (stand.position.time >= stand.end_at) return {};
  std::vector<Need> found;
  for (const auto& [input, reach] : std::views::zip(shape_->inputs, shape_->reaches)) {
    if (full_path(input.table->name) != table) continue;
    const Survey ahead = survey(*tables_->table(table), {.column = input.column,
                                                         .start = first_needed(stand.position, reach, interval()),
                                                         .end = {stand.end_at},
                                                         .grain = std::chrono::seconds(1),
                                                         .threads = stand.threads});
    if (!ahead.stretches.empty()) found.push_back({job_.record.name, input.column, ahead.stretches.front().time});
  }
  return found;
}

std::optional<iceberg::Table> Transformation::external_target() const {
  if (view_ || !job_.definition.writes_lake_table()) return std::nullopt;
  std::optional<iceberg::Table> table = job_.home.lake.find(connectors::lake_table_name(job_.definition.target));
  return table && connectors::is_external(table->metadata) ? std::move(table) : std::nullopt;
}

std::vector<std::string> Transformation::match_key(const connectors::TargetState& target) const {
  if (job_.definition.transformation->verb != sql::Transformation::Verb::merge || !target.primary_key.empty())
    return {};
  const std::optional<iceberg::Table> table = external_target();
  if (!table) return {};
  return merge_key(job_.definition, table->metadata.schema,
                   connectors::PrimaryKey::identifiers_of(table->metadata).columns);
}

std::vector<MappedColumn> Transformation::map(const JobQuery& query, const connectors::TargetState& target,
                                              bool is_check) const {
  const sql::JobDefinition& definition = job_.definition;
  if (view_) return view_->refresh_columns();
  if (definition.target.empty()) return map_to_files(definition.transformation->mapping, query.fields());
  if (definition.writes_sql_table()) {
    const bool may_grow = job_.options.boolean("ADD_MISSING_COLUMNS");
    MappingTarget into{
        target, {}, may_grow, target.identity.empty() ? compared_columns(definition) : target.primary_key};
    // The table's own key matters to INSERT only where the query gives it: its columns may have defaults.
    if (definition.transformation->verb != sql::Transformation::Verb::merge) into.key.clear();
    into.checks_required = is_check;
    return map_to_table(*shape_, definition, query.fields(), into, is_check);
  }

  const sql::TableDefinition table =
      job_.home.lake.definition(connectors::lake_table_name(definition.target)).value_or(sql::TableDefinition{});
  const bool declares_nothing =
      std::ranges::none_of(target.layout.columns, [](const Column& column) { return column.role == Role::declared; });
  MappingTarget into{
      target,
      {},
      job_.options.is_written("ADD_MISSING_COLUMNS") ? job_.options.boolean("ADD_MISSING_COLUMNS") : declares_nothing};
  into.key = target.primary_key.empty() ? match_key(target) : target.primary_key;
  for (std::string& column : into.key) column = to_lower(column);
  into.checks_required = is_check && external_target();
  for (const sql::PartitionTerm& term : table.partitioning) into.partition_columns.push_back(term.column.front());
  return map_to_table(*shape_, definition, query.fields(), into, is_check);
}

}  // namespace freshet::jobs
