// Decides whether a request may be answered, and by which route. Thread-safe.
#pragma once

#include <semaphore>
#include <stop_token>

#include "server/api/wire.h"
#include "server/backend.h"

namespace freshet::server::api {

class Router {
 public:
  explicit Router(Backend& backend);

  // Fills in the wire's reply, or throws.
  void answer(const Request& request, Wire& wire, const std::stop_token& stop);

 private:
  Backend& backend_;
  Gate lookups_{2};
  Gate previews_{1};
  std::counting_semaphore<> seats_;
};

}  // namespace freshet::server::api
