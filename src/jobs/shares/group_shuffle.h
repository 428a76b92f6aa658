// An aggregate that is too large for one task, in three stages:
//
//   1. Tasks read the input's files, and deal the rows into buckets by their group's keys.
//   2. A task for each bucket runs the job's query on it. Its groups come sorted by window and last source row.
//   3. The shares each merge a range of that order, so that the groups are numbered as on one machine.
#pragma once

#include "jobs/shares/query_shares.h"

namespace freshet::jobs {

struct GroupSplit {
  std::string bucket_query;  // As `group_hash_query` gives it.
  size_t readers = 1;
  size_t buckets = 1;
};

// Runs the first two, adds what they found, and gives the third.
Division aggregate_by_key(Crew& crew, Transformation& transformation, const QueryTerms& terms, const GroupSplit& split,
                          std::vector<QueryFindings>& findings);

std::string shuffle_rows(const Post& post);
std::string aggregate_rows(const Post& post);
std::string read_groups(const ShareReading& reading);

}  // namespace freshet::jobs
