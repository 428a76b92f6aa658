// A stream's messages, which executors fetch into the shared folder, a few shards each, and then load from there.
//
// A stream may give more each time that it is asked. Fetching first fixes a run's range before it is planned, and gives
// its rows the numbers that they would have on one machine.
#pragma once

#include "jobs/shares/share.h"
#include "jobs/stream_source.h"

namespace freshet::jobs {

class MessageShares final : public SharedSource {
 public:
  explicit MessageShares(const Job& job) : crew_(job.home, job.record), stream_(job) {}

  // One of these comes first. The harvest has no slices. `most_bytes` is for all tasks together, and may be 0.
  connectors::Harvest fetch(connectors::Stream& stream, connectors::StreamPosition from, int64_t most_bytes);
  // Throws SourceGone.
  void fetch_again(std::span<const SliceExtent> extent, const ledger::RunRecord& run);

  const std::vector<SliceExtent>& extent() const { return extent_; }
  Task task(const Job& job, const connectors::TargetState& state) const { return stream_task(job, state, sizes_); }

  Crew& crew() override { return crew_; }
  Division divide(const Task& task) override;
  // To say where a record lies.
  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> on_read) override;

 private:
  std::vector<connectors::Harvest> run_fetch(std::vector<std::string> orders, std::string terms);

  Crew crew_;
  JobStream stream_;
  std::vector<SliceExtent> extent_;
  std::vector<PieceSize> sizes_;
  std::vector<Blob> pieces_;
};

std::string fetch_messages(const Post& post);
std::string read_messages(const ShareReading& reading);

}  // namespace freshet::jobs
