// Rejects as the input of a task, from the bytes that the ledger has kept.
#include "base/text.h"
#include "connectors/content_options.h"
#include "connectors/streams/stream_options.h"
#include "formats/json/record_parser.h"
#include "formats/text_window.h"
#include "jobs/repair/redo.h"
#include "jobs/system_values.h"

namespace freshet::jobs {
namespace {

std::vector<Stamp> stamps_of_rejects(std::span<const ledger::Reject> rejects) {
  const auto stamp = [](const ledger::Reject& reject) { return Stamp{reject.time, reject.time, reject.sequence}; };
  return {std::from_range, rejects | std::views::transform(stamp)};
}

class RejectChunk final : public StampedChunk {
 public:
  RejectChunk(std::vector<ledger::Reject> rejects, int64_t first_row, bool stores_json)
      : StampedChunk(stamps_of_rejects(rejects), first_row), rejects_(std::move(rejects)), stores_json_(stores_json) {}

  int64_t record_count() const override { return std::ssize(rejects_); }

  void decode(Records& scratch, const std::function<void()>& consume) override {
    scratch.clear();
    scratch.first_row = first_row();
    for (const ledger::Reject& reject : rejects_) {
      std::string_view text = scratch.tape.keep(reject.raw.value_or("") + std::string(kTextPadding, ' '));
      text = trim(text.substr(0, text.size() - kTextPadding));
      scratch.rows.push_back(is_object(text) ? json::parse_record(text, stores_json_, scratch.tape)
                                             : Record{.problem = reject.reason});
      scratch.rows.back().raw = text;
    }
    consume();
  }

 private:
  static bool is_object(std::string_view text) { return text.starts_with('{') && json::is_json(text); }

  std::vector<ledger::Reject> rejects_;
  bool stores_json_;
};

class StoredRejects final : public connectors::TaskSource {
 public:
  StoredRejects(const ledger::Ledger& ledger, RunId holder, bool stores_json)
      : ledger_(ledger), holder_(std::move(holder)), stores_json_(stores_json) {}

  OpenedFile open(const connectors::Input& /*input*/, std::function<void(int64_t)> /*on_read*/) override {
    places_.clear();
    return {std::make_unique<Reader>(*this), ContentType::json, Compression::none};
  }

  // Gives a new reject the place that its record had in the source.
  void restore_place(ledger::Reject& reject) const {
    const ledger::Reject& place = places_.at(reject.row - 1);
    std::tie(reject.file, reject.row, reject.line) = std::tie(place.file, place.row, place.line);
  }

 private:
  class Reader final : public FileReader {
   public:
    explicit Reader(StoredRejects& source) : source_(source) {}

    std::unique_ptr<Chunk> next() override {
      std::vector<ledger::Reject>& places = source_.places_;
      std::vector<ledger::Reject> page =
          source_.ledger_.rejects(source_.holder_, places.empty() ? nullptr : &places.back());
      if (page.empty()) return nullptr;
      const int64_t first_row = std::ssize(places) + 1;
      for (const ledger::Reject& reject : page) places.push_back({reject.file, reject.row, reject.line});
      return std::make_unique<RejectChunk>(std::move(page), first_row, source_.stores_json_);
    }

   private:
    StoredRejects& source_;
  };

  const ledger::Ledger& ledger_;
  RunId holder_;
  bool stores_json_;
  std::vector<ledger::Reject> places_;
};

}  // namespace

Redone redo_stored_rejects(const RedoRequest& request, const RunId& holder) {
  const Job& job = request.job;
  const ReadOptions read =
      job.reads_stream() ? connectors::message_options(job.options) : connectors::read_options(job.options);
  StoredRejects source(job.home.ledger, holder, read.store_json_as_string);
  Task task = job.task({}, request.target);
  task.inputs.push_back({{.name = "the stored rejects"}, 0, INT64_MAX});
  task.selection = request.selection;
  task.rules.max_reject_percent = 100;
  // These are the only copies, so they are kept whatever the job says now.
  task.rules.keeps_raw_rejects = true;

  Redone redone;
  RejectSpool again(job.home.settings.folder / "tmp");
  redone.add(request.execute(task, source), again);
  if (!redone.failed.empty()) refuse("{}", redone.failed[0].problem);
  while (std::optional<ledger::Reject> reject = again.next()) {
    source.restore_place(*reject);
    request.rejects.add(*reject);
  }
  return redone;
}

}  // namespace freshet::jobs
