// What all the connections of a server share. Thread-safe.
#pragma once

#include <mutex>
#include <stop_token>

#include "server/backend.h"
#include "server/postgres/catalog.h"

namespace freshet::server::postgres {

struct Shared {
  Backend& backend;
  Catalog catalog;
};

// Cancels what one connection is doing, from any thread.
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
