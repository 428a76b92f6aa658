// Tells the work under way that its token has been revoked, within a second. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "server/tokens.h"

namespace freshet::server {

class Revocations {
 public:
  explicit Revocations(const Tokens& tokens);

  std::stop_token of(const Credential& credential);

 private:
  void watch_until(const std::stop_token& stop);

  const Tokens& tokens_;
  std::mutex mutex_;
  std::map<std::string, std::pair<Credential, std::stop_source>> watched_;  // By digest.
  std::jthread watcher_;
};

}  // namespace freshet::server
