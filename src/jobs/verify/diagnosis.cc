#include "jobs/verify/diagnosis.h"

#include "base/text.h"
#include "connectors/locations.h"
#include "jobs/replication/replica.h"
#include "jobs/runner_lock.h"
#include "jobs/verify/verify.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

constexpr size_t kListedReasons = 10;

class Diagnosis {
 public:
  Diagnosis(Home& home, ledger::RunRecord run)
      : home_(home), run_(std::move(run)), job_name_(sql::to_sql(sql::Path{run_.job_name})) {
    const std::optional<ledger::JobRecord> record = home.ledger.find_job(run_.job_name);
    if (record) job_.emplace(home_of(home, *record), *record);
    if (job_ && !home.ledger.find_job_or_part(run_.job) && job_->target_name != run_.target) job_.reset();
  }

  std::vector<Finding> make() && {
    add_status();
    add_failed_files();
    add_balances();
    if (run_.status == ledger::RunStatus::committed) {
      add_rejects();
      add_counts();
      if (is_repairable()) findings_.append_range(verify_runs(*job_, run_.id).findings);
    }
    if (findings_.size() == 1 && run_.status == ledger::RunStatus::committed)
      add("ok", "", {},
          is_repairable() ? "Nothing went wrong, and its rows agree with the source." : "Nothing went wrong.");
    return std::move(findings_);
  }

 private:
  bool is_repairable() const {
    return job_ && job_->target && !job_->definition.is_view() && !replication::reads_database(job_->definition);
  }

  void add(std::string kind, std::string location, std::optional<int64_t> rows, std::string detail,
           std::string repair = "") {
    findings_.push_back(
        {std::move(kind), run_.id.text, std::move(location), rows, std::move(detail), job_ ? std::move(repair) : ""});
  }

  std::string replay() const { return std::format("REPLAY RUN {}", sql::quote_string(run_.id.text)); }

  // Whether a later load has taken the input of this one, which committed nothing.
  bool is_made_good() const {
    const std::optional<ledger::RunRecord> latest = home_.ledger.latest_run(run_.job);
    return job_ && run_.kind == ledger::RunKind::load && latest && latest->has_committed() &&
           job_->record.last_error.empty();
  }

  void add_status() {
    using enum ledger::RunStatus;
    const std::string status(to_string(run_.status));
    const ledger::Counts& counts = run_.counts;
    if (run_.status == running) {
      add(status, run_.target, {},
          RunnerLock::is_held(home_) ? "It is under way."
                                     : "Its process has ended. The next `freshet run` finds out whether it committed.");
    } else if (!run_.has_committed()) {
      const bool is_due = run_.kind == ledger::RunKind::load && !is_made_good();
      add(status, run_.target, {},
          std::format("{} {}", run_.error,
                      is_due           ? "Its input is still to be loaded."
                      : is_made_good() ? "A later run has loaded its input."
                                       : "The table is as it was."),
          is_due ? replay() : "");
    } else if (run_.status == committed) {
      add(status, run_.target, counts.rows_written,
          std::format("It read {}, wrote {}, filtered {} and rejected {}.", count_of(counts.rows_read, "row"),
                      format_count(counts.rows_written), format_count(counts.rows_filtered),
                      format_count(counts.rows_rejected)));
    } else {
      const History history(home_, run_.target);
      const Family* family = history.family_of(run_.id.text);
      add(status, run_.target, {},
          family ? std::format("The run {} stands in its place.", family->head().id.text) : "Its table is gone.",
          family && family->is_undone() ? replay() : "");
    }
  }

  void add_failed_files() {
    std::set<std::string> still_failing;
    for (const ledger::InputRecord& input : home_.ledger.failed_inputs(run_.job)) still_failing.insert(input.url);
    for (const ledger::InputRecord& input : home_.ledger.inputs(run_.id)) {
      if (input.problem.empty()) continue;
      const bool is_due = still_failing.contains(input.url);
      add("unreadable", connectors::file_name_of(input.url), {},
          std::format("{} {}", input.problem,
                      is_due ? "The job tries it again at each turn." : "It has been loaded since."),
          is_due && input.problem.contains("MAX_REJECT_PERCENT")
              ? std::format("ALTER JOB {} SET MAX_REJECT_PERCENT = 100", job_name_)
              : "");
    }
  }

