#include "connectors/kinesis/kinesis_stream.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <ranges>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "connectors/kinesis/shard_reader.h"

namespace freshet::connectors::kinesis {
namespace {

// A smaller lead of the service's clock over ours goes unnoticed.
constexpr std::chrono::seconds kClockPrecision{3};
constexpr size_t kMostCallsAtOnce = 16;
// The call that describes a stream has one small quota for the whole account.
constexpr std::chrono::seconds kLayoutLife(60);
// How long a shard that is behind may hold up the messages in hand, and how long a read may search for any.
constexpr std::chrono::seconds kGatheringTime(2);
constexpr std::chrono::seconds kSearchTime(20);
// A closed shard that shows its tip this often is not going to show its end.
constexpr int kMostTipsWhenClosed = 5;
constexpr size_t kMostGapsNamed = 10;

void pause_until(Pace::time_point time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, time, [] { return false; });
}

// One call of `read`.
struct Reading {
  const ReadRequest& request;
  Position position;
  Harvest harvest;
  int64_t bytes = 0;
  std::map<std::string, int> tips;  // How often each shard had no more.
  std::set<std::string> intact;     // Shards that were found to hold their last record still.
  std::optional<Failure> failure;
};

class KinesisStream final : public Stream {
 public:
  KinesisStream(aws::Settings settings, std::string stream, std::string job)
      : api_(std::move(settings), std::move(stream)), job_(std::move(job)) {}

  std::string location() const override { return "kinesis://" + api_.stream(); }

  StreamPosition locate(Timestamp time) override {
    look();
    return Position::at(time, layout_, api_.time()).encode();
  }

  StreamPosition skip_gap(const StreamPosition& from) override {
    look();
    const ReadRequest request;
    Reading reading{.request = request, .position = Position::decode(from)};
    Position& position = reading.position;
    if (position.created != layout_.created) return Position::at(Timestamp::min(), layout_, api_.time()).encode();
    const auto restart_lost_shards = [&] {
      // Records expire in order, so nothing that such a shard still holds has been read.
      for (const std::string& id : lost_shards(reading) | std::views::keys) {
        position.marks[id] = {.read_to = api_.time() - layout_.retention};
        position.start = api_.time();
        position.is_from_beginning = true;
      }
    };
    restart_lost_shards();
    position.pass_on(layout_);
    restart_lost_shards();
    position.retention = layout_.retention;
    return position.encode();
  }

  Harvest read(const StreamPosition& from, const ReadRequest& request) override {
    Reading reading{.request = request, .position = Position::decode(from)};
    if (!backlog_since_) backlog_since_ = now();
    begin(reading);
    if (!backlog_end_) backlog_end_ = api_.time() + kClockPrecision;
    const Pace::time_point began = Pace::now();
    while (!request.stop.stop_requested()) {
      const std::vector<std::string> pending = pending_shards(reading);
      if (pending.empty()) break;
      const bool has_messages = !reading.harvest.slices.empty();
      if (reading.failure && !has_messages) api_.raise(*reading.failure);
      if (has_messages && (reading.failure || reading.bytes >= request.most_bytes - (request.most_bytes / 4))) break;

      Pace::time_point due = Pace::time_point::max();
      for (const std::string& id : pending) due = std::min(due, reader(id).due());
      if (std::max(due, Pace::now()) > began + (has_messages ? kGatheringTime : kSearchTime)) break;
      pause_until(due, request.stop);
      if (!request.stop.stop_requested()) read_round(pending, reading);
    }
    // An iterator may have read on into a new stream of the same name.
    if (!reading.harvest.slices.empty() && api_.creation_time() != reading.position.created) {
      look();
      refuse_new_stream(Position::decode(from));
    }
    Harvest harvest = finish(reading);
    // The children of a shard that has ended are for a later read.
    for (const auto& [id, before] : Position::decode(from).marks) {
      const auto after = reading.position.marks.find(id);
      if (!request.shards.contains(id) || (after != reading.position.marks.end() && !after->second.is_finished))
        continue;
      harvest.has_more = true;
      harvest.lag_records.reset();
      harvest.oldest_pending = std::min(harvest.oldest_pending.value_or(before.read_to), before.read_to);
    }
    // What was there from the start must not pass for new because the service's clock is ahead of ours.
    if (harvest.oldest_pending > backlog_since_ && harvest.oldest_pending <= backlog_end_)
      harvest.oldest_pending.reset();
    if (!harvest.has_more) backlog_since_ = backlog_end_ = std::nullopt;
    return harvest;
  }

