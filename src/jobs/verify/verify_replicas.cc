// Verifies a job that reads a database against what the database holds now.
#include "jobs/catch_up.h"
#include "jobs/query_rows.h"
#include "jobs/replication/standing.h"
#include "jobs/replication/table_read.h"
#include "jobs/replication/targets.h"
#include "jobs/serve/serve.h"
#include "jobs/verify/verify.h"
#include "jobs/verify/volatility.h"
#include "jobs/verify/wording.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using replication::Style;

// One reading of a source table and of its target.
class TableComparison {
 public:
  TableComparison(const Job& copy, const replication::Replica& replica, const replication::ChosenTable& table,
                  connectors::Database& database, const std::set<std::string>& volatile_columns)
      : copy_(copy),
        replica_(replica),
        table_(table),
        database_(database),
        target_(copy),
        rules_(rules_for(volatile_columns)),
        comparison_(copy.home, target_, rules_) {
    read_both();
    verdict_ = comparison_.judge([](const std::string& /*run*/) { return Ownership{Owner::job}; });
  }

  const Verdict& verdict() const { return verdict_; }

  // A row that has been changing at the source differs in another way each time, or not for long.
  void keep_differences_of(const Verdict& earlier) {
    if (!earlier.has_all_examples || !verdict_.has_all_examples) return;
    const auto essence = [](const Verdict::Example& one) {
      return std::pair(one.difference.source.content, one.difference.target.content);
    };
    const std::set lasting(std::from_range, earlier.examples | std::views::transform(essence));
    std::erase_if(verdict_.examples, [&](const Verdict::Example& example) {
      if (lasting.contains(essence(example))) return false;
      --verdict_.differing[{example.run, example.difference.kind}];
      ++changing_;
      return true;
    });
  }

  void report_to(Verification& verification) {
    choose_examples(verdict_);
    comparison_.describe(verdict_.examples);
    if (!verdict_.examples.empty()) read_both();
    add_differences(verification, verdict_, table_.name,
                    [&](const std::string& /*run*/) { return replica_.resync_statement(table_.name); });
    add_blind_spots(verification, verdict_, comparison_, table_.name);
    if (changing_ > 0)
      verification.add_unchecked("", table_.name, changing_, "These rows were changing at the source.");
    if (!replica_.is_mirror())
      verification.add_unchecked("", table_.name, std::nullopt,
                                 "The target is a history, so only which keys exist was compared.");
  }

 private:
  MatchRules rules_for(const std::set<std::string>& volatile_columns) const {
    MatchRules rules{.way = !replica_.is_mirror()        ? MatchRules::Way::logged
                            : table_.outline.key.empty() ? MatchRules::Way::appended
                                                         : MatchRules::Way::upserted};
    for (const std::string& column : table_.outline.key) rules.key.push_back({column});
    if (replica_.style != Style::exact)
      rules.deletion_column = replica_.is_delete_column.empty() ? field_of(connectors::SystemColumn::is_delete).name
                                                                : replica_.is_delete_column;
    if (replica_.style == Style::staging) rules.only_table = table_.name;
    if (target_.lake) rules.expiry = Expiry::of(History(copy_.home, copy_.target_name), *target_.lake);

    // The target keeps columns that the source has dropped.
    std::set<std::string> compared(std::from_range, table_.format_for(*table_.source, replica_)->keys);
    for (const sql::Assignment& assignment : copy_.options.assignments("COLUMN_TRANSFORMATIONS"))
      compared.insert(assignment.column[0]);
    if (!replica_.is_mirror()) compared.clear();
    rules.ignored = volatile_columns;
    rules.compared = std::move(compared);
    return rules;
  }

  void read_both() {
    comparison_.read_target();
    const auto snapshot = database_.snapshot(replication::copy_readers(copy_.home, replica_));
    replication::TableRead read(copy_.home, *snapshot, replica_, table_, {}, {});
    const replication::Shipment shipment = read.shipment(table_.name);
    replication::RowSource source(shipment.inputs);
    Task task = copy_.task({}, target_.state);
    task.inputs = source.task_inputs(1);
    const ledger::RunRecord no_run{.load_time = now(), .commit_time = now()};
    const TaskResult executed =
        QueryRows::unwrapping([&] { return comparison_.reader_of(no_run)(task, shipment.read_from(source)); });
    if (!executed.failed_inputs.empty()) refuse("{}", executed.failed_inputs[0].problem);
  }

