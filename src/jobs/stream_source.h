// A job's stream, opened, and its harvests as the inputs of a task.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connectors/streams/message_chunk.h"
#include "connectors/streams/schema_registry.h"
#include "connectors/streams/stream.h"
#include "jobs/job.h"

namespace freshet::jobs {

// As the ledger and the mark store it. Empty text gives an empty position.
std::string position_text(const connectors::StreamPosition& position);
connectors::StreamPosition parse_position(const std::string& text);

// How many messages each slice has, and which is its last: all it takes to find them again from the position before.
struct SliceExtent {
  std::string shard;
  size_t messages = 0;
  std::string last;
};
std::vector<SliceExtent> extent_of(std::span<const connectors::Slice> slices);
std::string extent_text(std::span<const SliceExtent> slices);
std::vector<SliceExtent> parse_extent(const std::string& text);
// Tells a message from all others of its shard.
std::string message_id(const connectors::Message& message);

// Opening contacts nothing.
struct JobStream {
  explicit JobStream(const Job& job);

  // Where the job goes on from, or else where it begins, which takes asking the stream.
  connectors::StreamPosition standing(const Job& job, const connectors::TargetState& state) const;
  // The same, after any SEEK that is pending.
  connectors::StreamPosition start(const Job& job, const connectors::TargetState& state) const;

  // Also fetches the schemas that the messages name, so that no run is planned while a registry is away.
  connectors::Harvest read(const connectors::StreamPosition& from, int64_t most_bytes, std::stop_token stop = {}) const;

  std::unique_ptr<connectors::Stream> stream;
  std::unique_ptr<connectors::SchemaRegistry> registry;
  connectors::MessageFormat format;
  Timestamp start_from;
  Timestamp end_at;
  std::set<std::string> shards;  // As in ReadRequest.
};

// Messages of one slice that a lane takes at once.
struct PieceSize {
  std::string shard;
  int64_t bytes = 0;
  int64_t most_records = 0;
};

struct Piece {
  const connectors::Slice* slice = nullptr;
  std::span<const connectors::Message> messages;
  PieceSize size;
};

std::vector<Piece> cut_into_pieces(std::span<const connectors::Slice> slices);
// With an input for each piece, whose URL is its number.
Task stream_task(const Job& job, const connectors::TargetState& state, std::span<const PieceSize> pieces);
// The format must outlive the reader, and so must the slice unless `owner` keeps it.
OpenedFile open_piece(const connectors::MessageFormat& format, Piece piece,
                      std::shared_ptr<const void> owner = nullptr);

// Cuts slices into pieces that lanes can frame and parse side by side. Both arguments must outlive it.
class HarvestSource final : public connectors::TaskSource {
 public:
  HarvestSource(const JobStream& stream, std::span<const connectors::Slice> slices)
      : stream_(stream), pieces_(cut_into_pieces(slices)) {}

  // An input for each piece, numbered in the order of the slices.
  Task task(const Job& job, const connectors::TargetState& state) const;

  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> on_read) override;

 private:
  const JobStream& stream_;
  std::vector<Piece> pieces_;
};

}  // namespace freshet::jobs
