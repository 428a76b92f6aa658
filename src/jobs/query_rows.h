// Presents the result of a query as the one input of a task, so that it is converted, rejected and written as records
// from a file are.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "jobs/system_values.h"

namespace freshet::jobs {

// Some rows of a result, each with its stamp.
struct StampedBatch {
  Batch rows;  // Null at the end.
  std::vector<Stamp> stamps;
};

// The column of the result that goes to a column of the target.
struct MappedColumn {
  int index = 0;
  std::string name;
};

// The batch as records, of which the first has this number. The columns must outlive it.
std::unique_ptr<StampedChunk> result_chunk(StampedBatch batch, std::span<const MappedColumn> columns,
                                           int64_t first_row);

class QueryRows final : public connectors::TaskSource {
 public:
  using Next = std::function<StampedBatch()>;

  // What the query threw. It is no Error, so that the task does not take it for damage to a file.
  struct Failure {
    std::exception_ptr cause;
  };

  // `start` runs the query from its beginning, and may be called several times. With `trusts_types`, a column that
  // holds only nulls still comes to exist in the target.
  QueryRows(std::function<Next()> start, std::vector<MappedColumn> columns, bool trusts_types)
      : start_(std::move(start)), columns_(std::move(columns)), trusts_types_(trusts_types) {}

  // `expected_rows` only decides how many threads take part.
  static Task task(const connectors::TargetState& target, int64_t expected_rows);

  // Calls `work`, and throws the cause of any Failure.
  template <class Work>
  static auto unwrapping(const Work& work) {
    try {
      return work();
    } catch (const Failure& failure) {
      std::rethrow_exception(failure.cause);
    }
  }

  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> on_read) override;

  // One more than the greatest `Stamp::order` that the last pass gave.
  int64_t sequence_count() const { return sequence_count_; }

 private:
  class Reader;

  std::function<Next()> start_;
  std::vector<MappedColumn> columns_;
  bool trusts_types_;
  int64_t sequence_count_ = 0;
};

}  // namespace freshet::jobs
