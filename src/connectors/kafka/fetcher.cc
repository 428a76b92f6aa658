#include "connectors/kafka/fetcher.h"

#include <algorithm>
#include <array>
#include <memory_resource>

namespace freshet::connectors::kafka {
namespace {

constexpr size_t kBatchMessages = 1024;
constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kQueuedMessageOverhead = 400;  // About what librdkafka allocates for each.

// Of the memory, librdkafka gets a quarter: for the payloads in its queue, their overhead, and the fetch under way.
int64_t harvest_share(int64_t most_bytes) { return most_bytes / 4 * 3; }

Properties with_fetch_settings(Properties properties, int64_t most_bytes) {
  const int64_t queued = std::clamp<int64_t>(most_bytes / 10, 1024, 64 * kMebibyte);
  const int64_t fetched = std::clamp<int64_t>(most_bytes / 64, kMebibyte, 8 * kMebibyte);
  properties.erase("message.max.bytes");
  Properties settings = {
      {"isolation.level", "read_committed"},
      {"auto.offset.reset", "error"},
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},
      {"queued.max.messages.kbytes", std::to_string(queued / 1024)},
      {"queued.min.messages", std::to_string(queued / kQueuedMessageOverhead)},
      {"fetch.max.bytes", std::to_string(fetched)},
      {"fetch.queue.backoff.ms", "5"},
      {"fetch.error.backoff.ms", "100"},
      // A fetch for idle partitions holds up the others of its broker for this long.
      {"fetch.wait.max.ms", "100"},
  };
  settings.merge(properties);
  return settings;
}

}  // namespace

// The slices of one harvest. Bytes are copied, since holding librdkafka's messages would cost more memory than a small
// message has, and would pin whole fetch buffers.
class Fetcher::Basket {
 public:
  explicit Basket(size_t partitions) : messages_(partitions) {}

  int64_t bytes() const { return bytes_; }
  int64_t largest() const { return largest_; }  // 0 while it is empty.

  void add(const rd_kafka_message_t& source, Timestamp time) {
    const int64_t before = bytes_;
    Message& message = messages_[source.partition].emplace_back();
    message.payload = keep(source.payload, source.len);
    message.key = keep(source.key, source.key_len);
    message.time = time;
    message.offset = source.offset;
    if (rd_kafka_headers_t* headers = nullptr; rd_kafka_message_headers(&source, &headers) == 0) {
      message.headers.reserve(rd_kafka_header_cnt(headers));
      const char* name = nullptr;
      const void* value = nullptr;
      size_t size = 0;
      for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i)
        message.headers.push_back({*keep(name, std::string_view(name).size()), keep(value, size)});
    }
    bytes_ += sizeof(Message) + message.headers.size() * sizeof(Message::Header);
    largest_ = std::max(largest_, bytes_ - before);
  }

  std::vector<Slice> slices() && {
    std::vector<Slice> slices;
    for (size_t partition = 0; partition < messages_.size(); ++partition) {
      if (messages_[partition].empty()) continue;
      slices.push_back({.shard = std::to_string(partition),
                        .partition = static_cast<int64_t>(partition),
                        .messages = std::move(messages_[partition]),
                        .owner = arena_});
    }
    return slices;
  }

 private:
  std::optional<std::string_view> keep(const void* data, size_t size) {
    if (!data) return std::nullopt;
    if (size == 0) return "";
    char* copy = static_cast<char*>(arena_->allocate(size, 1));
    std::copy_n(static_cast<const char*>(data), size, copy);
    bytes_ += size;
    return std::string_view(copy, size);
  }

  std::vector<std::vector<Message>> messages_;
  std::shared_ptr<std::pmr::monotonic_buffer_resource> arena_ = std::make_shared<std::pmr::monotonic_buffer_resource>();
  int64_t bytes_ = 0;
  int64_t largest_ = 0;
};

Fetcher::Fetcher(const Properties& properties, std::string topic, const std::vector<Cursor>& from,
                 const ReadRequest& request)
    : topic_(std::move(topic)),
      most_bytes_(request.most_bytes),
      end_at_(request.end_at),
      cursors_(from),
      lanes_(from.size()),
      client_(with_fetch_settings(properties, request.most_bytes)),
      queue_(rd_kafka_queue_get_consumer(client_.get())) {
  for (auto&& [partition, lane] : std::views::enumerate(lanes_))
    lane.is_taken = request.takes(std::to_string(partition));
  if (const rd_kafka_resp_err_t error = rd_kafka_assign(client_.get(), partition_list().get()))
    fail(ErrorKind::transient, "The Kafka topic {} cannot be read: {}.", topic_, rd_kafka_err2str(error));
}

bool Fetcher::can_serve(const std::vector<Cursor>& from, const ReadRequest& request) const {
  return from == cursors_ && request.end_at == end_at_ && request.most_bytes >= most_bytes_ / 2 &&
         request.most_bytes / 8 <= most_bytes_;
}

