#include "aws/json_client.h"

#include <aws/core/AmazonSerializableWebServiceRequest.h>
#include <aws/core/auth/AWSAuthSigner.h>
#include <aws/core/client/AWSClient.h>
#include <aws/core/client/AWSErrorMarshaller.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/http/HttpResponse.h>
#include <aws/core/utils/ARN.h>
#include <aws/core/utils/DateTime.h>
#include <aws/core/utils/Outcome.h>

#include <atomic>
#include <thread>

#include "aws/client.h"
#include "aws/credentials.h"
#include "base/json_values.h"
#include "base/text.h"

namespace freshet::aws {
namespace {

class JsonRequest final : public RootRequest<Aws::AmazonSerializableWebServiceRequest> {
 public:
  JsonRequest(const JsonService& service, std::string operation, const nlohmann::json& body)
      : operation_(std::move(operation)),
        headers_{{"content-type", "application/x-amz-json-" + service.json_version},
                 {"x-amz-target", service.target_prefix + "." + operation_}},
        body_(dump_leniently(body)) {}

  Aws::String SerializePayload() const override { return body_; }
  Aws::Http::HeaderValueCollection GetHeaders() const override { return headers_; }
  const char* GetServiceRequestName() const override { return operation_.c_str(); }

 private:
  std::string operation_;
  Aws::Http::HeaderValueCollection headers_;
  std::string body_;
};

std::string address_of(const JsonService& service, const Aws::Client::ClientConfiguration& configuration) {
  const std::string& chosen = configuration.endpointOverride;
  if (!chosen.empty()) return chosen.contains("://") ? chosen : "https://" + chosen;
  return std::format("https://{}.{}.amazonaws.com{}", service.name, configuration.region,
                     partition_of(configuration.region) == "aws-cn" ? ".cn" : "");
}

}  // namespace

class JsonClient::Transport final : public Aws::Client::AWSJsonClient {
 public:
  Transport(const JsonService& service, const Aws::Client::ClientConfiguration& configuration,
            const std::shared_ptr<Credentials>& credentials)
      : AWSJsonClient(
            configuration,
            std::make_shared<Aws::Client::AWSAuthV4Signer>(credentials, service.name.c_str(), configuration.region),
            std::make_shared<Aws::Client::JsonErrorMarshaller>()),
        region(configuration.region),
        address(address_of(service, configuration)),
        credentials_(credentials) {}

  JsonReply send(const JsonRequest& request) const {
    JsonReply reply;
    credentials_->use([&] {
      reply = send_once(request);
      return !reply && reply.error().kind == Fault::Kind::expired;
    });
    return reply;
  }

  const std::string region;
  const std::string address;
  mutable std::atomic<std::chrono::seconds> clock_lead{};  // Of the service's clock over ours.

 private:
  void note_clock(const Aws::Http::HttpResponse& response) const {
    constexpr std::chrono::seconds kPrecision(2);
    if (!response.HasHeader("date")) return;
    const Aws::Utils::DateTime date(response.GetHeader("date"), Aws::Utils::DateFormat::RFC822);
    if (!date.WasParseSuccessful()) return;
    const auto lead = std::chrono::ceil<std::chrono::seconds>(date.UnderlyingTimestamp() - now());
    clock_lead = std::chrono::abs(lead) > kPrecision ? lead : std::chrono::seconds(0);
  }

  JsonReply send_once(const JsonRequest& request) const {
    const auto outcome =
        AttemptExhaustively(address, request, Aws::Http::HttpMethod::HTTP_POST, Aws::Auth::SIGV4_SIGNER);
    if (!outcome.IsSuccess()) return std::unexpected(fault_of(outcome.GetError()));
    note_clock(*outcome.GetResult());
    const std::string text(std::istreambuf_iterator<char>(outcome.GetResult()->GetResponseBody()), {});
    nlohmann::json body = nlohmann::json::parse(text.empty() ? "{}" : text, nullptr, /*allow_exceptions=*/false);
    if (body.is_object()) return body;
    return std::unexpected(Fault{.kind = Fault::Kind::unreachable, .message = "the reply is not JSON"});
  }

  std::shared_ptr<Credentials> credentials_;
};

JsonClient::JsonClient(JsonService service, Settings settings)
    : service_(std::move(service)), settings_(std::move(settings)) {
  auto configuration = client_configuration(settings_, to_upper(service_.name));
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);  // `call` does the retrying.
  configuration.disableExpectHeader = true;  // It would cost each call a round trip.
  transport_ = std::make_unique<Transport>(service_, configuration, std::make_shared<Credentials>(settings_));
}

JsonClient::~JsonClient() = default;

JsonReply JsonClient::call(const std::string& operation, const nlohmann::json& request, Retries retries) const {
  const JsonRequest serialized(service_, operation, request);
  for (long retried = 0;; ++retried) {
    JsonReply reply = transport_->send(serialized);
    if (reply || retries == Retries::off || !should_retry(reply.error(), retried)) return reply;
    std::this_thread::sleep_for(delay_before_retry(retried));
  }
}

Timestamp JsonClient::service_time() const { return now() + transport_->clock_lead.load(); }

Intent JsonClient::intent(std::string action, const std::string& operation, const std::string& resource,
                          const std::string& account) const {
  const Aws::Utils::ARN role(settings_.role_arn);
  const std::string owner = !account.empty() ? account : role ? role.GetAccountId() : "*";
  const std::string& region = transport_->region;
  return {.action = std::move(action),
          .permission = {service_.name + ":" + operation, std::format("arn:{}:{}:{}:{}:{}", partition_of(region),
                                                                      service_.name, region, owner, resource)},
          .endpoint = transport_->address};
}

}  // namespace freshet::aws
