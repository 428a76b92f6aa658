#include "aws/secrets.h"

#include <aws/core/utils/ARN.h>
#include <aws/secretsmanager/SecretsManagerClient.h>
#include <aws/secretsmanager/model/GetSecretValueRequest.h>

#include "aws/client.h"
#include "aws/credentials.h"

namespace freshet::aws {

std::string read_secret(const Settings& settings, const std::string& id) {
  auto configuration = client_configuration(settings, "SECRETS_MANAGER");
  if (const Aws::Utils::ARN arn(id); arn) configuration.region = arn.GetRegion();
  const auto credentials = std::make_shared<Credentials>(settings);
  const Aws::SecretsManager::SecretsManagerClient client(credentials, configuration);
  RootRequest<Aws::SecretsManager::Model::GetSecretValueRequest> request;
  request.SetSecretId(id);
  const auto outcome = call_with(*credentials, [&] { return client.GetSecretValue(request); });
  if (!outcome.IsSuccess()) {
    throw_fault(settings, fault_of(outcome.GetError()),
                {"read the secret " + id, {"secretsmanager:GetSecretValue", id}, configuration.endpointOverride});
  }
  const auto& binary = outcome.GetResult().GetSecretBinary();
  if (binary.GetLength() == 0) return outcome.GetResult().GetSecretString();
  return {reinterpret_cast<const char*>(binary.GetUnderlyingData()), binary.GetLength()};
}

}  // namespace freshet::aws
