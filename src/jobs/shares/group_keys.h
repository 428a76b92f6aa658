// Finds how an aggregate's input can be divided so that all rows of a group stay together.
#pragma once

#include "jobs/transform/transformation.h"

namespace freshet::jobs {

// A query that gives, for each row of its one table, a bucket from 0 up to `buckets`. It hashes those of the group's
// keys that follow from the row alone. Nothing if there is no such key.
std::optional<std::string> group_hash_query(Transformation& transformation, size_t buckets);

// Runs that query on batches.
class Bucketer {
 public:
  Bucketer(const Job& job, const std::string& query, Fields fields);
  ~Bucketer();

  // A row on which the query fails gets bucket 0. The aggregate will reject it there, unless it filters it out.
  std::vector<int64_t> buckets_of(const Batch& rows);

 private:
  class Rows;

  std::shared_ptr<Rows> rows_;
  std::unique_ptr<engine::BatchQuery> query_;

  friend std::optional<std::string> group_hash_query(Transformation& transformation, size_t buckets);
};

}  // namespace freshet::jobs
