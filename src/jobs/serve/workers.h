// Threads that do work for one leading thread, which alone calls them. There are as many as have been needed at once.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace freshet::jobs {

class Workers {
 public:
  using Step = std::function<void()>;

  // `work` must not throw. The leader calls `finish` afterwards, in `wait`.
  void start(Step work, Step finish);
  // Until some work has ended, or the time is up.
  void wait(std::chrono::steady_clock::duration longest);
  bool is_idle() const { return unfinished_ == 0; }

 private:
  void work_until(const std::stop_token& stop);

  size_t unfinished_ = 0;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable has_ended_;
  std::deque<std::pair<Step, Step>> waiting_;
  std::deque<Step> ended_;
  std::vector<std::jthread> threads_;
};

}  // namespace freshet::jobs
