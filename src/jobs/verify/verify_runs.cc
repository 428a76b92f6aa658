// Verifies a job by doing each of its runs again.
#include "base/text.h"
#include "connectors/keys/primary_key.h"
#include "connectors/lake/properties.h"
#include "connectors/locations.h"
#include "jobs/ingestion_run.h"
#include "jobs/recovery.h"
#include "jobs/repair/redo.h"
#include "jobs/repair/staleness.h"
#include "jobs/runner_lock.h"
#include "jobs/statements/statement_run.h"
#include "jobs/transform/transformation.h"
#include "jobs/verify/verify.h"
#include "jobs/verify/volatility.h"
#include "jobs/verify/wording.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using connectors::SystemColumn;

constexpr size_t kListedGaps = 20;

class RunVerifier {
 public:
  RunVerifier(const Job& job, std::optional<RunId> only) : job_(job), only_(std::move(only)), versions_(job) {}

  Verification verify() {
    take_stock();
    const std::unique_ptr<Redoer> redoer = redoer_for(job_, *history_);
    for (const Family* family : families_) {
      for (const ledger::RunRecord* run : family->standing()) check_run(*redoer, *family, *run);
    }
    Verdict verdict =
        comparison_->judge([&](const std::string& run) { return Ownership{owner_of_run(run), unread_files_[run]}; });
    excuse_other_writers(verdict);
    describe(verdict);

    add_differences(result_, verdict, "", [&](const std::string& run) { return repair_for(run); });
    result_.findings.append_range(notes_);
    add_gaps(verdict);
    add_blind_spots(result_, verdict, *comparison_, "");
    add_stale_runs();
    if (!only_ && !job_.definition.transformation && !job_.reads_stream()) add_unloaded_files();
    return std::move(result_);
  }

 private:
  // The table and the ledger are taken between two runs.
  void take_stock() {
    std::optional<RunnerLock> lock(job_.home);
    recover(job_.home);
    target_.emplace(job_);
    history_.emplace(job_.home, job_.target_name);
    stale_ = job_.home.ledger.stale_runs(job_.record.id);
    history_->require_no_open_run();
    if (target_->lake) lock.reset();

    families_ = history_->families_of(job_.record);
    if (only_)
      std::erase_if(families_, [&](const Family* family) { return family != history_->family_of(only_->text); });
    choose_rules();
    if (only_ && rules_.key.empty()) {
      for (const Family* family : families_)
        read_runs_.append_range(family->runs | std::views::transform(&ledger::RunRecord::id));
    }
    comparison_.emplace(job_.home, *target_, rules_).read_target(read_runs_);
  }

  void choose_rules() {
    std::vector<std::string> key = target_->state.primary_key;
    if (job_.definition.transformation && key.empty()) key = Transformation(job_).match_key(target_->state);
    for (const std::string& column : key) rules_.key.push_back({column});
    if (!key.empty()) rules_.way = MatchRules::Way::upserted;
    if (const auto rule =
            job_.definition.transformation ? std::nullopt : load_rules(job_.options).resolution.deduplication) {
      rules_.way = key.empty() ? MatchRules::Way::deduplicated : MatchRules::Way::any_version;
      rules_.window = rule->window;
      if (key.empty()) rules_.key = rule->columns;
      if (!key.empty())
        result_.add_unchecked("", "", std::nullopt,
                              "With both a key and DEDUPLICATE_WITH, a row may be any of its key's records.");
    }
    rules_.is_by_run = find_field(target_->fields(), field_of(SystemColumn::run_id).name) != nullptr;
    if (const std::optional<iceberg::Table>& table = target_->lake) {
      rules_.is_by_partition =
          !target_->state.primary_key.empty() && !connectors::PrimaryKey::of(table->metadata).is_global;
      rules_.expiry = Expiry::of(*history_, *table);
      is_shared_ = !job_.home.lake.is_own(*table);
    }
    is_shared_ |= !rules_.is_by_run;

    std::set<std::string> ignored = volatile_columns();
    // A file may have been written again with the same content. A query's rows are numbered as its input lies.
    for (const SystemColumn column :
         {SystemColumn::file_size, SystemColumn::file_last_modified, SystemColumn::source_time})
      ignored.insert(field_of(column).name);
    if (job_.definition.transformation) ignored.insert(field_of(SystemColumn::sequence).name);
    rules_.ignored = std::move(ignored);
  }

