// What a task has at hand on an executor, and the messages that take it there and back.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "jobs/cluster/shared_files.h"
#include "jobs/job.h"

namespace freshet::jobs {

// Each has its function in executor.cc.
enum class Work : uint8_t {
  probe,
  execute_share,
  reseal_files,
  copy_files,
  fetch_messages,
  digest_rows,
  shuffle_rows,
  aggregate_rows,
  shuffle_keys,
  match_keys,
  print_table,
  judge_prints,
};

// The same for all tasks of a stage.
struct StageTerms {
  Work work{};
  std::string stage;
  SharedFolder folder;
  std::string terms;
};

struct TaskOrder {
  size_t number = 0;
  std::string order;
};

struct TaskReport {
  std::optional<ErrorKind> failure;  // One that another attempt would meet too.
  std::string text;                  // The result, or the failure's message.
  std::string log;
};

struct Post {
  Home& home;  // It has the briefing's definitions, and no table until one is borrowed.
  const ledger::JobRecord& job_record;
  SharedFolder folder;
  std::string attempt;  // Starts with the stage's id, and is that of no other attempt.
  std::string_view terms;
  std::string_view order;

  Job job() const { return {home, job_record}; }
  // One for each purpose.
  BlobWriter blob_writer(std::string_view purpose) const {
    return {home.connections, folder, std::format("{}.{}", attempt, purpose), home.scratch()};
  }
  BlobReader blob_reader() const { return {home.connections, folder}; }
};

}  // namespace freshet::jobs
