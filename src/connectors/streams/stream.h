// A source that is an ordered log of messages, in shards. It knows nothing of formats, runs or the ledger.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/time.h"

namespace freshet::connectors {

// All that a stream needs to go on, in its own words: where each shard stands, and what tells the stream from a later
// one of its name. It is stored with every run, so it stays small.
using StreamPosition = std::map<std::string, std::string>;

class MessagesLost : public Error {
 public:
  template <class... Args>
  explicit MessagesLost(std::format_string<Args...> message, Args&&... args)
      : Error(ErrorKind::user, std::format(message, std::forward<Args>(args)...)) {}
};

struct Message {
  struct Header {
    std::string_view name;
    std::optional<std::string_view> value;
  };

  std::optional<std::string_view> payload;  // Nothing for a tombstone.
  Timestamp time;                           // The stream's own for it.
  int64_t offset = 0;                       // Kafka's offset, or the place within a KPL aggregate.
  std::string_view sequence_number;         // Of Kinesis.
  std::optional<std::string_view> key;
  std::vector<Header> headers;
};

// Consecutive messages of one shard.
struct Slice {
  std::string shard;  // `shardId-000000000003`, or a partition's number.
  int64_t partition = 0;
  std::vector<Message> messages;
  std::shared_ptr<const void> owner;  // Of all that the messages point into.
};

struct Harvest {
  std::vector<Slice> slices;  // A shard's parents come before it.
  // After the slices. It can move without any message, as past a transaction's marker or the end of a shard.
  StreamPosition end;
  bool has_more = false;               // Messages were left that the stream held when the read began.
  bool ended = false;                  // Every shard has reached `ReadRequest::end_at`.
  std::optional<int64_t> lag_records;  // Beyond `end`, if the stream can tell.
  // About the time of the first message that is left, if `has_more`.
  std::optional<Timestamp> oldest_pending;
  std::vector<std::string> warnings;
};

struct ReadRequest {
  int64_t most_bytes = 0;  // About how much memory the harvest may hold. One message is always allowed.
  // A shard stops before its first message of this time or later.
  Timestamp end_at = Timestamp::max();
  std::stop_token stop;  // Makes the read return what it has.
  // If not empty, only these are read, and the harvest says nothing of others. All reads of a stream name the same.
  std::set<std::string> shards;

  bool takes(const std::string& shard) const { return shards.empty() || shards.contains(shard); }
};

// One thread at a time may use a stream. Opening one contacts nothing. All calls throw `transient`, within seconds, if
// the service is out of reach, and `user` if a person is needed.
class Stream {
 public:
  virtual ~Stream() = default;

  // `kafka://broker:9092/orders`
  virtual std::string location() const = 0;

  // Before the first message of this time or later; `Timestamp::min()` is before the oldest that is kept.
  virtual StreamPosition locate(Timestamp time) = 0;

  // The same position, except that shards whose next messages are lost stand before the oldest that they keep.
  virtual StreamPosition skip_gap(const StreamPosition& from) = 0;

  // What the stream holds now after `from`, without waiting for more. Shards that `from` lacks are read from their
  // start. It may go on fetching afterwards, within `most_bytes`, since `from` is nearly always the last harvest's end.
  //
  // Throws `MessagesLost` if some after `from` are, or the stream was made anew. It gives the exact gap, and the
  // statement that accepts it: ALTER JOB <job> SEEK PAST GAP.
  virtual Harvest read(const StreamPosition& from, const ReadRequest& request) = 0;

  // For reading shards apart: moves the position past no message, but so that it names all that can be read now, and
  // gives those which may have any. What such reads change in it can be combined entry by entry.
  virtual std::vector<std::string> open_shards(StreamPosition& position, const ReadRequest& request) = 0;

  // Called once all before `position` is committed and settled. A failure here loses nothing.
  virtual void acknowledge(const StreamPosition& /*position*/) {}
};

}  // namespace freshet::connectors
