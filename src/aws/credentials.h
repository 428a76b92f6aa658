// The credentials of one connection, and the sessions of its role. Thread-safe.
#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>

#include "aws/settings.h"

namespace freshet::aws {

class Credentials final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit Credentials(Settings settings);

  // Call this or `use` before each request. The SDK has no way to report why there are no credentials, so they are
  // fetched here, where it can be thrown.
  void refresh();

  // Refreshes, and calls `send`, which returns whether the service found the credentials expired. If so, and there are
  // newer ones to be had, it is called again, twice at most.
  void use(const std::function<bool()>& send);

  Aws::Auth::AWSCredentials GetAWSCredentials() override;

 private:
  using Clock = std::chrono::system_clock;

  // Whether there are now other credentials than these.
  bool replace(const Aws::Auth::AWSCredentials& expired);
  // These need the lock.
  Aws::Auth::AWSCredentials own_credentials() const;
  void reload_own_credentials();
  void assume_role();

  Settings settings_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> default_chain_;
  std::mutex mutex_;
  Aws::Auth::AWSCredentials current_;
  Clock::time_point renewal_time_;  // Of the role's session.
};

}  // namespace freshet::aws
