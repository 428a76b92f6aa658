#include "connectors/kafka/topic_stream.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "connectors/kafka/cluster.h"
#include "connectors/kafka/fetcher.h"
#include "connectors/kafka/group_mirror.h"

namespace freshet::connectors::kafka {
namespace {

// After this long without a message a stream gives up its fetcher, with its threads and connections.
constexpr std::chrono::seconds kFetcherLife{5};

Offsets offsets_of(const std::vector<Cursor>& cursors) {
  Offsets offsets;
  for (const Cursor& cursor : cursors) offsets.push_back(cursor.next);
  return offsets;
}

// A read asks where the committed log ends, takes messages up to there, and then asks whether the topic is still the
// same one. The order matters: librdkafka would fetch on from a new topic of the same name.
class TopicStream final : public Stream {
 public:
  explicit TopicStream(TopicSetup setup) : setup_(std::move(setup)) {}

  std::string location() const override { return std::format("kafka://{}/{}", setup_.host, setup_.topic); }

  StreamPosition locate(Timestamp time) override {
    return connected([&] {
      const TopicFacts facts = cluster_->describe(setup_.topic, {});
      const auto offsets = [&](int64_t which) { return cluster_->offsets(setup_.topic, facts.partitions, which, {}); };
      const int64_t millis = to_micros(time) <= 0 ? 0 : to_millis(time - std::chrono::microseconds(1)) + 1;
      // The ends are asked for first, so that no message can slip in between the two answers.
      Offsets found = offsets(millis == 0 ? RD_KAFKA_OFFSET_SPEC_EARLIEST : RD_KAFKA_OFFSET_SPEC_LATEST);
      const Offsets timed = millis == 0 ? found : offsets(millis);
      Position position{.identity = facts.identity};
      for (size_t i = 0; i < found.size(); ++i) position.cursors.push_back({timed[i] < 0 ? found[i] : timed[i]});
      return position.stored();
    });
  }

  StreamPosition skip_gap(const StreamPosition& from) override {
    Position position = Position::parse(from);
    const Position oldest = Position::parse(locate(Timestamp::min()));
    const auto differ = [](const std::string& a, const std::string& b) { return !a.empty() && !b.empty() && a != b; };
    if (differ(position.identity.cluster_id, oldest.identity.cluster_id) ||
        differ(position.identity.topic_id, oldest.identity.topic_id) ||
        (oldest.identity.topic_id.empty() && oldest.cursors.size() < position.cursors.size()))
      return oldest.stored();
    position.cursors.resize(std::max(position.cursors.size(), oldest.cursors.size()));
    for (auto&& [cursor, first] : std::views::zip(position.cursors, oldest.cursors)) {
      if (cursor.next < first.next) cursor = first;
    }
    return position.stored();
  }

  Harvest read(const StreamPosition& from, const ReadRequest& request) override {
    try {
      Harvest harvest = connected([&] {
        Position position = Position::parse(from);
        if (is_idle(position, request)) return Harvest{.end = from, .lag_records = 0};
        return gather(std::move(position), request);
      });
      if (auto warning = mirror_->tend()) harvest.warnings.push_back(std::move(*warning));
      return harvest;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient || !request.stop.stop_requested()) throw;
      return {.end = from, .has_more = true};
    }
  }

  std::vector<std::string> open_shards(StreamPosition& stored, const ReadRequest& request) override {
    return connected([&] {
      Position position = Position::parse(stored);
      fetcher_.reset();
      complete(position, request);
      std::vector<std::string> behind;
      for (const auto& [partition, end] : std::views::enumerate(offsets(RD_KAFKA_OFFSET_SPEC_LATEST, request))) {
        if (end != position.cursors[partition].next) behind.push_back(std::to_string(partition));
      }
      stored = position.stored();
      return behind;
    });
  }

  void acknowledge(const StreamPosition& position) override {
    acknowledged_ = Position::parse(position).cursors;
    connected([&] { mirror_->set(acknowledged_); });
  }

 private:
  // After a failure, all that was fetched or learnt is in doubt.
  template <class Work>
  std::invoke_result_t<Work> connected(const Work& work) {
    try {
      if (!properties_ || cluster_->is_spent()) connect();
      return work();
    } catch (const Error& error) {
      fetcher_.reset();
      facts_.reset();
      if (error.kind() == ErrorKind::user) properties_.reset();
      throw;
    }
  }

