// Reads the messages of earlier runs again. A stream gives more than was asked for, which is kept for the run that
// follows.
#pragma once

#include <deque>

#include "jobs/stream_source.h"

namespace freshet::jobs {

class SliceFinder {
 public:
  // If `shards` is not empty, only those are read.
  explicit SliceFinder(const Job& job, std::set<std::string> shards = {});

  const JobStream& stream() const { return stream_; }
  // Those of a run, between the positions that it has stored. Throws SourceGone.
  std::vector<connectors::Slice> find(std::span<const SliceExtent> extent, const ledger::RunRecord& run);

 private:
  // What is left of a slice that the stream gave.
  struct Unused {
    connectors::Slice slice;
    size_t next = 0;
    int64_t bytes = 0;
  };

  int64_t unused_bytes() const;
  bool read_more(int64_t most_bytes);
  connectors::Slice take(const SliceExtent& wanted, int64_t most_bytes);

  JobStream stream_;
  std::string standing_at_;  // The stored position just before the unused messages. Empty if that is not known.
  connectors::StreamPosition read_to_;
  std::map<std::string, std::deque<Unused>> unused_;  // By shard.
};

}  // namespace freshet::jobs
