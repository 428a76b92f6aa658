// What every SDK client needs: the SDK started, a configuration, and failures as Faults. Include it from source files
// only, since the SDK's headers are heavy. Thread-safe.
#pragma once

#include <aws/core/client/AWSError.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/client/CoreErrors.h>
#include <aws/core/http/URI.h>

#include <string_view>

#include "aws/credentials.h"
#include "aws/faults.h"
#include "aws/settings.h"

namespace freshet::aws {

using Failure = Aws::Client::AWSError<Aws::Client::CoreErrors>;

// Does nothing after the first call.
void start_sdk();

// Starts the SDK. `service` is as for `endpoint_for`. Retries and waits are bounded.
Aws::Client::ClientConfiguration client_configuration(const Settings& settings, std::string_view service);

// Wrap every request to a service other than S3 in this. The SDK is told to keep empty path segments, for S3's keys. It
// then signs the path `/` as `//`, which AWS refuses, unless the URI has forgotten its final slash.
template <class Request>
class RootRequest : public Request {
 public:
  void AddQueryStringParameters(Aws::Http::URI& uri) const override {
    std::string path = uri.GetPath();
    while (path.ends_with('/')) path.pop_back();
    uri.SetPath("");
    uri.SetPath(path);
    Request::AddQueryStringParameters(uri);
  }
};

// `aws`, `aws-cn` or `aws-us-gov`, as ARNs begin.
std::string_view partition_of(std::string_view region);

Fault fault_of(const Failure& failure);

// The outcome of `call`, which is made again if the credentials turn out to have expired.
auto call_with(Credentials& credentials, const auto& call) {
  decltype(call()) outcome;
  credentials.use([&] {
    outcome = call();
    return !outcome.IsSuccess() && fault_of(outcome.GetError()).kind == Fault::Kind::expired;
  });
  return outcome;
}

}  // namespace freshet::aws