  void connect() {
    Properties properties = properties_ ? *properties_ : setup_.properties();
    Properties shared = properties;
    shared.erase("group.id");
    cluster_ = Cluster::shared(shared);
    mirror_.reset();
    mirror_.emplace(cluster_, properties.at("group.id"), setup_.topic);
    mirror_->set(acknowledged_);
    properties_ = std::move(properties);
  }

  bool is_idle(const Position& position, const ReadRequest& request) {
    return !fetcher_ && facts_ && facts_->identity == position.identity && now() < request.end_at &&
           cluster_->is_unchanged(setup_.topic, *facts_, offsets_of(position.cursors), request.stop);
  }

  Offsets offsets(int64_t which, const ReadRequest& request) {
    return cluster_->offsets(setup_.topic, facts_->partitions, which, request.stop);
  }

  // With the messages of open transactions.
  Offsets log_ends(const ReadRequest& request) {
    return cluster_->offsets(setup_.topic, facts_->partitions, RD_KAFKA_OFFSET_SPEC_LATEST, request.stop,
                             RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED);
  }

  // Gives it a cursor for each partition.
  void complete(Position& position, const ReadRequest& request) {
    if (!fetcher_) identify(position, request);
    if (position.cursors.empty()) {
      for (const int64_t start : offsets(RD_KAFKA_OFFSET_SPEC_EARLIEST, request)) position.cursors.push_back({start});
    }
    if (position.cursors.size() < facts_->partitions) {
      position.cursors.resize(facts_->partitions);
      fetcher_.reset();
    }
  }

  Harvest gather(Position position, const ReadRequest& request) {
    const bool is_past_end = now() >= request.end_at;
    if (fetcher_ && !fetcher_->can_serve(position.cursors, request)) fetcher_.reset();
    complete(position, request);

    if (!backlog_since_) backlog_since_ = now();
    Offsets ends = offsets(RD_KAFKA_OFFSET_SPEC_LATEST, request);
    for (auto&& [partition, end] : std::views::enumerate(ends)) {
      if (!request.takes(std::to_string(partition))) end = position.cursors[partition].next;
    }
    if (backlog_ends_.empty()) backlog_ends_ = ends;
    Harvest harvest{.lag_records = 0};
    if (ends != offsets_of(position.cursors)) harvest.slices = fetch(position, ends, request);
    if (fetcher_) identify(position, request);
    harvest.end = position.stored();
    measure(harvest, position, ends, is_past_end ? log_ends(request) : Offsets());
    if (!harvest.has_more) {
      backlog_since_.reset();
      backlog_ends_.clear();
    }
    if (Clock::now() - last_busy_ > kFetcherLife) fetcher_.reset();
    return harvest;
  }

  // Moves the position past what it returns.
  std::vector<Slice> fetch(Position& position, const Offsets& ends, const ReadRequest& request) {
    if (!fetcher_ || !std::ranges::equal(offsets_of(position.cursors), ends, std::less_equal())) {
      identify(position, request);
      check_range(position, request);
    }
    if (!fetcher_) fetcher_.emplace(*properties_, setup_.topic, position.cursors, request);
    try {
      std::vector<Slice> slices = fetcher_->take(ends, request);
      position.cursors = fetcher_->cursors();
      last_busy_ = Clock::now();
      return slices;
    } catch (const OutOfRange& fault) {
      identify(position, request);
      check_range(position, request);
      if (!fault.is_truncated) throw;
      throw MessagesLost(
          "Partition {} of {} was truncated before offset {}, where the job stands, and has other messages there. {}",
          fault.partition, location(), position.cursors[fault.partition].next, advice_after_truncation());
    }
  }

