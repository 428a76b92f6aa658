#include "jobs/stream_turn.h"

#include <algorithm>
#include <future>

#include "base/failpoint.h"
#include "jobs/ingestion_run.h"
#include "jobs/planning_state.h"
#include "jobs/run.h"
#include "jobs/shares/message_shares.h"
#include "jobs/stream_source.h"
#include "sql/seek_targets.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kHarvestBytes = 64 << 20;
// On Spark, a few messages are enough to know that there is work.
constexpr int64_t kGlanceBytes = 64 << 10;
// A second one is read ahead, and the lanes need the rest.
constexpr int64_t kHarvestsInMemory = 6;
// A position that moves with no message is committed this often, so that retention cannot overtake the stored one.
constexpr std::chrono::minutes kIdleCommitInterval{5};
constexpr int64_t kRecordsToWarnOf = 100;

struct DatedHarvest {
  connectors::Harvest harvest;
  Timestamp clock;  // Of the turn in which it was read.
  std::vector<SliceExtent> extent;
  std::shared_ptr<MessageShares> fetched;  // On Spark, it has the messages in place of the harvest.
};

struct KeptStream {
  std::optional<JobStream> opened;
  int64_t most_bytes = 0;
  std::string committed;  // The ledger's position, when `position` was last derived from it.
  Timestamp committed_at;
  // Where to read from. No message lies between the committed position and this.
  connectors::StreamPosition position;
  std::optional<DatedHarvest> ahead;  // From `position`.
  bool is_acknowledged = false;
  bool spares_target = false;  // A position that moves with no message goes only to the ledger.
};

class StreamTurn {
 public:
  explicit StreamTurn(Turn& turn) : turn_(turn), report_(turn.report), kept_(turn.kept<KeptStream>()) {}

  void take() {
    report_.is_stream = true;
    const ledger::JobRecord record = turn_.home.ledger.find_job(turn_.record.name).value_or(turn_.record);
    if (record.id != turn_.record.id) return;
    if (kept_.opened) report_.source = kept_.opened->stream->location();
    const bool is_in_place = kept_.opened && !record.seek && record.stream_position == kept_.committed;
    if (!is_in_place && !take_position(record)) return;
    began_ = std::max(turn_.clock, now());
    while (load_harvest() && !has_caught_up()) {
      if (turn_.options.is_serving || turn_.must_yield()) {
        report_.has_more = true;
        return;
      }
    }
  }

 private:
  // Opens the stream, and settles where to read from. False if the job has changed meanwhile.
  bool take_position(const ledger::JobRecord& record) {
    const Job job(turn_.home, record);
    if (!kept_.opened) kept_.opened.emplace(job);
    report_.source = kept_.opened->stream->location();
    const connectors::TargetState state = planning_state(job);
    kept_.spares_target = job.definition.writes_sql_table();
    kept_.most_bytes =
        job.options.is_written("MAX_BYTES_PER_RUN") ? job.options.integer("MAX_BYTES_PER_RUN") : kHarvestBytes;
    if (const int64_t limit = turn_.home.settings.memory_limit; limit > 0)
      kept_.most_bytes = std::min(kept_.most_bytes, limit / kHarvestsInMemory);
    kept_.position = kept_.opened->start(job, state);
    kept_.ahead.reset();
    kept_.committed = record.stream_position;
    const std::optional<ledger::RunRecord> last = turn_.home.ledger.find_run(record.last_run);
    kept_.committed_at = last ? last->started_at : Timestamp();

    // Asked again, the stream might put a time elsewhere. The beginning can wait for the first harvest.
    const bool is_located = record.stream_position.empty() && kept_.opened->start_from != Timestamp::min();
    if (!record.seek && !is_located && !job.must_take_over(state)) return true;
    if (!record.seek && !job.must_take_over(state) && kept_.spares_target) return move_quietly(kept_.position);
    if (!commit({{.end = kept_.position}}, record.seek ? &record : nullptr)) return false;
    if (record.seek == sql::kSeekPastGap) {
      turn_.add_warnings(
          {std::format("The job has passed its gap, from {} to {}.",
                       record.stream_position.empty() ? "its start" : record.stream_position, kept_.committed)});
    }
    return true;
  }

