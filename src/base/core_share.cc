#include "base/core_share.h"

#include <utility>

namespace freshet {
namespace {

thread_local CorePool* scoped_pool = nullptr;

CorePool& all_cores() {
  static CorePool instance;
  return instance;
}

}  // namespace

void CorePool::limit(size_t count) {
  const std::scoped_lock lock(mutex_);
  count_ = count;
  freed_.notify_all();
}

void CorePool::take() {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = asked_++;
  freed_.wait(lock, [&] { return count_ == 0 || ticket < returned_ + count_; });
}

void CorePool::give_back() {
  const std::scoped_lock lock(mutex_);
  ++returned_;
  freed_.notify_all();
}

void limit_cores(size_t count) { all_cores().limit(count); }

CoreScope::CoreScope(CorePool* pool) : outer_(std::exchange(scoped_pool, pool)) {}
CoreScope::~CoreScope() { scoped_pool = outer_; }
CorePool* CoreScope::current() { return scoped_pool; }

CoreShare::CoreShare() {
  if (pool_) pool_->take();
  all_cores().take();
}

CoreShare::~CoreShare() {
  all_cores().give_back();
  if (pool_) pool_->give_back();
}

}  // namespace freshet
