#include "jobs/repair/staleness.h"

#include "jobs/transform/transformation.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// The rows that one step has taken out or put in.
struct Disturbance {
  ledger::TimeSpan event_times;
  const Family* family = nullptr;

  bool reaches(const std::string& column, const ledger::Range& read) const {
    const ledger::RunRecord& origin = family->origin();
    const ledger::TimeSpan times =
        column == kEventTime ? event_times : ledger::TimeSpan{origin.commit_time, origin.commit_time};
    return ledger::Position{times.first, origin.first_sequence} < read.end &&
           read.start < ledger::Position{times.last, family->end_sequence};
  }
};

class StalenessSearch {
 public:
  StalenessSearch(Home& home, std::vector<Disturbance> disturbances, bool reaches_others, bool cascades)
      : home_(home),
        graph_(home),
        disturbances_(std::move(disturbances)),
        reaches_others_(reaches_others),
        cascades_(cascades) {}

  // What reads a view looks it up, and follows none of its rows.
  void mark_readers_of(const sql::Path& table) {
    for (const Node* node : graph_.in_order()) {
      if (!std::ranges::contains(node->reads, table)) continue;
      if (!node->definition.is_view()) {
        mark_runs(Job(home_, node->record), table);
        continue;
      }
      if (!node->record.last_run.text.empty()) stale_.push_back({node->record.last_run, node->record.id, cascades_});
      mark_readers_of(node->definition.target);
    }
  }

  std::vector<ledger::StaleRun> found() && { return std::move(stale_); }

 private:
  void mark_runs(const Job& reader, const sql::Path& table) {
    const Transformation transformation(reader);
    const History history(home_, reader.target_name);
    const auto mark = [&](const ledger::RunRecord& run) {
      if (run.job_name != reader.record.name || run.kind == ledger::RunKind::undo || !run.range ||
          run.range->start == run.range->end)
        return;
      if (is_disturbed(*transformation.shape(), table, run)) stale_.push_back({run.id, reader.record.id, cascades_});
    };
    for (const Family* family : history.families_of(reader.record)) mark(family->head());
    std::ranges::for_each(history.open_runs(), mark);
  }

  bool is_disturbed(const QueryShape& shape, const sql::Path& table, const ledger::RunRecord& run) const {
    for (const Select& select : shape.selects) {
      for (const Mention& mention : select.tables) {
        if (full_path(mention.name) != table) continue;
        const auto input = std::ranges::find(shape.inputs, &mention, &TimePredicate::table);
        const auto hits = [&](const Disturbance& disturbance) {
          if (input == shape.inputs.end()) return run.started_at >= disturbance.family->origin().started_at;
          const Reach& reach = shape.reaches[input - shape.inputs.begin()];
          return reaches_others_ ||
                 disturbance.reaches(input->column,
                                     {first_needed(run.range->start, reach, shape.interval), run.range->end});
        };
        if (std::ranges::any_of(disturbances_, hits)) return true;
      }
    }
    return false;
  }

  Home& home_;
  const Graph graph_;
  std::vector<Disturbance> disturbances_;
  bool reaches_others_;
  bool cascades_;
  std::vector<ledger::StaleRun> stale_;
};

}  // namespace

std::vector<ledger::StaleRun> runs_made_stale(const Job& job, const RepairPlan& plan,
                                              std::span<const ledger::Outcome> outcomes, bool reaches_others) {
  std::vector<Disturbance> disturbances;
  for (const auto& [step, outcome] : std::views::zip(plan.steps, outcomes)) {
    ledger::TimeSpan times = outcome.run.event_times;
    if (step.kind != ledger::RunKind::rejects) times.add(step.family->event_times());
    const bool is_void =
        step.kind == ledger::RunKind::rejects && outcome.run.counts.rows_written == 0 && !reaches_others;
    if (!times.empty() && !is_void) disturbances.push_back({times, step.family});
  }
  if (disturbances.empty() || !job.definition.writes_lake_table()) return {};
  // The readers of an external table follow its snapshots, and ON_SOURCE_CHANGE says what they do.
  if (!job.home.lake.is_own(job.home.lake.load(connectors::lake_table_name(job.definition.target)))) return {};

  StalenessSearch search(job.home, std::move(disturbances), reaches_others, plan.cascades);
  search.mark_readers_of(job.definition.target);
  return std::move(search).found();
}

std::vector<const Node*> downstream_of(const Graph& graph, std::vector<sql::Path> tables) {
  std::vector<const Node*> nodes;
  for (const Node* node : graph.in_order()) {
    if (node->definition.is_metadata_sync()) continue;
    if (std::ranges::find_first_of(node->reads, tables) == node->reads.end()) continue;
    nodes.push_back(node);
    tables.append_range(node->writes);
  }
  return nodes;
}

std::map<std::string, std::string> stale_jobs(const Home& home, const Graph& graph) {
  const std::set<JobId> holders(std::from_range,
                                home.ledger.stale_runs() | std::views::transform(&ledger::StaleRun::job));
  std::map<std::string, std::string> stale;
  for (const Node* node : graph.in_order()) {
    if (!holders.contains(node->record.id)) continue;
    stale[node->record.name] = node->record.name;
    for (const Node* reader : downstream_of(graph, node->writes))
      stale.try_emplace(reader->record.name, node->record.name);
  }
  return stale;
}

std::string replay_stale_statement(const std::string& job) {
  return sql::to_sql(sql::Repair{.verb = sql::Repair::Verb::replay_stale, .subject = job, .cascades = true});
}

}  // namespace freshet::jobs