  const Job& copy_;
  const replication::Replica& replica_;
  const replication::ChosenTable& table_;
  connectors::Database& database_;
  const TargetRows target_;
  const MatchRules rules_;
  Comparison comparison_;
  Verdict verdict_;
  int64_t changing_ = 0;
};

class ReplicaVerifier {
 public:
  ReplicaVerifier(const Job& job, replication::Replica replica, bool may_run_job, Verification& verification)
      : job_(job),
        replica_(std::move(replica)),
        may_run_job_(may_run_job),
        verification_(verification),
        database_(job.home.connections.database(job.definition.connection)),
        names_(job.home, replica_) {}

  void verify() {
    for (const replication::ChosenTable& table : replication::choose_tables(replica_, *database_)) {
      const std::optional<ledger::JobRecord> record = table.problem.empty() ? record_for(table) : std::nullopt;
      const replication::Standings standings = replication::parse_standings(record ? record->stream_position : "");
      const auto standing = standings.find(table.name);
      if (!table.problem.empty()) {
        verification_.findings.push_back(
            {"missing", "", table.name, {}, std::format("The table is not being loaded. {}", table.problem)});
        ++verification_.differing;
      } else if (standing == standings.end() || standing->second.need != replication::Standing::Need::nothing) {
        verification_.findings.push_back({"pending", "", table.name, {}, "The job has yet to copy the table."});
        verification_.is_complete = false;
      } else if (!replica_.is_mirror() && table.outline.key.empty()) {
        verification_.add_unchecked("", table.name, std::nullopt,
                                    "The table has no key by which to follow its history.");
      } else {
        verify_table(Job(job_.home, *record, names_.definition_for(table)), table);
      }
    }
  }

 private:
  std::optional<ledger::JobRecord> record_for(const replication::ChosenTable& table) {
    if (replica_.group.empty()) return job_.record;
    auto part =
        job_.home.ledger.parts(job_.record.id).extract(replication::part_name(replica_, names_.definition_for(table)));
    if (!part) return std::nullopt;
    part.mapped().name = job_.record.name;
    return std::move(part.mapped());
  }

  void verify_table(const Job& copy, const replication::ChosenTable& table) {
    const Volatility volatility = volatility_of(copy, {});
    if (volatility.of_rows)
      return verification_.add_unchecked("", table.name, std::nullopt,
                                         "Which rows the job writes depends on the clock or on chance.");
    for (const std::string& column : volatility.columns)
      verification_.add_unchecked("", table.name, std::nullopt,
                                  std::format("The values of {} differ each time that they are computed.", column));

    std::optional<TableComparison> comparison(std::in_place, copy, replica_, table, *database_, volatility.columns);
    if (!comparison->verdict().differing.empty() && (may_run_job_ || server_of(job_.home)) && !job_.record.paused) {
      const Verdict first = comparison->verdict();
      catch_up(job_.home, {.only_job = job_.record.name});
      comparison.emplace(copy, replica_, table, *database_, volatility.columns).keep_differences_of(first);
    } else if (!comparison->verdict().differing.empty()) {
      verification_.findings.push_back(
          {"pending",
           "",
           table.name,
           {},
           "Changes that the job has yet to load count as differences. Under `freshet run`, it catches up first."});
    }
    comparison->report_to(verification_);
  }

  const Job& job_;
  const replication::Replica replica_;
  bool may_run_job_;
  Verification& verification_;
  std::unique_ptr<connectors::Database> database_;
  replication::TargetNames names_;
};

}  // namespace

Verification verify_replicas(const Job& job, bool may_run_job) {
  Verification verification;
  for (replication::Replica& replica : replication::replicas_of(job.definition))
    ReplicaVerifier(job, std::move(replica), may_run_job, verification).verify();
  return verification;
}

}  // namespace freshet::jobs
