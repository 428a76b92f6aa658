// The fingerprints of both sides of a comparison. Any number fit, as they go to disk in buckets.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/portion.h"
#include "base/unnamed_file.h"
#include "jobs/home.h"

namespace freshet::jobs {

// What is kept of one row.
struct Print {
  uint64_t identity = 0;  // The hash of its key; or, without one, of its content and its run.
  uint64_t content = 0;
  int64_t sequence = 0;
  double number = 0;  // Of its doubles in a loose comparison. Under DEDUPLICATE_WITH, its time.
  uint32_t reading = 0;
  bool has_key = false;
  bool deletes = false;
  bool is_expired = false;
};

class PrintSpool {
 public:
  // The file is made when memory runs short and has no name, so a crash leaves nothing behind.
  explicit PrintSpool(const HomeSettings& settings);

  // Thread-safe.
  void add(std::span<const Print> prints);
  static constexpr size_t kBuckets = 1024;
  // After the last `add`, either of these. The first gives each bucket in turn, and no identity is in two.
  void for_each_bucket(const std::function<void(size_t bucket, std::vector<Print>)>& visit);
  // Gives the prints of each identity in the portion, in order. Threads may take different portions at once.
  void for_each_group(Portion portion, const std::function<void(std::span<Print>)>& visit);

 private:
  struct Bucket {
    std::vector<Print> held;
    std::vector<std::pair<int64_t, size_t>> spilt;  // Offsets in the file, and counts.
  };

  void spill();
  std::vector<Print> take(Bucket& bucket);

  std::filesystem::path folder_;
  size_t most_held_;
  std::mutex mutex_;
  std::vector<Bucket> buckets_;
  size_t held_ = 0;
  UnnamedFile file_{nullptr, std::fclose};
};

}  // namespace freshet::jobs