  // False if the job has changed meanwhile.
  bool move_quietly(const connectors::StreamPosition& position) {
    if (!turn_.is_still_wanted()) return false;
    turn_.home.ledger.move_position(turn_.record.id, kept_.committed = position_text(position));
    kept_.committed_at = now();
    kept_.is_acknowledged = false;
    return true;
  }

  DatedHarvest read(const connectors::StreamPosition& from) const {
    DatedHarvest read{kept_.opened->read(from, turn_.home.spark ? kGlanceBytes : kept_.most_bytes, turn_.options.stop),
                      turn_.clock};
    read.extent = extent_of(read.harvest.slices);
    if (!turn_.home.spark || read.extent.empty()) return read;
    const Job job(turn_.home, turn_.record);
    read.fetched = std::make_shared<MessageShares>(job);
    read.harvest =
        read.fetched->fetch(*kept_.opened->stream, from,
                            job.options.is_written("MAX_BYTES_PER_RUN") ? job.options.integer("MAX_BYTES_PER_RUN") : 0);
    read.extent = read.fetched->extent();
    return read;
  }

  // Reads the next harvest of a backlog while this one is loaded. A registry cannot serve both at once.
  bool commit_reading_ahead(const DatedHarvest& taken) {
    if (!taken.harvest.has_more || kept_.opened->registry) return commit(taken);
    std::future<DatedHarvest> next = std::async(std::launch::async, [&] { return read(taken.harvest.end); });
    if (!commit(taken)) return false;
    try {
      kept_.ahead = next.get();
    } catch (const Error&) {
      kept_.ahead.reset();  // The next read will meet the fault again, once this run is reported.
    }
    return true;
  }

  // False if the job has changed meanwhile.
  bool load_harvest() {
    const DatedHarvest taken = kept_.ahead ? *std::exchange(kept_.ahead, std::nullopt) : read(kept_.position);
    const auto& [harvest, clock, extent, fetched] = taken;
    turn_.add_warnings(harvest.warnings);
    const bool is_overdue = now() - kept_.committed_at >= kIdleCommitInterval;
    if (!extent.empty() || (is_overdue && position_text(harvest.end) != kept_.committed)) {
      const bool is_quiet = extent.empty() && kept_.spares_target;
      if (!(is_quiet ? move_quietly(harvest.end) : commit_reading_ahead(taken))) return false;
    }
    kept_.position = harvest.end;
    acknowledge();

    has_more_ = harvest.has_more;
    for (const SliceExtent& slice : extent) backlog_left_ -= static_cast<int64_t>(slice.messages);
    if (std::exchange(is_first_harvest_, false)) {
      backlog_left_ = harvest.lag_records.value_or(0);
      began_ = std::max(began_, now());
    }
    report_.ended = harvest.ended;
    turn_.lag_records = harvest.lag_records;
    turn_.oldest_pending = harvest.has_more ? harvest.oldest_pending : std::nullopt;
    if (harvest.ended) {
      turn_.watermark = Timestamp::max();
    } else if (harvest.has_more) {
      turn_.watermark = harvest.oldest_pending.transform([&](Timestamp time) { return std::min(time, turn_.clock); });
    } else if (!turn_.options.stop.stop_requested()) {
      turn_.watermark = clock;
      // What came since it was read is still to be looked for.
      has_more_ |= clock < turn_.clock;
    }
    return true;
  }

  // Producers may never pause, so outside `serve` what came after the turn began is not waited for.
  bool has_caught_up() const {
    return !has_more_ || (!turn_.options.is_serving && backlog_left_ <= 0 && turn_.oldest_pending > began_);
  }

