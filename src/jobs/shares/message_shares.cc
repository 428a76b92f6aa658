#include "jobs/shares/message_shares.h"

#include "jobs/cluster/wire.h"
#include "jobs/repair/redo.h"
#include "jobs/repair/slice_finder.h"

namespace freshet::jobs {
namespace {

using connectors::Harvest;
using connectors::StreamPosition;

// A task holds all that it fetches.
constexpr int64_t kMostFetchedBytes = 128 << 20;
constexpr int64_t kFetchesInMemory = 3;

struct FetchTerms {
  StreamPosition from;
  int64_t most_bytes = 0;
  ledger::RunRecord run;  // Whose messages are to be read again.
};

struct FetchOrder {
  std::set<std::string> shards;
  std::vector<SliceExtent> again;
};

struct Fetched {
  std::vector<SliceExtent> extent;
  std::vector<PieceSize> sizes;
  std::vector<Blob> pieces;
  // As in Harvest.
  StreamPosition end;
  bool has_more = false;
  std::optional<int64_t> lag_records;
  std::optional<Timestamp> oldest_pending;
  std::vector<std::string> warnings;
  std::string gone;  // Why they cannot be read again.
};

struct StoredMessage {
  std::optional<std::string> payload;
  Timestamp time;
  int64_t offset = 0;
  std::string sequence_number;
  std::optional<std::string> key;
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;
};

struct StoredPiece {
  PieceSize size;
  int64_t partition = 0;
  std::vector<StoredMessage> messages;
};

StoredPiece to_stored(const Piece& piece) {
  const auto own = [](std::optional<std::string_view> text) { return std::optional<std::string>(text); };
  StoredPiece stored{piece.size, piece.slice->partition};
  for (const connectors::Message& message : piece.messages) {
    stored.messages.push_back(
        {own(message.payload), message.time, message.offset, std::string(message.sequence_number), own(message.key)});
    for (const auto& [name, value] : message.headers) stored.messages.back().headers.emplace_back(name, own(value));
  }
  return stored;
}

OpenedFile open_stored(const connectors::MessageFormat& format, std::string_view bytes) {
  const auto stored = std::make_shared<const StoredPiece>(from_wire<StoredPiece>(bytes));
  const auto slice =
      std::make_shared<connectors::Slice>(connectors::Slice{stored->size.shard, stored->partition, {}, stored});
  for (const StoredMessage& message : stored->messages) {
    slice->messages.push_back({message.payload, message.time, message.offset, message.sequence_number, message.key});
    for (const auto& [name, value] : message.headers) slice->messages.back().headers.push_back({name, value});
  }
  return open_piece(format, {slice.get(), slice->messages, stored->size}, slice);
}

class StoredPieces final : public connectors::TaskSource {
 public:
  explicit StoredPieces(const ShareReading& reading)
      : stream_(reading.post.job()),
        reader_(reading.post.blob_reader()),
        pieces_(from_wire<std::map<std::string, Blob>>(reading.order)) {}

  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> /*on_read*/) override {
    return open_stored(stream_.format, reader_.read(pieces_.at(input.object.url)));
  }

 private:
  JobStream stream_;
  BlobReader reader_;
  std::map<std::string, Blob> pieces_;  // By their inputs' URLs.
};

// Takes over what the read of some shards has changed.
void add_part(Harvest& whole, const StreamPosition& from, const Harvest& part) {
  for (const auto& [key, value] : part.end) {
    if (const auto before = from.find(key); before == from.end() || before->second != value) whole.end[key] = value;
  }
  for (const std::string& key : from | std::views::keys) {
    if (!part.end.contains(key)) whole.end.erase(key);
  }
  // Where either is unknown, so is the whole.
  if (part.has_more)
    whole.oldest_pending = whole.has_more ? std::min(whole.oldest_pending, part.oldest_pending) : part.oldest_pending;
  whole.lag_records =
      whole.lag_records && part.lag_records ? std::optional(*whole.lag_records + *part.lag_records) : std::nullopt;
  whole.has_more |= part.has_more;
  whole.warnings.append_range(part.warnings);
}

}  // namespace

