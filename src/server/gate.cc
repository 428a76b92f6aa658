#include "server/gate.h"

#include "base/error.h"

namespace freshet::server {

Gate::Gate(size_t width) {
  while (threads_.size() < width) threads_.emplace_back([this](const std::stop_token& stop) { work_until(stop); });
}

void Gate::run(const std::stop_token& stop, const std::function<void()>& work) {
  std::packaged_task<void()> task(std::cref(work));
  std::future<void> done = task.get_future();
  {
    const std::scoped_lock lock(mutex_);
    waiting_.emplace_back(&done, std::move(task));
  }
  has_work_.notify_one();
  std::atomic<bool> is_withdrawn = false;
  const std::stop_callback withdraw(stop, [&] {
    const std::scoped_lock lock(mutex_);
    const auto own = std::ranges::find(waiting_, &done, [](const auto& entry) { return entry.first; });
    if (own == waiting_.end()) return;
    is_withdrawn = true;
    waiting_.erase(own);  // That ends the wait.
  });
  done.wait();
  if (is_withdrawn) refuse("The statement was cancelled.");
  done.get();
}

void Gate::work_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    std::packaged_task<void()> task = std::move(waiting_.front().second);
    waiting_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace freshet::server