  // `seeking` holds the request that the run carries out, if any.
  bool commit(const DatedHarvest& taken, const ledger::JobRecord* seeking = nullptr) {
    return turn_.attempt([&](const Job& job) {
      if (job.record.stream_position != kept_.committed)
        fail(ErrorKind::conflict, "Another process moved the job's position while its stream was read.");
      ledger::RunRecord record = job.run_record(report_.source, turn_.clock);
      record.stream_start = kept_.committed.empty() && !seeking ? position_text(kept_.position) : kept_.committed;
      record.stream_end = position_text(taken.harvest.end);
      if (seeking) {
        record.seek = seeking->seek;
        record.started_by = seeking->seek_by;
      }
      const ledger::RunRecord committed = carry_out(job, std::move(record), taken);
      kept_.committed = committed.stream_end;
      kept_.committed_at = committed.started_at;
      kept_.is_acknowledged = false;
      turn_.add_committed(committed.id, committed.counts);
    });
  }

  ledger::RunRecord carry_out(const Job& job, ledger::RunRecord record, const DatedHarvest& taken) {
    const connectors::TargetState state = job.checked_state();
    HarvestSource own(*kept_.opened, taken.harvest.slices);
    connectors::Source& source = taken.fetched ? static_cast<connectors::Source&>(*taken.fetched) : own;
    Task task = taken.fetched ? taken.fetched->task(job, state) : own.task(job, state);
    // A run with no rows takes a number too, which shows a later job of this name that there is a mark to take over.
    const connectors::CommitRequest request{
        .next_sequence = task.inputs.empty() ? state.next_sequence + 1
                                             : task.inputs.back().first_sequence + task.inputs.back().sequence_count,
        .deletes_all_rows = job.takes_over_by("RELOAD", state),
        .stream_position = record.stream_end};

    Run run(job.home, state, {.record = std::move(record)});
    std::vector<std::string> warnings;
    run.carry_out([&] {
      Load load(job.home, *job.target, state, run, load_rules(job.options));
      const TaskResult executed = load.write(task, source, turn_.row_progress());
      // No message is the cause, and none may be passed over.
      if (!load.failed_inputs().empty()) refuse("{}", load.failed_inputs()[0].problem);
      ledger::Counts counts = load.counts(executed);
      for (const TaskInput& input : task.inputs) counts.bytes_read += input.object.size;
      warnings = load.warnings(executed);
      if (counts.rows_read >= kRecordsToWarnOf && counts.rows_rejected * 2 > counts.rows_read)
        warnings.emplace_back("Most of a run's records were rejected. Check CONTENT_TYPE and the declared columns.");
      run.draft().extent = extent_text(taken.extent);
      run.balance(counts, counts.rows_read, {}, *executed.rejects);
      load.commit(request);
      return true;
    });
    turn_.add_warnings(warnings);
    return run.record();
  }

  // Also once after opening, in case a crash came before it. The rows are safe whatever happens here.
  void acknowledge() {
    if (kept_.committed.empty() || std::exchange(kept_.is_acknowledged, true)) return;
    try {
      failpoint("stream.before_acknowledge");
      kept_.opened->stream->acknowledge(parse_position(kept_.committed));
      failpoint("stream.after_acknowledge");
    } catch (const Error& error) {
      turn_.add_warnings({std::format("The stream was not told of the job's position. {}", error.what())});
    }
  }

  Turn& turn_;
  JobReport& report_;
  KeptStream& kept_;
  bool is_first_harvest_ = true;
  // Not before the stream was opened and first read, since it vouches only for times later than that.
  Timestamp began_;
  bool has_more_ = false;
  int64_t backlog_left_ = 0;  // Of the messages that the stream held at the first harvest, if it can tell.
};

}  // namespace

void take_stream_turn(Turn& turn) { StreamTurn(turn).take(); }

}  // namespace freshet::jobs
