#include "jobs/verify/verify.h"

#include "base/text.h"
#include "jobs/graph.h"
#include "jobs/repair/staleness.h"
#include "jobs/replication/replica.h"
#include "sql/printer.h"

namespace freshet::jobs {

namespace {

// Whether rows have changed hands between this load and others, so that it may not be replayed alone.
bool needs_rebuild(const Job& job, const History& history, const Family& family) {
  const auto has_met_others = [&](const Family& one) {
    const ledger::RunRecord& origin = one.origin();
    const bool is_later = &one > &family;
    return !one.head().leader.text.empty() ||
           (is_later && (origin.counts.deletes_applied > 0 || job.definition.writes_sql_table())) ||
           (origin.counts.rows_removed > 0 && (is_later || job.definition.writes_sql_table()));
  };
  const auto from_it_on = history.families() | std::views::drop(&family - history.families().data());
  return can_rebuild(job, history) && std::ranges::any_of(from_it_on, has_met_others);
}

}  // namespace

Verification verify_job(Home& home, const ledger::JobRecord& record, bool may_run_job) {
  const Job job(home_of(home, record), record);
  Verification verification;
  if (replication::reads_database(job.definition)) {
    verification = verify_replicas(job, may_run_job);
  } else if (job.definition.is_view()) {
    refuse("A view has no rows of its own to verify. VERIFY the job that loads its table.");
  } else if (job.definition.is_metadata_sync()) {
    refuse("A metadata sync copies no rows to verify. Each `run` compares its target with the Hudi table's files.");
  } else if (job.target) {
    verification = verify_runs(job);
  } else {
    verification.add_unchecked("", job.target_name, std::nullopt,
                               "The job writes files, which their readers may have moved.");
  }

  const bool agrees = verification.differing == 0;
  const int64_t checked = verification.agreeing + verification.differing;
  const std::string summary = std::format("{} {} with the source, and {}.{}", count_of(verification.agreeing, "row"),
                                          verification.agreeing == 1 ? "agrees" : "agree",
                                          agrees ? "none differs"
                                                 : std::format("{} {}", format_count(verification.differing),
                                                               verification.differing == 1 ? "differs" : "differ"),
                                          verification.is_complete ? "" : " Not all could be checked.");
  verification.findings.push_back({agrees ? "verified" : "failed", "", job.target_name, checked, summary});
  const ledger::Balance balance{.kind = ledger::Balance::Kind::verify,
                                .name = record.name,
                                .passed = agrees,
                                .checked = checked,
                                .failed = verification.differing,
                                .expected = std::to_string(checked),
                                .actual = std::to_string(verification.agreeing),
                                .detail = summary,
                                .dimension = ledger::Dimension::consistency};
  home.ledger.add_balances({.job_name = record.name, .target = job.target_name, .time = now()}, {&balance, 1});
  return verification;
}

std::string replay_statement(const Job& job, const History& history, const Family& family, bool is_keyed) {
  const Graph graph(job.home);
  const std::vector<const Node*> readers = downstream_of(graph, {job.definition.target});
  const auto writes_files = [](const Node* node) { return node->definition.target.empty(); };
  return sql::to_sql(sql::Repair{.verb = sql::Repair::Verb::replay_run,
                                 .subject = family.head().id.text,
                                 .rebuilds = is_keyed && needs_rebuild(job, history, family),
                                 .cascades = !readers.empty() && std::ranges::none_of(readers, writes_files)});
}

}  // namespace freshet::jobs
