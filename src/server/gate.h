// A few threads on which all queries are computed, in turn. Allocators keep memory for each thread, so a thread for
// each client would also keep far more. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace freshet::server {

class Gate {
 public:
  explicit Gate(size_t width);

  // Waits for the work, and throws what that throws. Refuses if a stop is requested before its turn.
  void run(const std::stop_token& stop, const std::function<void()>& work);

 private:
  void work_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::pair<const void*, std::packaged_task<void()>>> waiting_;  // Each with what names it.
  std::vector<std::jthread> threads_;
};

}  // namespace freshet::server
