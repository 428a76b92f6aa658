// Bounds the memory of queries that wait for their clients to read. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "base/error.h"

namespace freshet::server {

struct ServerBusy : Error {
  using Error::Error;
};

class ResultBudget {
 public:
  explicit ResultBudget(int64_t bytes) : bytes_(bytes) {}

  // That of one result, for one thread at a time.
  class Share {
   public:
    explicit Share(ResultBudget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    ~Share() { release(); }

    // Before the result waits. Throws ServerBusy if there is no room, unless no other result has any. One that has
    // been let in is refused only once it needs more than twice as much.
    void hold(int64_t bytes);
    void release() { budget_.taken_ -= std::exchange(bytes_, 0); }

   private:
    ResultBudget& budget_;
    int64_t bytes_ = 0;
  };

 private:
  const int64_t bytes_;
  std::atomic<int64_t> taken_ = 0;
};

}  // namespace freshet::server
