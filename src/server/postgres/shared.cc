#include "server/postgres/shared.h"

#include "server/postgres/messages.h"

namespace freshet::server::postgres {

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
  if (is_withdrawn) refuse_as(kCancelled, "The statement was cancelled.");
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

std::stop_source Canceller::begin() {
  std::stop_source source;
  resume(source);
  return source;
}

void Canceller::resume(std::stop_source source) {
  const std::scoped_lock lock(mutex_);
  current_ = std::move(source);
  if (is_closed_) current_.request_stop();
}

void Canceller::cancel() {
  const std::scoped_lock lock(mutex_);
  current_.request_stop();
}

void Canceller::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  current_.request_stop();
}

}  // namespace freshet::server::postgres
