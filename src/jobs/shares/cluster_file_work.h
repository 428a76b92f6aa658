// Compaction and the matching of keys, on a Spark cluster.
#pragma once

#include "connectors/lake/file_work.h"
#include "jobs/cluster/crew.h"

namespace freshet::jobs {

class ClusterFileWork final : public connectors::FileWork {
 public:
  // As for Crew. The run may be empty.
  ClusterFileWork(Home& home, std::string owner, const RunId& run) : crew_(home, std::move(owner)) {
    crew_.record_in(run);
  }

  std::vector<connectors::Copy> copy(connectors::FileFamily& family,
                                     std::span<const connectors::CopyOrder> orders) override;
  std::optional<int64_t> match_keys(const connectors::KeyMatching& matching) override;

 private:
  Crew crew_;
};

std::string copy_files(const Post& post);

// On an executor: gives files that came over the wire their equality deletes back.
void find_equality_deletes(const iceberg::Table& table, std::span<iceberg::PlannedFile> files);

}  // namespace freshet::jobs
