#include "server/postgres/canceller.h"

namespace freshet::server::postgres {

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
