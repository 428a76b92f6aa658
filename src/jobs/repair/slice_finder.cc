#include "jobs/repair/slice_finder.h"

#include "jobs/repair/redo.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kLeastReadBytes = 4 << 20;
constexpr int64_t kMostReadBytes = 64 << 20;
constexpr int64_t kMostKeptBytes = 128 << 20;

}  // namespace

SliceFinder::SliceFinder(const Job& job, std::set<std::string> shards) : stream_(job) {
  stream_.end_at = Timestamp::max();
  stream_.shards = std::move(shards);
}

std::vector<connectors::Slice> SliceFinder::find(std::span<const SliceExtent> extent, const ledger::RunRecord& run) {
  if (std::exchange(standing_at_, "") != run.stream_start || run.stream_start.empty() ||
      unused_bytes() >= kMostKeptBytes) {
    unused_.clear();
    read_to_ = parse_position(run.stream_start);
  }
  std::vector<connectors::Slice> slices;
  slices.reserve(extent.size());
  const int64_t most_bytes = std::clamp(2 * run.counts.bytes_read, kLeastReadBytes, kMostReadBytes);
  for (const SliceExtent& wanted : extent) slices.push_back(take(wanted, most_bytes));
  standing_at_ = run.stream_end;
  return slices;
}

int64_t SliceFinder::unused_bytes() const {
  int64_t bytes = 0;
  for (const Unused& rest : unused_ | std::views::values | std::views::join) bytes += rest.bytes;
  return bytes;
}

// False if the stream has no more.
bool SliceFinder::read_more(int64_t most_bytes) {
  connectors::Harvest harvest;
  try {
    harvest = stream_.read(read_to_, most_bytes);
  } catch (const connectors::MessagesLost&) {
    throw SourceGone("The stream no longer has the messages that the run read.");
  }
  const bool has_moved = !harvest.slices.empty() || (harvest.has_more && harvest.end != read_to_);
  read_to_ = std::move(harvest.end);
  for (connectors::Slice& slice : harvest.slices) {
    Unused& added = unused_[slice.shard].emplace_back();
    for (const connectors::Message& message : slice.messages) added.bytes += std::ssize(message.payload.value_or(""));
    added.slice = std::move(slice);
  }
  return has_moved;
}

connectors::Slice SliceFinder::take(const SliceExtent& wanted, int64_t most_bytes) {
  const auto owners = std::make_shared<std::vector<std::shared_ptr<const void>>>();
  connectors::Slice slice{.shard = wanted.shard, .owner = owners};
  std::deque<Unused>& queue = unused_[wanted.shard];
  while (slice.messages.size() < wanted.messages && (!queue.empty() || read_more(most_bytes))) {
    if (queue.empty()) continue;
    auto& [given, next, bytes] = queue.front();
    const size_t count = std::min(wanted.messages - slice.messages.size(), given.messages.size() - next);
    slice.partition = given.partition;
    slice.messages.append_range(std::span(given.messages).subspan(next, count));
    owners->push_back(given.owner);
    next += count;
    if (next == given.messages.size()) queue.pop_front();
  }
  if (slice.messages.size() < wanted.messages || message_id(slice.messages.back()) != wanted.last)
    throw SourceGone(std::format("Shard {} no longer has all the messages that the run read.", wanted.shard));
  return slice;
}

}  // namespace freshet::jobs
