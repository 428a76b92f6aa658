#include "aws/sns_topic.h"

#include <aws/core/utils/ARN.h>
#include <aws/sns/SNSClient.h>
#include <aws/sns/model/PublishBatchRequest.h>

#include "aws/client.h"
#include "aws/credentials.h"
#include "base/error.h"

namespace freshet::aws {

struct SnsTopic::Client {
  Client(const Settings& settings, const Aws::Client::ClientConfiguration& configuration)
      : endpoint(configuration.endpointOverride),
        credentials(std::make_shared<Credentials>(settings)),
        sns(credentials, configuration) {}

  std::string endpoint;
  std::shared_ptr<Credentials> credentials;
  Aws::SNS::SNSClient sns;
};

SnsTopic::SnsTopic(Settings settings, std::string arn) : settings_(std::move(settings)), arn_(std::move(arn)) {
  auto configuration = client_configuration(settings_, "SNS");
  if (const Aws::Utils::ARN parts(arn_); parts) configuration.region = parts.GetRegion();
  client_ = std::make_unique<Client>(settings_, configuration);
}

SnsTopic::~SnsTopic() = default;

void SnsTopic::send(std::span<const BusMessage> messages) {
  RootRequest<Aws::SNS::Model::PublishBatchRequest> request;
  request.SetTopicArn(arn_);
  for (int index = 0; const BusMessage& message : messages) {
    Aws::SNS::Model::PublishBatchRequestEntry entry;
    entry.WithId(std::to_string(index++)).WithMessage(message.body);
    if (arn_.ends_with(".fifo")) entry.WithMessageGroupId(message.group).WithMessageDeduplicationId(message.id);
    request.AddPublishBatchRequestEntries(std::move(entry));
  }
  const auto outcome = call_with(*client_->credentials, [&] { return client_->sns.PublishBatch(request); });
  if (!outcome.IsSuccess()) {
    throw_fault(settings_, fault_of(outcome.GetError()),
                {"publish to the topic " + arn_, {"sns:Publish", arn_}, client_->endpoint});
  }
  // A call that succeeds may still have failed for some of them.
  if (const auto& failed = outcome.GetResult().GetFailed(); !failed.empty()) {
    fail(ErrorKind::transient, "The topic {} did not take a message: {} ({}).", arn_, failed[0].GetMessage(),
         failed[0].GetCode());
  }
}

}  // namespace freshet::aws
