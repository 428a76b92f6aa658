// Holds a task's rejects on disk until the ledger takes them, so that any number fit.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "base/unnamed_file.h"
#include "ledger/records.h"

namespace freshet::jobs {

class RejectSpool {
 public:
  // The file is made at the first reject and has no name, so a crash leaves nothing behind.
  explicit RejectSpool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Thread-safe.
  void add(const ledger::Reject& reject);

  // After the last `add`: each reject in turn, and then nothing.
  std::optional<ledger::Reject> next();

 private:
  void check(bool succeeded) const;

  std::filesystem::path folder_;
  std::mutex mutex_;
  UnnamedFile file_{nullptr, std::fclose};
  int64_t unread_ = 0;
  bool is_reading_ = false;
};

}  // namespace freshet::jobs
