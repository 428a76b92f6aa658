#include "jobs/transform/transformation_turn.h"

#include "jobs/planning_state.h"
#include "jobs/repair/cascade.h"
#include "jobs/transform/horizon.h"
#include "jobs/transform/transformation_run.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

std::string describe_wait(const Horizon& horizon, Timestamp due, bool takes_whole_windows) {
  const std::string time = format_timestamp(due);
  if (horizon.is_held || (due > horizon.complete && (due <= horizon.clock || !takes_whole_windows))) {
    return std::format("Rows up to {} wait for {}.", time, horizon.waits_for);
  }
  return std::format("Rows wait for their window to close at {}. `run --flush` closes it now.", time);
}

// A file target has no mark. It takes the same range again, since some of that run's files may have been seen.
Step plan_next(Transformation& transformation, const Horizon& horizon, const Limits& limits) {
  const Job& job = transformation.job();
  const std::optional<ledger::RunRecord> last = job.target ? std::nullopt : job.home.ledger.latest_run(job.record.id);
  if (last && last->balanced && last->status != ledger::RunStatus::committed && last->range) {
    Limits again = limits;
    again.end_of_retry = last->range->end;
    again.most_rows = std::numeric_limits<int64_t>::max();
    if (Step step = transformation.plan({.clock = last->range->end.time}, again); step.range) {
      step.has_more = true;
      return step;
    }
  }
  return transformation.plan(horizon, limits);
}

// Returns whether there is more to do at once.
bool take_step(Turn& turn, const Graph& graph, const Job& job) {
  connectors::TargetState target = planning_state(job);
  Transformation transformation(job);
  transformation.follow(target);
  const Horizon horizon = horizon_of(transformation, graph, turn.clock, turn.options.flushes);
  Limits limits = transformation.limits(target);
  transformation.require_whole_inputs(limits);
  Step step = plan_next(transformation, horizon, limits);
  const Following* following = transformation.shape() ? &transformation.following() : nullptr;
  // The earlier rows go even if none take their place.
  if (!step.range && transformation.starts_over(target)) step.range = {limits.position, limits.position};
  // From then on, the ledger alone says where the job stands.
  if (!step.range && job.must_take_over(target)) step.range = {limits.position, limits.position};
  if (!step.range && following && following->can_move_on(limits.position))
    step.range = {limits.position, limits.position};
  if (step.range) {
    if (plans_without_target(job)) target = job.checked_state();

    const std::optional<View>& view = transformation.view();
    if (view && transformation.starts_over(target) && transformation.tables().has_retention(view->source())) {
      turn.add_warnings(
          {"Rows of its table were changed, so the view was rebuilt, without those that retention had deleted."});
    }
    const std::vector<std::string> passed_changes = following->warnings(*step.range);
    const Transformed done = transform(transformation, target, step, turn.clock, turn.row_progress());
    if (!transformation.repairs().empty()) job.home.ledger.clear_stale_runs(transformation.repairs());
    turn.add_warnings(passed_changes);
    turn.add_warnings(done.warnings);
    turn.add_committed(done.run, done.counts);
    limits.position = step.range->end;
    if (step.has_more) return true;
  }
  turn.watermark = watermark_after(transformation, graph, horizon, limits);
  if (following && following->obstacle()) following->refuse_obstacle();
  turn.report.ended = turn.watermark == Timestamp::max();
  if (step.due) {
    const bool takes_whole_windows = transformation.shape()->takes_whole_windows();
    turn.report.waiting = describe_wait(horizon, *step.due, takes_whole_windows);
    if (!horizon.is_held) turn.report.due = step.due;
    turn.note_pending(*step.due - (takes_whole_windows ? transformation.interval() : Micros()));
  }
  return false;
}

std::string describe_method(Transformation& transformation) {
  if (const std::optional<View>& view = transformation.view()) {
    if (view->kind() == View::Kind::computed)
      return "It stores nothing, and is computed from its tables when it is read.";
    return view->kind() == View::Kind::partials
               ? "It aggregates new rows alone, and combines the results when it is read."
               : "It computes its groups when the table has changed, and stores those that differ.";
  }
  const QueryShape& shape = *transformation.shape();
  const std::string interval = sql::to_sql(sql::Value{transformation.job().options.duration("RUN_INTERVAL")});
  if (!shape.takes_whole_windows()) return "Row by row, without waiting for a window to close.";
  return std::format("Whole windows of {}, {}.", interval,
                     shape.mode == Mode::windows ? "with one query for each" : "many in one query");
}

}  // namespace

void take_transformation_turn(Turn& turn, const Graph& graph) {
  // A job repairs the runs of its predecessor only once it has taken over.
  const bool is_new = turn.record.last_run.text.empty();
  if (!is_new && !carry_on_cascade(turn, graph)) return;
  for (bool has_more = true; has_more;) {
    if (turn.must_yield()) {
      turn.report.has_more = true;
      return;
    }
    has_more = false;
    turn.attempt([&](const Job& job) {
      turn.report.source = sources_of(job.definition);
      has_more = take_step(turn, graph, job);
    });
  }
  if (is_new && !turn.report.runs.empty()) carry_on_cascade(turn, graph);
}

std::string explain_transformation(const Job& job) {
  const Graph graph(job.home);
  Transformation transformation(job);
  std::string text = std::format("reads     {}\nwrites    {}\nmethod    {}\n", sources_of(job.definition),
                                 job.target_name, describe_method(transformation));
  const QueryShape* shape = transformation.shape();
  if (!shape) return text + "sql       " + job.definition.transformation->query.text;

  const connectors::TargetState target = job.checked_state();
  transformation.follow(target);
  const Horizon horizon = horizon_of(transformation, graph, now(), false);
  const Limits limits = transformation.limits(target);
  const Step step = transformation.plan(horizon, limits);
  for (const TimePredicate& input : shape->inputs) {
    text += std::format("follows   {} of {}, from {} up to {}\n", input.column,
                        sql::to_sql(full_path(input.table->name)), input.lower, input.upper);
  }
  text +=
      std::format("position  {}\n",
                  limits.position.time == Timestamp::min() ? "the beginning" : format_timestamp(limits.position.time));
  if (step.range) text += std::format("ready     A run up to {}.\n", format_timestamp(step.range->end.time));
  std::string wait = horizon.waits_for.empty() ? "Nothing." : std::format("Later rows wait for {}.", horizon.waits_for);
  if (step.due) wait = describe_wait(horizon, *step.due, shape->takes_whole_windows());
  if (const Feed::Obstacle* obstacle = transformation.following().obstacle()) wait = obstacle->cause;
  if (job.record.paused) wait = "It is paused.";
  return std::format("{}waits     {}\nsql       {}", text, wait,
                     JobQuery(*shape, job.definition, job.options, transformation.tables(), step).sql());
}

}  // namespace freshet::jobs
