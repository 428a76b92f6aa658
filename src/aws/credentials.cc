#include "aws/credentials.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include "aws/client.h"
#include "base/error.h"
#include "base/log.h"

namespace freshet::aws {
namespace {

// Longer sessions are refused when the caller is itself a role.
constexpr int kRoleSeconds = 3'600;
constexpr auto kRenewalMargin = std::chrono::minutes(10);
constexpr auto kPauseAfterFailedRenewal = std::chrono::seconds(30);
constexpr int kMostRenewalsPerCall = 2;

}  // namespace

Credentials::Credentials(Settings settings) : settings_(std::move(settings)) {
  if (settings_.access_key_id.empty() != settings_.secret_access_key.empty()) {
    refuse("An AWS access key id and its secret access key must be given together");
  }
  start_sdk();
  reload_own_credentials();
}

void Credentials::refresh() {
  const std::scoped_lock lock(mutex_);
  if (settings_.role_arn.empty()) {
    current_ = own_credentials();
    return;
  }
  if (Clock::now() < renewal_time_) return;
  try {
    assume_role();
  } catch (const Error& error) {
    // While the session lasts, work need not wait for STS to come back.
    if (error.kind() != ErrorKind::transient || current_.IsExpiredOrEmpty()) throw;
    log_warning(error.what());
    renewal_time_ = Clock::now() + kPauseAfterFailedRenewal;
  }
}

void Credentials::use(const std::function<bool()>& send) {
  refresh();
  for (int renewals = 0;; ++renewals) {
    const Aws::Auth::AWSCredentials used = GetAWSCredentials();
    if (!send() || renewals == kMostRenewalsPerCall || !replace(used)) return;
  }
}

bool Credentials::replace(const Aws::Auth::AWSCredentials& expired) {
  const std::scoped_lock lock(mutex_);
  if (current_ != expired) return true;  // Another thread was first.
  if (settings_.role_arn.empty()) {
    reload_own_credentials();
    current_ = own_credentials();
  } else {
    assume_role();
  }
  return current_ != expired;
}

Aws::Auth::AWSCredentials Credentials::GetAWSCredentials() {
  const std::scoped_lock lock(mutex_);
  return current_;
}

Aws::Auth::AWSCredentials Credentials::own_credentials() const {
  if (!default_chain_) return {settings_.access_key_id, settings_.secret_access_key, settings_.session_token};
  Aws::Auth::AWSCredentials found = default_chain_->GetAWSCredentials();
  if (found.IsEmpty()) {
    refuse(
        "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in the connection or the "
        "environment, or set AWS_PROFILE");
  }
  return found;
}

// A chain keeps what it has read from a profile for minutes, so only a new one sees keys that were just rotated.
void Credentials::reload_own_credentials() {
  if (settings_.access_key_id.empty())
    default_chain_ = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
}

void Credentials::assume_role() {
  const auto configuration = client_configuration({.region = settings_.region}, "STS");
  RootRequest<Aws::STS::Model::AssumeRoleRequest> request;
  request.WithRoleArn(settings_.role_arn).WithRoleSessionName("freshet").WithDurationSeconds(kRoleSeconds);
  if (!settings_.external_id.empty()) request.SetExternalId(settings_.external_id);
  const auto ask = [&] { return Aws::STS::STSClient(own_credentials(), configuration).AssumeRole(request); };
  auto outcome = ask();
  if (!outcome.IsSuccess() && default_chain_ && fault_of(outcome.GetError()).kind == Fault::Kind::expired) {
    reload_own_credentials();
    outcome = ask();
  }
  if (!outcome.IsSuccess()) {
    Settings caller = settings_;
    caller.role_arn.clear();
    throw_fault(caller, fault_of(outcome.GetError()),
                {"assume the role " + settings_.role_arn,
                 {"sts:AssumeRole", settings_.role_arn},
                 configuration.endpointOverride});
  }
  const auto& granted = outcome.GetResult().GetCredentials();
  current_ = {granted.GetAccessKeyId(), granted.GetSecretAccessKey(), granted.GetSessionToken(),
              granted.GetExpiration()};
  const Clock::time_point end = granted.GetExpiration().UnderlyingTimestamp();
  renewal_time_ = end - std::min<Clock::duration>(kRenewalMargin, (end - Clock::now()) / 2);
}

}  // namespace freshet::aws