Harvest MessageShares::fetch(connectors::Stream& stream, StreamPosition from, int64_t most_bytes) {
  const bool is_past_end = now() >= stream_.end_at;
  const std::vector<std::string> shards = stream.open_shards(from, {.end_at = stream_.end_at});
  std::vector<FetchOrder> orders(std::min(shards.size(), crew_.slots()));
  for (const auto& [index, shard] : std::views::enumerate(shards)) orders[index % orders.size()].shards.insert(shard);

  FetchTerms terms{from, std::min(crew_.bytes_per_task(), kMostFetchedBytes)};
  if (most_bytes > 0)
    terms.most_bytes = std::clamp<int64_t>(most_bytes / std::max<int64_t>(std::ssize(orders), 1), 1, terms.most_bytes);
  if (const int64_t limit = crew_.briefing().memory_limit; limit > 0)
    terms.most_bytes = std::min(terms.most_bytes, limit / kFetchesInMemory);
  Harvest whole{.end = from, .lag_records = 0};
  for (const Harvest& part :
       run_fetch({std::from_range, orders | std::views::transform(to_wire<FetchOrder>)}, to_wire(terms)))
    add_part(whole, from, part);
  // Only a read of all shards can tell that the job has ended.
  whole.has_more |= is_past_end;
  return whole;
}

void MessageShares::fetch_again(std::span<const SliceExtent> extent, const ledger::RunRecord& run) {
  std::map<std::string, size_t> last_slices;
  for (const auto& [index, slice] : std::views::enumerate(extent)) last_slices[slice.shard] = index;
  std::vector<std::string> orders;
  FetchOrder order;
  for (size_t i = 0, reach = 0; i < extent.size(); ++i) {
    order.shards.insert(extent[i].shard);
    order.again.push_back(extent[i]);
    reach = std::max(reach, last_slices[extent[i].shard]);
    if (reach == i) orders.push_back(to_wire(std::exchange(order, {})));
  }
  run_fetch(std::move(orders), to_wire(FetchTerms{.run = {.counts = run.counts, .stream_start = run.stream_start}}));
}

std::vector<Harvest> MessageShares::run_fetch(std::vector<std::string> orders, std::string terms) {
  std::vector<Harvest> parts;
  crew_.run(Work::fetch_messages, "fetch", std::move(terms), std::move(orders),
            [&](size_t /*task*/, const std::string& report) {
              auto part = from_wire<Fetched>(report);
              if (!part.gone.empty()) throw SourceGone(part.gone);
              extent_.append_range(part.extent);
              sizes_.append_range(part.sizes);
              pieces_.append_range(part.pieces);
              parts.push_back({.end = std::move(part.end),
                               .has_more = part.has_more,
                               .lag_records = part.lag_records,
                               .oldest_pending = part.oldest_pending,
                               .warnings = std::move(part.warnings)});
            });
  return parts;
}

Division MessageShares::divide(const Task& task) {
  std::vector<int64_t> bytes;
  bytes.reserve(task.inputs.size());
  for (const TaskInput& input : task.inputs) bytes.push_back(pieces_.at(std::stoul(input.object.url)).bytes);
  Division division{ShareReader::messages};
  for (const Bundle& inputs : crew_.bundle_bytes(bytes)) {
    std::map<std::string, Blob> pieces;
    for (const TaskInput& input : std::span(task.inputs).subspan(inputs.first, inputs.count))
      pieces[input.object.url] = pieces_[std::stoul(input.object.url)];
    division.shares.push_back({inputs, to_wire(pieces)});
  }
  return division;
}

OpenedFile MessageShares::open(const connectors::Input& input, std::function<void(int64_t)> /*on_read*/) {
  return open_stored(stream_.format, crew_.blob_reader().read(pieces_.at(std::stoul(input.object.url))));
}

std::string fetch_messages(const Post& post) {
  const auto terms = from_wire<FetchTerms>(post.terms);
  const auto order = from_wire<FetchOrder>(post.order);
  Harvest harvest;
  if (order.again.empty()) {
    JobStream stream(post.job());
    stream.shards = order.shards;
    harvest = stream.read(terms.from, terms.most_bytes);
  } else {
    try {
      harvest.slices = SliceFinder(post.job(), order.shards).find(order.again, terms.run);
    } catch (const SourceGone& gone) {
      return to_wire(Fetched{.gone = gone.what()});
    }
  }

  Fetched fetched{
      extent_of(harvest.slices), {}, {}, harvest.end, harvest.has_more, harvest.lag_records, harvest.oldest_pending,
      harvest.warnings};
  BlobWriter writer = post.blob_writer("messages");
  for (const Piece& piece : cut_into_pieces(harvest.slices)) {
    fetched.sizes.push_back(piece.size);
    fetched.pieces.push_back(writer.add(to_wire(to_stored(piece))));
  }
  writer.close();
  return to_wire(fetched);
}

std::string read_messages(const ShareReading& reading) {
  StoredPieces source(reading);
  reading.execute(source);
  return "";
}

}  // namespace freshet::jobs