  std::set<std::string> volatile_columns() {
    std::set<std::string> definitions;
    for (const Family* family : families_)
      definitions.insert_range(family->standing() | std::views::transform(&ledger::RunRecord::definition));
    std::set<std::string> columns;
    for (const std::string& definition : definitions) {
      try {
        const Volatility found = volatility_of(versions_.as_defined(definition), target_->state);
        columns.insert_range(found.columns);
        rules_.is_loose |= found.of_rounding;
        if (found.of_rows) unrepeatable_[definition] = "Which rows the job writes depends on the clock or on chance.";
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::user) throw;
        unrepeatable_[definition] = std::format("The definition of the run no longer works. {}", error.what());
      }
    }
    if (!columns.empty()) {
      result_.add_unchecked("", "", std::nullopt,
                            std::format("The values of {} differ each time that they are computed.",
                                        join(std::vector(std::from_range, columns), ", ")));
    }
    return columns;
  }

  Redone redo(Redoer& redoer, const Family& family, const ledger::RunRecord& run, RejectSpool& rejects) {
    const ledger::Ledger& ledger = job_.home.ledger;
    const Execute execute = comparison_->reader_of(run);
    RedoRequest request{.job = versions_.as_defined(run.definition),
                        .family = family,
                        .run = run,
                        .target = target_->state,
                        .execute = execute,
                        .rejects = rejects,
                        .verifies = true,
                        .is_stale = std::ranges::contains(stale_, run.id, &ledger::StaleRun::run)};
    if (job_.definition.transformation) return redoer.redo(request);
    request.selection = {.except = rejected_sequences(ledger, run.id)};
    if (run.kind == ledger::RunKind::rejects) request.selection->only = rejected_sequences(ledger, run.replay_of);
    return run.extent == kStoredRejects ? redo_stored_rejects(request, run.replay_of) : redoer.redo(request);
  }

  void check_run(Redoer& redoer, const Family& family, const ledger::RunRecord& run) {
    RejectSpool rejects(job_.home.settings.folder / "tmp");
    try {
      if (unrepeatable_.contains(run.definition)) throw connectors::Inexact(unrepeatable_.at(run.definition));
      note_outcome(run, redo(redoer, family, run, rejects), rejects);
    } catch (const Error& error) {
      const bool is_of_run = dynamic_cast<const connectors::Inexact*>(&error) ||
                             (error.kind() == ErrorKind::user && job_.definition.transformation);
      if (!is_of_run) throw;
      comparison_->abandon(run.id);
      unread_runs_.insert(run.id.text);
      gaps_.push_back({"unchecked", run.id.text, "", run.counts.rows_written, error.what()});
    }
  }

  void note_outcome(const ledger::RunRecord& run, const Redone& redone, RejectSpool& rejects) {
    const std::string& id = run.id.text;
    for (const auto& [input, text] : redone.gone) {
      unread_files_[id][input.first_sequence] = input.first_sequence + input.sequence_count;
      gaps_.push_back({"unchecked", id, connectors::file_name_of(input.url), input.rows, text});
    }
    for (const auto& [input, text] : redone.changed)
      notes_.push_back({"rewritten", id, connectors::file_name_of(input.url), {}, text, repair_for(id)});
    for (const FailedInput& failed : redone.failed) {
      notes_.push_back({"unreadable", id, failed.input.name, {}, failed.problem});
      ++result_.differing;
    }
    // The stored rejects of an ingestion were passed over, so any that come now are in neither place.
    const int64_t stored =
        job_.definition.transformation ? std::ssize(rejected_sequences(job_.home.ledger, run.id)) : 0;
    if (const int64_t lost = redone.counts.rows_rejected - stored; lost > 0) {
      const ledger::Reject first = rejects.next().value();
      notes_.push_back({"missing", id, first.position(), lost,
                        std::format("These records cannot be loaded, and are not among the rejects. {}", first.reason),
                        repair_for(id)});
      result_.differing += lost;
    }
  }

  Owner owner_of_run(const std::string& run) const {
    if (!rules_.is_by_run) return Owner::job;
    if (const Family* family = history_->family_of(run)) {
      const bool is_checked = std::ranges::binary_search(families_, family);
      return is_checked && !unread_runs_.contains(run) ? Owner::job : Owner::other;
    }
    const std::string writer(connectors::job_name_in(run));
    const bool has_mark = target_->lake && !connectors::mark_of(target_->lake->metadata, writer).run.text.empty();
    // Another home's job has a mark of its own, unless this job has taken its rows over.
    const bool is_known = writer == job_.record.name ? job_.options.has("ON_EXISTING_ROWS")
                                                     : has_mark || (!target_->lake && !writer.empty());
    return is_shared_ || is_known || only_ ? Owner::other : Owner::nobody;
  }

  // Rows that others are on record as having deleted, and rows that cannot be told from those of others.
  void excuse_other_writers(Verdict& verdict) {
    // Under a key, deleting another's row also hides the job's earlier one.
    int64_t spare = 0;
    for (const Family& family : history_->families()) {
      if (target_->state.primary_key.empty() && rules_.is_by_run) break;
      for (const ledger::RunRecord* run : family.standing()) {
        if (!rules_.is_by_run && run->job_name == kStatementJobName) spare += run->counts.rows_removed;
        if (owner_of_run(run->id.text) == Owner::other) spare += run->counts.deletes_applied + rows_edited(run->id);
      }
    }
    std::set<std::string> excused;
    for (const auto& [which, count] : verdict.differing) {
      const int64_t beyond = count - rows_edited({which.first});
      if (which.second != Difference::Kind::missing || beyond > spare) continue;
      spare -= std::max<int64_t>(beyond, 0);
      excused.insert(which.first);
    }
    set_aside(verdict, Difference::Kind::missing,
              "The table lacks these rows, and statements or other runs have deleted or changed as many.", &excused);
    if (rules_.is_by_run) return;
    set_aside(verdict, Difference::Kind::extra, "The table has no $run_id, so these rows may be another writer's.");
    if (!gaps_.empty())
      set_aside(verdict, Difference::Kind::changed, "These rows may be of the runs that could not be checked.");
  }

  int64_t rows_edited(const RunId& run) const {
    return std::ranges::fold_left(history_->edits_of(run) | std::views::values, int64_t{0}, std::plus());
  }

  // Of these runs, or else of all.
  void set_aside(Verdict& verdict, Difference::Kind kind, const std::string& reason,
                 const std::set<std::string>* runs = nullptr) {
    const auto is_meant = [&](const std::string& run, Difference::Kind own) {
      return own == kind && (!runs || runs->contains(run));
    };
    std::erase_if(verdict.differing, [&](const auto& entry) {
      if (!is_meant(entry.first.first, entry.first.second)) return false;
      gaps_.push_back({"unchecked", entry.first.first, "", entry.second, reason});
      return true;
    });
    std::erase_if(verdict.examples,
                  [&](const Verdict::Example& example) { return is_meant(example.run, example.difference.kind); });
  }

  void describe(Verdict& verdict) {
    choose_examples(verdict);
    if (verdict.examples.empty()) return;
    comparison_->describe(verdict.examples);
    std::set<std::string> runs;
    for (const Verdict::Example& example : verdict.examples) {
      if (example.difference.kind != Difference::Kind::extra) runs.insert(example.run);
    }
    const auto is_in_table = [](const Verdict::Example& example) {
      return example.difference.kind != Difference::Kind::missing;
    };
    if (std::ranges::any_of(verdict.examples, is_in_table)) comparison_->read_target(read_runs_);
    const std::unique_ptr<Redoer> redoer = redoer_for(job_, *history_);
    for (const std::string& id : runs) {
      const Family& family = *history_->family_of(id);
      RejectSpool rejects(job_.home.settings.folder / "tmp");
      redo(*redoer, family, *std::ranges::find(family.runs, RunId{id}, &ledger::RunRecord::id), rejects);
    }
  }

  std::string repair_for(const std::string& run) {
    const Family* family = history_->family_of(run);
    if (family && !family->is_undone()) {
      const auto [known, is_new] = repairs_.try_emplace(family);
      if (is_new) known->second = replay_statement(job_, *history_, *family, !target_->state.primary_key.empty());
      return known->second;
    }
    if (!target_->lake) return "";
    return std::format("DELETE FROM {} WHERE $run_id {}", job_.target_name,
                       run.empty() ? "IS NULL" : "= " + sql::quote_string(run));
  }

  void add_gaps(const Verdict& verdict) {
    int64_t rest = 0;
    for (const auto& [number, gap] : std::views::enumerate(gaps_)) {
      if (std::cmp_less(number, kListedGaps)) result_.add_unchecked(gap.run, gap.location, gap.rows, gap.detail);
      rest += std::cmp_less(number, kListedGaps) ? 0 : gap.rows.value_or(0);
    }
    if (gaps_.size() > kListedGaps)
      result_.add_unchecked(
          "", "", rest,
          std::format("Nor could {} be checked.", count_of(std::ssize(gaps_) - kListedGaps, "more run or file")));

    int64_t of_others = 0;
    int64_t of_predecessors = 0;
    for (const auto& [run, count] : verdict.foreign) {
      if (only_ || std::ranges::binary_search(families_, history_->family_of(run))) continue;
      (connectors::job_name_in(run) == job_.record.name ? of_predecessors : of_others) += count;
    }
    if (of_predecessors > 0)
      result_.add_unchecked("", "", of_predecessors,
                            "These rows are of an earlier job of this name, whose runs cannot be done again.");
    if (of_others > 0)
      result_.findings.push_back(
          {"foreign", "", "", of_others, "These rows are of other jobs, statements or writers."});
    for (const Family* family : families_) {
      const ledger::RunRecord& origin = family->origin();
      if (family->is_undone())
        result_.findings.push_back({"undone",
                                    origin.id.text,
                                    "",
                                    {},
                                    "Its records are left out on purpose.",
                                    std::format("REPLAY RUN {}", sql::quote_string(origin.id.text))});
      if (origin.seek)
        result_.add_unchecked(origin.id.text, "", std::nullopt,
                              "The job was moved by SEEK here, so messages may have been passed over or loaded twice.");
    }
  }

  void add_stale_runs() {
    std::set<RunId> runs(std::from_range, stale_ | std::views::transform(&ledger::StaleRun::run));
    if (only_)
      std::erase_if(runs,
                    [&](const RunId& run) { return !std::ranges::contains(families_, history_->family_of(run.text)); });
    if (runs.empty()) return;
    result_.findings.push_back({"stale",
                                runs.size() == 1 ? runs.begin()->text : "",
                                "",
                                {},
                                std::format("A repair has changed what {} read.", count_of(std::ssize(runs), "run")),
                                replay_stale_statement(job_.record.name)});
    result_.differing = std::max<int64_t>(result_.differing, 1);
  }

  void add_unloaded_files() {
    const ledger::Ledger& ledger = job_.home.ledger;
    std::map<std::string, ledger::InputRecord> failed;
    for (ledger::InputRecord& input : ledger.failed_inputs(job_.record.id)) failed.emplace(input.url, std::move(input));
    std::vector<std::string> pending;
    for (const connectors::Input& input :
         job_.open_source(target_->state)->poll(job_.loaded_inputs(target_->state)).pending) {
      const auto tried = failed.find(input.object.url);
      if (tried == failed.end() || tried->second.version != input.object.version) {
        pending.push_back(input.name);
        continue;
      }
      result_.findings.push_back(
          {"missing", "", input.name, {}, std::format("The file could not be loaded. {}", tried->second.problem)});
      ++result_.differing;
    }
    if (!pending.empty())
      result_.findings.push_back({"pending",
                                  "",
                                  pending[0],
                                  {},
                                  std::format("The job has yet to load {}.", count_of(std::ssize(pending), "file"))});
  }

  const Job& job_;
  std::optional<RunId> only_;
  JobVersions versions_;
  std::optional<TargetRows> target_;
  std::optional<History> history_;
  std::vector<ledger::StaleRun> stale_;
  std::vector<const Family*> families_;  // Those to check, in order.
  std::vector<RunId> read_runs_;         // Empty to read the whole table.
  MatchRules rules_;
  bool is_shared_ = false;  // Writers that leave no run id have a right to the table.
  std::optional<Comparison> comparison_;

  std::map<std::string, std::string> unrepeatable_;  // Why, by definition.
  std::set<std::string> unread_runs_;
  std::map<std::string, std::map<int64_t, int64_t>> unread_files_;  // By run, where their numbers start and end.
  std::map<const Family*, std::string> repairs_;
  std::vector<Finding> notes_;
  std::vector<Finding> gaps_;
  Verification result_;
};

}  // namespace

Verification verify_runs(const Job& job, const std::optional<RunId>& only) { return RunVerifier(job, only).verify(); }

}  // namespace freshet::jobs
