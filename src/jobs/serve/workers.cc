#include "jobs/serve/workers.h"

#include <utility>

namespace freshet::jobs {

void Workers::start(Step work, Step finish) {
  if (++unfinished_ > threads_.size()) threads_.emplace_back([this](const std::stop_token& stop) { work_until(stop); });
  const std::scoped_lock lock(mutex_);
  waiting_.emplace_back(std::move(work), std::move(finish));
  has_work_.notify_one();
}

void Workers::wait(std::chrono::steady_clock::duration longest) {
  std::unique_lock lock(mutex_);
  has_ended_.wait_for(lock, longest, [&] { return !ended_.empty(); });
  // One at a time, so that a step which throws leaves the others for the next call.
  for (size_t left = ended_.size(); left > 0; --left) {
    const Step finish = std::move(ended_.front());
    ended_.pop_front();
    lock.unlock();
    --unfinished_;
    finish();
    lock.lock();
  }
}

void Workers::work_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    auto [work, finish] = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
    ended_.push_back(std::move(finish));
    has_ended_.notify_one();
  }
}

}  // namespace freshet::jobs
