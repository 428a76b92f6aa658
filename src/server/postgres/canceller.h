// Cancels what one connection is doing, from any thread.
#pragma once

#include <mutex>
#include <stop_token>

namespace freshet::server::postgres {

class Canceller {
 public:
  // For the next piece of work. It also stops once the canceller is closed.
  std::stop_source begin();
  // Work that was set aside goes on.
  void resume(std::stop_source source);
  void cancel();
  void close();

 private:
  std::mutex mutex_;
  std::stop_source current_;
  bool is_closed_ = false;
};

}  // namespace freshet::server::postgres
