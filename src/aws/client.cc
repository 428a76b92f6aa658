#include "aws/client.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/RetryStrategy.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include <map>

#include "aws/roles.h"
#include "base/certificates.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"

namespace freshet::aws {
namespace {

using Aws::Client::CoreErrors;
using Aws::Http::HttpResponseCode;

constexpr long kConnectTimeoutMillis = 2'000;
constexpr long kSilenceTimeoutMillis = 15'000;
// Longer sessions are refused when the caller is itself a role.
constexpr int kRoleSeconds = 3'600;
constexpr auto kRenewalMargin = std::chrono::minutes(10);
constexpr auto kPauseAfterFailedRenewal = std::chrono::seconds(30);
constexpr int kMostRenewalsPerCall = 2;

// The SDK is never shut down, and its event loop never freed: both wait for threads and clients that may still be
// alive when the process exits.
void start_sdk() {
  static std::once_flag started;
  std::call_once(started, [] {
    Aws::SDKOptions options;
    options.httpOptions.installSigPipeHandler = true;
    options.httpOptions.preservePathSeparators = true;  // `a//b` and `a/b` are different keys.
    options.httpOptions.compliantRfc3986Encoding = true;
    options.ioOptions.clientBootstrap_create_fn = [] {
      static auto* const loop = new Aws::Crt::Io::EventLoopGroup(1);
      static auto* const resolver = new Aws::Crt::Io::DefaultHostResolver(*loop, 8, 30);
      static auto* const bootstrap = new Aws::Crt::Io::ClientBootstrap(*loop, *resolver);
      return std::shared_ptr<Aws::Crt::Io::ClientBootstrap>(bootstrap, [](auto*) {});
    };
    Aws::InitAPI(options);
  });
}

class BoundedRetries final : public Aws::Client::RetryStrategy {
 public:
  bool ShouldRetry(const Failure& failure, long retries) const override {
    return should_retry(fault_of(failure), retries);
  }

  long CalculateDelayBeforeNextRetry(const Failure& /*failure*/, long retries) const override {
    return delay_before_retry(retries).count();
  }
};

std::string certificate_file() {
  const std::string bundle = environment_text("AWS_CA_BUNDLE");
  return bundle.empty() ? machine_ca_file() : bundle;
}

Fault::Kind kind_of(const Failure& failure, const std::string& type) {
  using enum Fault::Kind;
  // The SDK knows only the types that all services share. Most of these come with the status 400.
  static const std::map<std::string_view, Fault::Kind> kinds = {
      {"AccessDenied", denied},
      {"AccessDeniedException", denied},
      {"HTTP 403", denied},
      {"ExpiredToken", expired},
      {"ExpiredTokenException", expired},
      {"TokenRefreshRequired", expired},
      {"HTTP 429", throttled},
      {"KMSThrottlingException", throttled},
      {"LimitExceededException", throttled},
      {"ProvisionedThroughputExceededException", throttled},
      {"RequestLimitExceeded", throttled},
      {"Throttling", throttled},
      {"ThrottlingException", throttled},
      {"TooManyRequestsException", throttled},
      {"InternalFailureException", server},
      {"InternalServiceException", server},
      {"OperationTimeoutException", server},
  };
  if (failure.GetErrorType() == CoreErrors::NETWORK_CONNECTION) return unreachable;
  if (failure.GetResponseCode() >= HttpResponseCode::INTERNAL_SERVER_ERROR) return server;
  if (const auto found = kinds.find(type); found != kinds.end()) return found->second;
  return failure.ShouldRetry() ? server : refused;
}

}  // namespace

Aws::Client::ClientConfiguration client_configuration(const Settings& settings, std::string_view service) {
  start_sdk();
  // The region is never asked of instance metadata, which takes seconds to fail on other machines.
  Aws::Client::ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  if (!settings.region.empty()) configuration.region = settings.region;
  configuration.endpointOverride = endpoint_for(settings, service);
  configuration.connectTimeoutMs = kConnectTimeoutMillis;
  configuration.requestTimeoutMs = kSilenceTimeoutMillis;
  configuration.retryStrategy = std::make_shared<BoundedRetries>();
  configuration.maxConnections = 64;
  configuration.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  configuration.allowSystemProxy = true;
  configuration.caFile = certificate_file();
  // Many servers that speak S3 do not know the newer checksums.
  configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return configuration;
}

std::string_view partition_of(std::string_view region) {
  if (region.starts_with("cn-")) return "aws-cn";
  return region.starts_with("us-gov-") ? "aws-us-gov" : "aws";
}

Fault fault_of(const Failure& failure) {
  // A type may come as `namespace#Type:url`, and the SDK puts words of its own before the message of one it lacks.
  std::string type = failure.GetExceptionName();
  type = type.substr(0, type.find(':'));
  type.erase(0, type.find('#') + 1);
  if (type.empty()) type = std::format("HTTP {}", std::to_underlying(failure.GetResponseCode()));
  std::string message = failure.GetMessage();
  const std::string preamble = std::format("Unable to parse ExceptionName: {} Message: ", failure.GetExceptionName());
  if (message.starts_with(preamble)) message.erase(0, preamble.size());
  return {kind_of(failure, type), type, std::move(message)};
}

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

void try_role(const Settings& settings) {
  if (!settings.role_arn.empty()) Credentials(settings).refresh();
}

}  // namespace freshet::aws
