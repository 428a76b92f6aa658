// Sends the SDK's S3 requests with one connection's credentials and keys, to whichever region a bucket is in. Include
// it from source files only, since the SDK's headers are heavy. Thread-safe.
#pragma once

#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "aws/client.h"
#include "aws/credentials.h"
#include "storage/s3_store.h"
#include "storage/url.h"

namespace freshet::storage {

using S3Api = Aws::S3::S3Client;

// A request body over bytes that the caller keeps.
class S3Body final : public Aws::IOStream {
 public:
  explicit S3Body(std::string_view bytes);

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

std::string md5_base64(std::string_view bytes);

template <class Request>
void set_body(Request& request, std::string_view bytes) {
  request.SetBody(std::make_shared<S3Body>(bytes));
  request.SetContentMD5(md5_base64(bytes));
}

// Throws `transient` if the reply was cut short.
std::string take_body(const Aws::S3::Model::GetObjectResult& result, const std::string& url);

template <class Outcome>
bool failed_with(const Outcome& outcome, Aws::Http::HttpResponseCode code) {
  return !outcome.IsSuccess() && outcome.GetError().GetResponseCode() == code;
}

class S3Client {
 public:
  // Contacts nothing, and does not start the SDK.
  explicit S3Client(S3Options options);

  const S3Options& options() const { return options_; }

  // Names the object and adds whichever encryption headers this kind of request takes.
  template <class Request>
  Request request_for(const std::string& url) {
    const S3Location location = locate(url);
    Request request;
    request.WithBucket(location.bucket).WithKey(location.key);
    if constexpr (requires { request.SetSSECustomerKey(""); }) {
      if (!options_.customer_key.empty()) {
        request.WithSSECustomerAlgorithm("AES256").WithSSECustomerKey(options_.customer_key);
        request.SetSSECustomerKeyMD5(customer_key_md5());
      }
    }
    if constexpr (requires { request.SetSSEKMSKeyId(""); }) {
      if (!options_.kms_key.empty()) {
        request.WithServerSideEncryption(Aws::S3::Model::ServerSideEncryption::aws_kms);
        request.SetSSEKMSKeyId(options_.kms_key);
      }
    }
    return request;
  }

  // `send(&S3Api::GetObject, request)`. What may pass is retried, broken bodies included. Throws only if there are no
  // credentials.
  template <class Outcome, class Request>
  Outcome send(Outcome (S3Api::*call)(const Request&) const, const Request& request) {
    Outcome outcome;
    attempt(request.GetBucket(), [&](const S3Api& api) -> std::optional<aws::Failure> {
      if constexpr (std::derived_from<Request, Aws::AmazonStreamingWebServiceRequest>) {
        if (const auto body = request.GetBody()) {
          body->clear();
          body->seekg(0);
        }
      }
      outcome = (api.*call)(request);
      if (outcome.IsSuccess()) return std::nullopt;
      return outcome.GetError();
    });
    return outcome;
  }

  // The result, or else throws `Cannot <verb> <url>: <cause and remedy>`.
  template <class Result>
  Result require(Aws::Utils::Outcome<Result, Aws::S3::S3Error> outcome, std::string_view verb,
                 std::string_view url) const {
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    throw_fault(aws::fault_of(outcome.GetError()), verb, url);
  }

  // `verb` is `list`, `read`, `write`, or one that starts with `delete`.
  aws::Permission permission_to(std::string_view verb, std::string_view url) const;
  [[noreturn]] void throw_fault(const aws::Fault& fault, std::string_view verb, std::string_view url) const;

 private:
  using Call = std::function<std::optional<aws::Failure>(const S3Api&)>;

  // Makes the call, and again if its failure could be mended.
  void attempt(const std::string& bucket, const Call& call);

  // Also starts the SDK, which requests and hashes need.
  S3Location locate(const std::string& url);
  std::string customer_key_md5() const;
  // The SDK's client for the bucket's region, as far as that is known.
  const S3Api& connect(const std::string& bucket);
  // Notes the bucket's region if the failure comes of having asked another.
  bool learn_region(const std::string& bucket, const aws::Failure& failure);

  S3Options options_;
  std::mutex mutex_;
  std::shared_ptr<aws::Credentials> credentials_;
  std::map<std::string, std::string> bucket_regions_;  // Empty stands for the configured region.
  std::map<std::string, std::unique_ptr<S3Api>> apis_;
};

}  // namespace freshet::storage