  std::vector<std::string> open_shards(StreamPosition& position, const ReadRequest& request) override {
    Reading reading{.request = request, .position = Position::decode(position)};
    begin(reading);
    position = reading.position.encode();
    return pending_shards(reading);
  }

 private:
  ShardReader& reader(const std::string& id) { return readers_.try_emplace(id, api_, id).first->second; }

  void look() {
    layout_ = api_.layout();
    looked_at_ = api_.time();
  }

  void begin(Reading& reading) {
    const Position& position = reading.position;
    if (const auto origin = std::tuple(position.created, position.start, position.is_from_beginning);
        origin != origin_) {
      for (auto& [id, one] : readers_) one.forget_place();
      origin_ = origin;
    }
    // To declare the end, a read must see the shards and the records that were there by then.
    const Timestamp end = reading.request.end_at;
    const bool end_has_come = end <= api_.time();
    if (end_has_come) {
      pause_until(
          Pace::now() + (std::max(end, position.created) + kArrivalMargin - api_.time()) + std::chrono::milliseconds(2),
          reading.request.stop);
    }
    const auto lacks_shards = [&](const auto& entry) {
      const auto is_child = [&](const Shard& shard) { return std::ranges::contains(shard.parents, entry.first); };
      return entry.second.is_finished ? std::ranges::none_of(layout_.shards, is_child) : !layout_.find(entry.first);
    };
    if (layout_.created != position.created || std::chrono::abs(api_.time() - looked_at_) > kLayoutLife ||
        (end_has_come && looked_at_ < end) || std::ranges::any_of(position.marks, lacks_shards)) {
      look();
    }
    follow_layout(reading);
  }

  void follow_layout(Reading& reading) {
    Position& position = reading.position;
    if (position.created != layout_.created) refuse_new_stream(position);
    check_retention(reading);
    position.pass_on(layout_);
    check_retention(reading);
    position.retention = layout_.retention;
    std::erase_if(readers_, [&](const auto& entry) { return !position.marks.contains(entry.first); });
  }

  [[noreturn]] void refuse_new_stream(const Position& position) const {
    throw MessagesLost(
        "The Kinesis stream {} was deleted and made anew: the job read the one created at {}, and this one was created "
        "at {}. Whatever the old one held in {} is lost. To accept that and read the new stream: ALTER JOB {} SEEK "
        "PAST GAP.",
        api_.stream(), format_timestamp(position.created), format_timestamp(layout_.created),
        describe_marks(position.marks), job_);
  }

  // Kinesis passes over trimmed records in silence, and its sequence numbers have gaps anyway, so loss shows only in
  // the times.
  std::map<std::string, ShardMark> lost_shards(Reading& reading) {
    const Position& position = reading.position;
    const Timestamp horizon = api_.time() - retention_for(position);
    // The beginning is whatever is oldest when the job comes to read it.
    const bool is_beginning = position.is_from_beginning && position.start >= horizon;
    std::map<std::string, ShardMark> lost;
    for (const auto& [id, mark] : position.marks) {
      if (mark.is_finished || mark.read_to >= std::min(horizon, reading.request.end_at)) continue;
      if (mark.sequence.empty() ? is_beginning : reading.intact.contains(id)) continue;
      if (!mark.sequence.empty() && layout_.find(id) && reader(id).holds(mark.sequence)) {
        reading.intact.insert(id);
      } else {
        lost[id] = mark;
      }
    }
    return lost;
  }

  std::chrono::hours retention_for(const Position& position) const {
    return std::min(position.retention, layout_.retention);
  }

  void check_retention(Reading& reading) {
    const std::map<std::string, ShardMark> lost = lost_shards(reading);
    if (lost.empty()) return;
    const std::chrono::hours retention = retention_for(reading.position);
    throw MessagesLost(
        "The Kinesis stream {} keeps records for {}, and has dropped a stretch that the job has not read: whatever "
        "arrived before {} in {}. To accept the loss and go on from the oldest record there: ALTER JOB {} SEEK PAST "
        "GAP.",
        api_.stream(), count_of(retention.count(), "hour"), format_timestamp(api_.time() - retention),
        describe_marks(lost), job_);
  }

