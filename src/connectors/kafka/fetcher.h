// Fetches the committed messages of all partitions of a topic, and goes on doing so between calls.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/position.h"

namespace freshet::connectors::kafka {

// A partition's log no longer has the place that was asked for.
struct OutOfRange : Error {
  OutOfRange(size_t partition_number, bool truncated, const std::string& message)
      : Error(ErrorKind::transient, message), partition(partition_number), is_truncated(truncated) {}
  size_t partition;
  bool is_truncated;  // Leader epochs show that records before the place were replaced.
};

// It is of no more use once it has thrown.
class Fetcher {
 public:
  Fetcher(const Properties& properties, std::string topic, const std::vector<Cursor>& from, const ReadRequest& request);

  // Whether it stands at `from`, and was made for about such a request.
  bool can_serve(const std::vector<Cursor>& from, const ReadRequest& request) const;

  // Takes messages until every partition is at `ends` or at the request's end, or memory is full.
  std::vector<Slice> take(const Offsets& ends, const ReadRequest& request);

  const std::vector<Cursor>& cursors() const { return cursors_; }
  // Whether the partition stands before a message of the request's end or later.
  bool has_ended(size_t partition) const { return lanes_[partition].ended; }
  // Of the partition's last message that was taken.
  std::optional<Timestamp> last_time(size_t partition) const { return lanes_[partition].last_time; }

 private:
  class Basket;
  struct Lane {
    bool is_taken = true;
    bool ended = false;
    std::optional<Timestamp> last_time;
  };

  PartitionList partition_list() const;
  int64_t distance_to(const Offsets& ends) const;
  size_t take_batch(Basket& basket, size_t most, int timeout_ms);
  void take_message(Basket& basket, const rd_kafka_message_t& message);
  void take_event(const rd_kafka_message_t& event);
  void pass_markers();

  std::string topic_;
  int64_t most_bytes_;
  Timestamp end_at_;
  std::vector<Cursor> cursors_;
  std::vector<Lane> lanes_;
  Client client_;
  Queue queue_;
};

}  // namespace freshet::connectors::kafka