PartitionList Fetcher::partition_list() const {
  PartitionList list(rd_kafka_topic_partition_list_new(cursors_.size()));
  for (size_t number = 0; number < cursors_.size(); ++number) {
    if (!lanes_[number].is_taken) continue;
    rd_kafka_topic_partition_t* partition = rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), number);
    partition->offset = cursors_[number].next;
    rd_kafka_topic_partition_set_leader_epoch(partition, cursors_[number].epoch);
  }
  return list;
}

int64_t Fetcher::distance_to(const Offsets& ends) const {
  int64_t distance = 0;
  for (size_t partition = 0; partition < cursors_.size(); ++partition) {
    if (!lanes_[partition].ended) distance += std::max<int64_t>(ends[partition] - cursors_[partition].next, 0);
  }
  return distance;
}

std::vector<Slice> Fetcher::take(const Offsets& ends, const ReadRequest& request) {
  Basket basket(cursors_.size());
  const int64_t room = std::max<int64_t>(harvest_share(request.most_bytes), 1);
  auto deadline = Clock::now() + kPatience;
  int64_t distance = distance_to(ends);
  while (distance > 0 && basket.bytes() < room && !request.stop.stop_requested()) {
    // A batch cannot be put back, so it is no larger than is likely to fit.
    const int64_t fitting = basket.largest() == 0 ? 1 : (room - basket.bytes()) / basket.largest();
    if (take_batch(basket, std::clamp<int64_t>(fitting, 1, kBatchMessages), 0) == 0) {
      pass_markers();
      client_.check_access();
      if (distance_to(ends) > 0) take_batch(basket, 1, 10);
    }
    if (const int64_t left = distance_to(ends); left < distance) {
      distance = left;
      deadline = Clock::now() + kPatience;
    } else if (Clock::now() > deadline) {
      if (basket.bytes() > 0) break;
      client_.fail_as_away();
    }
  }
  client_.check_access();
  return std::move(basket).slices();
}

size_t Fetcher::take_batch(Basket& basket, size_t most, int timeout_ms) {
  std::array<rd_kafka_message_t*, kBatchMessages> storage;
  const ssize_t count = rd_kafka_consume_batch_queue(queue_.get(), timeout_ms, storage.data(), most);
  const std::span batch(storage.data(), std::max<ssize_t>(count, 0));
  const auto release = [](const auto* messages) { std::ranges::for_each(*messages, rd_kafka_message_destroy); };
  const std::unique_ptr<decltype(batch), decltype(release)> guard(&batch, release);
  for (const rd_kafka_message_t* message : batch) {
    if (message->err) {
      take_event(*message);
    } else {
      take_message(basket, *message);
    }
  }
  return batch.size();
}

void Fetcher::take_message(Basket& basket, const rd_kafka_message_t& message) {
  Lane& lane = lanes_.at(message.partition);
  if (lane.ended || message.offset < cursors_[message.partition].next) return;
  // A producer may give no time, or one that no column can hold.
  constexpr int64_t kLatestMillis = 253'402'300'799'999;
  const int64_t millis = rd_kafka_message_timestamp(&message, nullptr);
  const Timestamp time = millis < 0 || millis > kLatestMillis ? now() : from_micros(millis * 1000);
  if (time >= end_at_) {
    lane.ended = true;
    const PartitionList list(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), message.partition);
    rd_kafka_pause_partitions(client_.get(), list.get());
    return;
  }
  basket.add(message, time);
  lane.last_time = time;
  cursors_[message.partition] = {message.offset + 1, rd_kafka_message_leader_epoch(&message)};
}

void Fetcher::take_event(const rd_kafka_message_t& event) {
  const bool is_of_partition = event.rkt && event.partition >= 0;
  // The rest concerns the group, which the fetcher names but does not use.
  if (!is_of_partition || lanes_.at(event.partition).ended) return;
  if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    // Compaction can leave offsets at the end that hold nothing.
    if (event.offset > cursors_[event.partition].next) cursors_[event.partition] = {.next = event.offset};
    return;
  }
  const std::string message = std::format("Partition {} of the Kafka topic {} cannot be read: {}.", event.partition,
                                          topic_, rd_kafka_message_errstr(&event));
  if (event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
    throw OutOfRange(event.partition, message.contains("log truncation detected"), message);
  if (event.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) refuse("{} Allow this user to Read it.", message);
  throw Error(ErrorKind::transient, message);
}

// The markers that end transactions have offsets, but only the library's own position shows that they went by.
void Fetcher::pass_markers() {
  const PartitionList list = partition_list();
  if (rd_kafka_position(client_.get(), list.get())) return;
  for (const rd_kafka_topic_partition_t& partition : std::span(list->elems, list->cnt)) {
    Cursor& cursor = cursors_[partition.partition];
    if (!partition.err && !lanes_[partition.partition].ended && partition.offset > cursor.next)
      cursor = {partition.offset, rd_kafka_topic_partition_get_leader_epoch(&partition)};
  }
}

}  // namespace freshet::connectors::kafka
