// Reads a run's files again.
#include "base/parallel.h"
#include "connectors/locations.h"
#include "jobs/ingestion_run.h"
#include "jobs/repair/redo.h"
#include "jobs/shares/file_shares.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

constexpr size_t kRemoteLooksAtOnce = 32;

class FileRedoer final : public Redoer {
 public:
  FileRedoer(const Job& job, const History& history) {
    for (const Family* family : history.families_of(job.record)) {
      if (family->is_undone()) continue;
      for (const ledger::InputRecord& input : job.home.ledger.inputs(family->basis().id)) {
        if (was_read(input)) (input.replaces_rows ? last_reload_ : last_upload_)[input.url] = input.first_sequence;
      }
    }
  }

  Redone redo(const RedoRequest& request) override {
    const Job& job = request.job;
    std::vector<ledger::InputRecord> inputs = job.home.ledger.inputs(request.run.id);
    const auto is_unnumbered = [](const ledger::InputRecord& input) {
      return input.problem.empty() && !was_read(input);
    };
    if (request.run.counts.rows_read > 0 && std::ranges::any_of(inputs, is_unnumbered))
      throw SourceGone("The ledger does not say how the run numbered its records.");
    const bool has_outdated_rejects =
        request.selection && std::ranges::any_of(inputs, [&](const ledger::InputRecord& input) {
          return input.rows_rejected > 0 && comes_again(last_reload_, input);
        });
    std::erase_if(inputs, [&](const ledger::InputRecord& input) {
      return !was_read(input) || comes_again(last_reload_, input) ||
             (request.selection && !request.selection->takes_any(input.first_sequence, input.sequence_count));
    });

    Redone redone;
    Task task = job.task({}, request.target);
    task.selection = request.selection;
    if (request.selection) task.rules.max_reject_percent = 100;
    for (const auto& [input, current] : std::views::zip(inputs, look_at(job, inputs))) {
      const std::string name = connectors::file_name_of(input.url);
      if (std::string loss = loss_of(request, input, current); !loss.empty()) {
        if (!request.verifies && has_outdated_rejects)
          refuse("{} {} The stored rejects cannot serve, since some are of a file that has been reloaded.", name, loss);
        if (!request.verifies) throw SourceGone(std::format("{} {}", name, loss));
        redone.gone.push_back({input, std::format("It {}", loss)});
        continue;
      }
      if (current->version != input.version) {
        if (request.selection && !request.verifies) {
          refuse(
              "{} has changed since, so its rejects cannot be found in it. To load it as it is now: REPLAY "
              "RUN '{}' USING CURRENT DEFINITION",
              name, request.family.head().id.text);
        }
        redone.changed.push_back({input, "It has been written again since it was loaded."});
      }
      task.inputs.push_back({{*current, name, input.event_time, input.replaces_rows && !request.selection},
                             input.first_sequence,
                             input.sequence_count});
    }

    const std::unique_ptr<connectors::Source> source =
        job.home.spark ? file_shares(job) : job.open_source(request.target);
    const TaskResult executed = request.execute(task, *source);
    redone.add(executed, request.rejects);

    for (const auto& [input, outcome] : std::views::zip(task.inputs, executed.inputs)) {
      redone.counts.bytes_read += input.object.size;
      redone.inputs.push_back(loaded_record(input, outcome));
    }
    return redone;
  }

 private:
  using Sequences = std::map<std::string, int64_t>;  // By URL.

  static bool was_read(const ledger::InputRecord& input) { return input.problem.empty() && input.sequence_count > 0; }

  static bool comes_again(const Sequences& lasts, const ledger::InputRecord& input) {
    const auto last = lasts.find(input.url);
    return last != lasts.end() && last->second > input.first_sequence;
  }

  static std::vector<std::optional<storage::ObjectInfo>> look_at(const Job& job,
                                                                 std::span<const ledger::InputRecord> inputs) {
    std::vector<std::optional<storage::ObjectInfo>> objects(inputs.size());
    if (inputs.empty()) return objects;
    const auto store = job.home.connections.store(job.definition.connection, inputs[0].url);
    parallel_for(inputs.size(), storage::is_s3_url(inputs[0].url) ? kRemoteLooksAtOnce : 1,
                 [&](size_t i) { objects[i] = store->stat(inputs[i].url); });
    return objects;
  }

  // Completes a sentence about the file. Empty if it can be read.
  std::string loss_of(const RedoRequest& request, const ledger::InputRecord& input,
                      const std::optional<storage::ObjectInfo>& current) const {
    if (!current) return "is no longer at the source.";
    const bool has_changed = current->version != input.version;
    const sql::Options& options = request.job.options;
    if (has_changed && (comes_again(last_upload_, input) || options.boolean("DELETE_FILES_AFTER_LOAD")))
      return "was deleted, and another file has its name.";
    if (has_changed && request.verifies && options.keyword("ON_FILE_CHANGE") == "IGNORE")
      return "has changed, and the job ignores changes.";
    return "";
  }

  Sequences last_reload_;  // A later version has replaced the rows of earlier ones.
  Sequences last_upload_;
};

}  // namespace

std::unique_ptr<Redoer> file_redoer(const Job& job, const History& history) {
  return std::make_unique<FileRedoer>(job, history);
}

}  // namespace freshet::jobs
