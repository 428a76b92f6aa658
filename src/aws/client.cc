#include "aws/client.h"

#include <aws/core/Aws.h>
#include <aws/core/client/RetryStrategy.h>

#include <map>
#include <mutex>

#include "base/certificates.h"
#include "base/environment.h"

namespace freshet::aws {
namespace {

using Aws::Client::CoreErrors;
using Aws::Http::HttpResponseCode;

constexpr long kConnectTimeoutMillis = 2'000;
constexpr long kSilenceTimeoutMillis = 15'000;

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

}  // namespace freshet::aws
