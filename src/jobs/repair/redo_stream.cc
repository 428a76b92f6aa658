// Reads a run's messages again.
#include "jobs/repair/redo.h"
#include "jobs/repair/slice_finder.h"
#include "jobs/shares/message_shares.h"

namespace freshet::jobs {
namespace {

class StreamRedoer final : public Redoer {
 public:
  Redone redo(const RedoRequest& request) override {
    const ledger::RunRecord& origin = request.family.origin();
    const std::vector<SliceExtent> extent = parse_extent(origin.extent);
    if (extent.empty() && origin.counts.rows_read > 0)
      throw SourceGone("The ledger does not say which messages the run read.");
    if (extent.empty()) return {};
    connectors::TargetState then = request.target;
    then.next_sequence = origin.first_sequence;

    // Another cluster's run may have gone on from shards to their children, which cannot be read apart.
    if (request.job.home.spark && origin.cluster == request.job.home.cluster) {
      MessageShares source(request.job);
      source.fetch_again(extent, origin);
      return execute(request, source.task(request.job, then), source);
    }
    if (std::exchange(job_, &request.job) != &request.job) finder_.emplace(request.job);
    const std::vector<connectors::Slice> slices = finder_.value().find(extent, origin);
    HarvestSource source(finder_.value().stream(), slices);
    return execute(request, source.task(request.job, then), source);
  }

 private:
  static Redone execute(const RedoRequest& request, Task task, connectors::Source& source) {
    task.selection = request.selection;
    Redone redone;
    redone.add(request.execute(task, source), request.rejects);
    if (!redone.failed.empty()) refuse("{}", redone.failed[0].problem);
    for (const TaskInput& input : task.inputs) redone.counts.bytes_read += input.object.size;
    return redone;
  }

  const Job* job_ = nullptr;
  std::optional<SliceFinder> finder_;
};

}  // namespace

std::unique_ptr<Redoer> stream_redoer() { return std::make_unique<StreamRedoer>(); }

}  // namespace freshet::jobs
