// What all the connections of a server share. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "server/postgres/catalog.h"
#include "server/tokens.h"

namespace freshet::server::postgres {

// A few threads on which all queries are computed, in turn. Allocators keep memory for each thread, so a thread for
// each client would also keep far more.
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

struct Shared {
  jobs::Home& home;
  const Tokens& tokens;
  Catalog catalog;
  Gate queries;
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