  static std::string describe_marks(const std::map<std::string, ShardMark>& marks) {
    std::vector<std::string> parts;
    for (const auto& [id, mark] : marks) {
      if (mark.is_finished) continue;
      parts.push_back(std::format("{} since {}{}", id, format_timestamp(mark.read_to),
                                  mark.sequence.empty() ? "" : " (after the sequence number " + mark.sequence + ")"));
    }
    if (parts.size() > kMostGapsNamed) {
      const std::string rest = count_of(static_cast<int64_t>(parts.size() - kMostGapsNamed), "other shard");
      parts.resize(kMostGapsNamed);
      parts.push_back("and " + rest);
    }
    return join(parts, ", ");
  }

  // Those that may hold more, with the one that has waited longest first.
  std::vector<std::string> pending_shards(Reading& reading) {
    std::vector<std::string> pending;
    for (const auto& [id, mark] : reading.position.marks) {
      if (mark.is_finished || mark.read_to >= reading.request.end_at || !reading.request.takes(id)) continue;
      if (reading.tips[id] < (layout_.find(id)->is_closed ? kMostTipsWhenClosed : 1)) pending.push_back(id);
    }
    std::ranges::stable_sort(pending, {}, [&](const std::string& id) { return reader(id).due(); });
    return pending;
  }

  // Reads a page of each shard whose turn it is. They share the memory that is left.
  void read_round(std::vector<std::string> ids, Reading& reading) {
    constexpr int64_t kLeastShare = 64 << 10;
    const Pace::time_point time = Pace::now();
    std::erase_if(ids, [&](const std::string& id) { return reader(id).due() > time; });
    if (ids.empty()) return;
    const int64_t room = std::max<int64_t>(reading.request.most_bytes - reading.bytes, 1);
    ids.resize(std::min({ids.size(), kMostCallsAtOnce, static_cast<size_t>(std::max<int64_t>(room / kLeastShare, 1))}));

    Position& position = reading.position;
    const Bounds bounds{.start = position.is_from_beginning ? Timestamp::min() : position.start,
                        .end = reading.request.end_at,
                        .most_bytes = room / std::ssize(ids)};
    const bool is_layout_stale = looked_at_ < bounds.end && bounds.end <= api_.time();
    std::vector<Step> steps(ids.size());
    parallel_for(ids.size(), ids.size(), [&](size_t index) {
      const std::string& id = ids[index];
      steps[index] =
          readers_.at(id).step(position.marks.at(id), is_layout_stale || layout_.find(id)->is_closed, bounds);
    });

    bool must_look = false;
    for (size_t index = 0; index < ids.size(); ++index) {
      Step& step = steps[index];
      reading.bytes += step.bytes;
      if (step.is_at_tip) ++reading.tips[ids[index]];
      if (step.failure) reading.failure = step.failure;
      if (!step.slice.messages.empty()) reading.harvest.slices.push_back(std::move(step.slice));
      must_look |= step.is_in_doubt || position.marks.at(ids[index]).is_finished;
    }
    if (!must_look) return;
    look();
    follow_layout(reading);
  }

  Harvest finish(Reading& reading) {
    Harvest& harvest = reading.harvest;
    const auto& marks = reading.position.marks;
    for (const std::string& id : pending_shards(reading)) {
      harvest.has_more = true;
      harvest.oldest_pending = std::min(harvest.oldest_pending.value_or(Timestamp::max()), marks.at(id).read_to);
    }
    if (!harvest.has_more) harvest.lag_records = 0;

    size_t ended = 0;
    size_t unfinished = 0;
    for (const auto& [id, mark] : marks) {
      if (mark.is_finished) continue;
      ++unfinished;
      if (mark.read_to >= reading.request.end_at) ++ended;
      if (reading.tips[id] >= kMostTipsWhenClosed) {
        harvest.warnings.push_back(std::format(
            "{} of the Kinesis stream {} is closed, but the server does not show its end. Its children wait.", id,
            api_.stream()));
      }
    }
    harvest.ended = ended > 0 && ended == unfinished;
    harvest.end = reading.position.encode();
    return std::move(harvest);
  }

  Api api_;
  std::string job_;
  Layout layout_;
  Timestamp looked_at_;
  // When the first read since the last complete one began, by our clock and at the latest by the service's.
  std::optional<Timestamp> backlog_since_ = now();
  std::optional<Timestamp> backlog_end_;
  std::tuple<Timestamp, Timestamp, bool> origin_;  // Of the position that the readers' iterators belong to.
  std::map<std::string, ShardReader> readers_;
};

}  // namespace

std::unique_ptr<Stream> open_stream(aws::Settings settings, std::string stream, std::string job) {
  return std::make_unique<KinesisStream>(std::move(settings), std::move(stream), std::move(job));
}

}  // namespace freshet::connectors::kinesis
