// Keeps the threads that compute at once within --threads and their cluster's THREADS, however many runs are under way.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>

namespace freshet {

// Cores are granted in the order of asking, so a backlog cannot starve a small run.
class CorePool {
 public:
  // Until it is called there is no bound.
  void limit(size_t count);
  void take();
  void give_back();

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t count_ = 0;
  uint64_t asked_ = 0;
  uint64_t returned_ = 0;
};

// For the whole process.
void limit_cores(size_t count);

// While it lasts, the shares of this thread, and of those that it starts by `parallel_for`, also come from this pool.
class CoreScope {
 public:
  explicit CoreScope(CorePool* pool);  // May be null.
  ~CoreScope();
  CoreScope(const CoreScope&) = delete;

  static CorePool* current();

 private:
  CorePool* outer_;
};

// Held for one short piece of work, during which the thread must not wait for another that needs a share.
class CoreShare {
 public:
  CoreShare();
  ~CoreShare();
  CoreShare(const CoreShare&) = delete;
  CoreShare& operator=(const CoreShare&) = delete;

 private:
  CorePool* pool_ = CoreScope::current();
};

}  // namespace freshet