  // With REJECT, the good records load, and the others are kept to be mended.
  std::string remedy_for_expectation(const std::string& name) const {
    if (!job_ || run_.has_committed()) return "";
    const auto found = std::ranges::find(job_->definition.expectations, name, &sql::Expectation::name);
    if (found == job_->definition.expectations.end() || found->on_violation != sql::Expectation::Action::fail)
      return "";
    sql::Expectation milder = *found;
    milder.on_violation = sql::Expectation::Action::reject;
    return std::format("ALTER JOB {0} DROP EXPECTATION {1}; ALTER JOB {0} ADD EXPECTATION {2}", job_name_,
                       sql::to_sql(sql::Path{name}), sql::to_sql(milder));
  }

  void add_balances() {
    for (const ledger::Balance& balance : home_.ledger.balances(run_.id)) {
      if (balance.passed) continue;
      if (balance.kind == ledger::Balance::Kind::expectation) {
        add("violated", balance.name, balance.failed, balance.detail.empty() ? balance.expected : balance.detail,
            remedy_for_expectation(balance.name));
      } else if (balance.kind == ledger::Balance::Kind::check) {
        const bool stands = home_.ledger.find(ledger::ObjectKind::check, balance.name).has_value();
        add("violated", balance.name, balance.failed,
            balance.detail + (stands ? " Mend the source, or else give up the check." : ""),
            stands ? std::format("DROP CHECK {}", sql::to_sql(sql::Path{balance.name})) : "");
      } else {
        add("unbalanced", balance.name, balance.failed, balance.detail);
      }
    }
  }

  void add_rejects() {
    if (run_.counts.rows_rejected == 0) return;
    if (!run_.retried_by.text.empty())
      return add("rejected", "", run_.counts.rows_rejected,
                 std::format("The run {} has tried them again.", run_.retried_by.text));
    const std::string repair = is_repairable() ? std::format("REPLAY REJECTS OF JOB {}", job_name_)
                               : job_ && replication::reads_database(job_->definition)
                                   ? std::format("ALTER JOB {} RESYNC", job_name_)
                                   : "";
    const size_t first = findings_.size();
    for (auto page = home_.ledger.rejects(run_.id); !page.empty(); page = home_.ledger.rejects(run_.id, &page.back())) {
      for (const ledger::Reject& reject : page) {
        const std::span listed = std::span(findings_).subspan(first);
        const bool is_listed = std::ranges::contains(listed, reject.reason, &Finding::detail);
        const std::string reason = is_listed || listed.size() < kListedReasons
                                       ? reject.reason
                                       : "For other reasons, which system.audit.rejects has.";
        if (const auto known = std::ranges::find(listed, reason, &Finding::detail); known != listed.end()) {
          ++*known->rows;
        } else {
          add("rejected", reject.position(), 1, reason, repair);
        }
      }
    }
  }

  void add_counts() {
    const ledger::Counts& counts = run_.counts;
    if (counts.failed_casts > 0) {
      add("nulled", "", counts.failed_casts,
          "Casts failed, and gave null. The replay rejects those records instead, with the reason.",
          is_repairable() ? replay() + " SET ON_CAST_ERROR = REJECT" : "");
    }
    if (counts.rows_late > 0)
      add("late", "", counts.rows_late,
          std::format("Their windows had closed, so their $event_time is {}.", format_timestamp(run_.floor)));
    if (counts.rows_unmatched > 0)
      add("unmatched", "", counts.rows_unmatched,
          "A join found no row for them. If one has come since, a replay finds it.",
          is_repairable() ? replay() + " USING CURRENT DEFINITION" : "");
    if (run_.quality_before && run_.quality_after < run_.quality_before) {
      add("quality", run_.target, {},
          std::format("The table's score fell from {:.4f} to {:.4f}.", *run_.quality_before / 1e6,
                      run_.quality_after.value_or(0) / 1e6));
    }
  }

  Home& home_;
  ledger::RunRecord run_;
  std::string job_name_;  // As SQL.
  std::optional<Job> job_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> diagnose(Home& home, const std::string& run) {
  return Diagnosis(home, require_run(home, run)).make();
}

}  // namespace freshet::jobs
