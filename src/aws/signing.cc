#include "aws/signing.h"

#include <aws/core/utils/HashingUtils.h>

#include <chrono>
#include <format>
#include <vector>

#include "aws/client.h"
#include "aws/credentials.h"
#include "base/text.h"

namespace freshet::aws {
namespace {

Aws::Utils::ByteBuffer buffer_of(std::string_view text) {
  return {reinterpret_cast<const unsigned char*>(text.data()), text.size()};
}

std::string sha256_hex(const std::string& text) {
  return Aws::Utils::HashingUtils::HexEncode(Aws::Utils::HashingUtils::CalculateSHA256(text));
}

// The SDK's own signer decodes a path before it encodes it, and so loses the %2F of an ARN.
void add_signature(http::Request& request, const Aws::Auth::AWSCredentials& keys, const std::string& region,
                   const std::string& service) {
  const std::string time =
      std::format("{:%Y%m%dT%H%M%SZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  const std::string origin = http::origin_of(request.url);
  const size_t host_start = origin.find("//") + 2;
  const size_t path_start = request.url.find('/', host_start);
  const std::string path = path_start == std::string::npos ? "/" : request.url.substr(path_start);
  const std::string body_hash = sha256_hex(request.body);

  http::Headers covered = {
      {"host", origin.substr(host_start)}, {"x-amz-content-sha256", body_hash}, {"x-amz-date", time}};
  if (!keys.GetSessionToken().empty()) covered["x-amz-security-token"] = keys.GetSessionToken();
  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : covered) {
    request.headers[name] = value;
    lines += std::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string canonical =
      std::format("{}\n{}\n{}\n{}\n{}\n{}", to_string(request.method), http::encode(path, "/"),
                  http::encode(request.query), lines, join(names, ";"), body_hash);

  const std::vector<std::string> scope = {time.substr(0, 8), region, service, "aws4_request"};
  Aws::Utils::ByteBuffer key = buffer_of("AWS4" + keys.GetAWSSecretKey());
  const auto mix_in = [&](std::string_view text) {
    key = Aws::Utils::HashingUtils::CalculateSHA256HMAC(buffer_of(text), key);
  };
  for (const std::string& part : scope) mix_in(part);
  mix_in(std::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, join(scope, "/"), sha256_hex(canonical)));
  request.headers["authorization"] =
      std::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.GetAWSAccessKeyId(),
                  join(scope, "/"), join(names, ";"), Aws::Utils::HashingUtils::HexEncode(key));
}

}  // namespace

std::function<void(http::Request&)> request_signer(Settings settings, std::string service) {
  std::string region = client_configuration(settings, service).region;
  return [credentials = std::make_shared<Credentials>(std::move(settings)), region = std::move(region),
          service = std::move(service)](http::Request& request) {
    credentials->refresh();
    add_signature(request, credentials->GetAWSCredentials(), region, service);
  };
}

}  // namespace freshet::aws
