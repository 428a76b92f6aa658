// A database's rows as the inputs of a task.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jobs/task.h"

namespace freshet::jobs::replication {

struct RowInput {
  // Gives null after the last chunk. Its arguments are those that RowChunk takes.
  using Next = std::function<std::unique_ptr<Chunk>(int64_t first_row, std::atomic<int64_t>& substituted)>;

  std::string name;
  int64_t bytes = 0;  // A guess, which decides how many threads take part.
  // Reads from the beginning, and may be called again after the last reading has been dropped.
  std::function<Next()> start;
};

// What an input throws comes out of a task as a QueryRows::Failure.
class RowSource final : public connectors::TaskSource {
 public:
  explicit RowSource(std::vector<RowInput> inputs) : inputs_(std::move(inputs)), substituted_(inputs_.size()) {}

  std::vector<TaskInput> task_inputs(int64_t first_sequence) const;
  // In the last reading of each input.
  int64_t values_substituted() const;

  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> on_read) override;

 private:
  std::vector<RowInput> inputs_;
  std::vector<std::atomic<int64_t>> substituted_;
};

}  // namespace freshet::jobs::replication
