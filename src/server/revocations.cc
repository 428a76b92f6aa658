#include "server/revocations.h"

#include <condition_variable>

namespace freshet::server {

Revocations::Revocations(const Tokens& tokens)
    : tokens_(tokens), watcher_([this](const std::stop_token& stop) { watch_until(stop); }) {}

std::stop_token Revocations::of(const Credential& credential) {
  const std::scoped_lock lock(mutex_);
  return watched_.try_emplace(credential.digest, credential, std::stop_source()).first->second.second.get_token();
}

void Revocations::watch_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    for (auto entry = watched_.begin(); entry != watched_.end();) {
      auto& [credential, source] = entry->second;
      const bool is_revoked = !tokens_.still_holds(credential);
      if (is_revoked) source.request_stop();
      entry = is_revoked ? watched_.erase(entry) : std::next(entry);
    }
  }
}

}  // namespace freshet::server