  // `final_ends` is empty until the request's end has passed.
  void measure(Harvest& harvest, const Position& position, const Offsets& ends, const Offsets& final_ends) const {
    // Partitions that came during the read are for the next one.
    harvest.has_more = facts_->partitions > position.cursors.size();
    harvest.ended = !harvest.has_more && !final_ends.empty();
    Timestamp oldest = Timestamp::max();
    for (size_t partition = 0; partition < position.cursors.size(); ++partition) {
      if (fetcher_ && fetcher_->has_ended(partition)) continue;
      const int64_t next = position.cursors[partition].next;
      if (harvest.ended && next < final_ends[partition]) harvest.ended = false;
      if (next >= ends[partition]) continue;
      harvest.has_more = true;
      *harvest.lag_records += ends[partition] - next;
      const Timestamp time = fetcher_->last_time(partition).value_or(Timestamp::min());
      // What was there from the start must not pass for new because its producer's clock is ahead of ours.
      const bool is_misdated =
          partition < backlog_ends_.size() && next < backlog_ends_[partition] && time > backlog_since_;
      oldest = std::min(oldest, is_misdated ? Timestamp::min() : time);
    }
    // A partition that has given nothing yet may hold messages of any age.
    if (oldest != Timestamp::min() && oldest != Timestamp::max()) harvest.oldest_pending = oldest;
  }

  // Renews the facts, and refuses if they are not those of the position's topic.
  void identify(Position& position, const ReadRequest& request) {
    facts_ = cluster_->describe(setup_.topic, request.stop);
    const auto compare = [&](std::string& known, const std::string& found, std::string_view what) {
      if (!known.empty() && !found.empty() && known != found)
        refuse_as_new(std::format("its {} was {} and is now {}", what, known, found));
      if (!found.empty()) known = found;
    };
    compare(position.identity.cluster_id, facts_->identity.cluster_id, "cluster's id");
    compare(position.identity.topic_id, facts_->identity.topic_id, "id");
    if (facts_->partitions >= position.cursors.size()) return;
    const std::string fewer =
        std::format("it had {} partitions and has {}", position.cursors.size(), facts_->partitions);
    if (facts_->identity.topic_id.empty()) refuse_as_new(fewer);
    fail(ErrorKind::transient, "A broker is not up to date about {}: {}.", location(), fewer);
  }

  [[noreturn]] void refuse_as_new(const std::string& evidence) const {
    throw MessagesLost(
        "The topic {} was deleted and created again: {}. What the old one held beyond the job's position is lost. To "
        "load the new one from its start, run: ALTER JOB {} SEEK PAST GAP",
        location(), evidence, setup_.job_name);
  }

  std::string advice_after_truncation() const {
    return std::format(
        "Kafka has lost messages that were loaded. To load all that the topic holds, again, run: ALTER JOB {0} SEEK TO "
        "BEGINNING. To go on from a time, run: ALTER JOB {0} SEEK TO TIMESTAMP '...'",
        setup_.job_name);
  }

  void check_range(const Position& position, const ReadRequest& request) {
    const Offsets starts = offsets(RD_KAFKA_OFFSET_SPEC_EARLIEST, request);
    const Offsets ends = log_ends(request);
    std::vector<std::string> gaps;
    for (size_t partition = 0; partition < position.cursors.size(); ++partition) {
      const int64_t next = position.cursors[partition].next;
      if (next > ends[partition]) {
        throw MessagesLost("Partition {} of {} was truncated: offsets {} to {} are gone. {}", partition, location(),
                           ends[partition], next - 1, advice_after_truncation());
      }
      if (next < starts[partition])
        gaps.push_back(std::format("offsets {} to {} of partition {}", next, starts[partition] - 1, partition));
    }
    if (gaps.empty()) return;
    throw MessagesLost(
        "Messages of {} were deleted before they were loaded: {}. To accept the loss, run: ALTER JOB {} SEEK PAST GAP",
        location(), join(gaps, ", "), setup_.job_name);
  }

  TopicSetup setup_;
  std::optional<Properties> properties_;
  std::shared_ptr<Cluster> cluster_;
  std::optional<GroupMirror> mirror_;
  std::vector<Cursor> acknowledged_;
  std::optional<TopicFacts> facts_;
  std::optional<Fetcher> fetcher_;
  Clock::time_point last_busy_;
  // When the first read since the last complete one began, and where the partitions ended then.
  std::optional<Timestamp> backlog_since_ = now();
  Offsets backlog_ends_;
};

}  // namespace

std::unique_ptr<Stream> open_topic(TopicSetup setup) { return std::make_unique<TopicStream>(std::move(setup)); }

}  // namespace freshet::connectors::kafka
