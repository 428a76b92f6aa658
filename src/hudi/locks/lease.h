// Keeps a provider's claim on a lock alive, and knows for how long it can be trusted.
#pragma once

#include <memory>

#include "hudi/locks/lock.h"
#include "hudi/locks/terms.h"

namespace freshet::hudi {

// A lock that was just taken. It is called by one thread at a time.
class Claim {
 public:
  virtual ~Claim() = default;

  // True proves that nobody else has held the lock since it was taken, and starts the lease again. False means that it
  // is lost. Throws if that cannot be told.
  virtual bool renew() = 0;

  // Leaves alone a lock that has passed to someone else. May throw.
  virtual void release() = 0;
};

// Renews after each third of the lease and at each `confirm`, and releases at the end.
std::unique_ptr<Lock> keep_renewed(std::unique_ptr<Claim> claim, LockTerms terms);

}  // namespace freshet::hudi
