// Why a call to AWS failed, whether to try it again, and what to tell the user.
#pragma once

#include <chrono>
#include <string>

#include "aws/settings.h"

namespace freshet::aws {

struct Fault {
  enum class Kind : uint8_t {
    refused,      // The service will answer the same again.
    denied,       // By a policy.
    expired,      // The credentials have.
    throttled,    // Nothing was applied.
    server,       // A failure or a timeout within the service.
    unreachable,  // There was no whole reply.
  };
  Kind kind = Kind::refused;
  std::string type;  // `EntityNotFoundException`, or `HTTP 404` for a reply that names none.
  std::string message;

  bool may_have_applied() const { return kind == Kind::server || kind == Kind::unreachable; }
  bool is_transient() const { return kind == Kind::throttled || may_have_applied(); }
};

// Patient with a busy service, and quick to give up on one that is not there.
bool should_retry(const Fault& fault, long retries);
std::chrono::milliseconds delay_before_retry(long retries);

// As an IAM policy writes it.
struct Permission {
  std::string action;    // `s3:GetObject`
  std::string resource;  // An ARN.
};

// What a denial says was missing. That may not be what the call is named after, as with the KMS key of an object.
// Where it says nothing, `expected`.
Permission denied_permission(const Fault& fault, Permission expected);

// A sentence that names the connection, its role and the permission, and says where to grant it.
std::string describe_denial(const Settings& settings, const Fault& fault, const Permission& missing);

struct Intent {
  std::string action;  // Completes `Cannot ...`.
  Permission permission;
  std::string endpoint;  // Empty for AWS itself.
};

// `Cannot <action>: <cause>. <remedy>.` It holds none of the settings' secrets, even if the service quoted them.
std::string describe_fault(const Settings& settings, const Fault& fault, const Intent& intent);

// Throws that, as `transient` where waiting may help and otherwise as `user`.
[[noreturn]] void throw_fault(const Settings& settings, const Fault& fault, const Intent& intent);

}  // namespace freshet::aws
