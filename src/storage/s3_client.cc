#include "storage/s3_client.h"

#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/model/HeadBucketRequest.h>

#include "base/error.h"
#include "storage/errand.h"

namespace freshet::storage {
namespace {

using Aws::Http::HttpResponseCode;
using Aws::Utils::HashingUtils;

constexpr size_t kCustomerKeyBytes = 32;

}  // namespace

S3Body::S3Body(std::string_view bytes)
    : Aws::IOStream(nullptr), buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {
  rdbuf(&buffer_);
}

std::string md5_base64(std::string_view bytes) {
  S3Body body(bytes);
  return HashingUtils::Base64Encode(HashingUtils::CalculateMD5(body));
}

std::string take_body(const Aws::S3::Model::GetObjectResult& result, const std::string& url) {
  std::string bytes(result.GetContentLength(), '\0');
  if (!result.GetBody().read(bytes.data(), std::ssize(bytes))) {
    fail(ErrorKind::transient, "Cannot read {}: the reply was cut short", url);
  }
  return bytes;
}

S3Client::S3Client(S3Options options) : options_(std::move(options)) {
  if (options_.customer_key.empty()) return;
  if (!options_.kms_key.empty()) refuse("S3 objects can be encrypted with a KMS key or a customer's key, not both");
  if (HashingUtils::Base64Decode(options_.customer_key).GetLength() != kCustomerKeyBytes) {
    refuse("A customer-managed S3 encryption key must be 256 bits written in Base64");
  }
}

void S3Client::attempt(const std::string& bucket, const Call& call) {
  std::optional<aws::Failure> failure;
  const auto call_with_live_credentials = [&] {
    const S3Api& api = connect(bucket);
    credentials_->use([&] {
      failure = call(api);
      if (!failure) return false;
      // The reply to HEAD has no body in which to name the error.
      const aws::Fault fault = aws::fault_of(*failure);
      return fault.kind == aws::Fault::Kind::expired || fault.type == "HTTP 400";
    });
  };
  call_with_live_credentials();
  if (failure && learn_region(bucket, *failure)) call_with_live_credentials();
}

aws::Permission S3Client::permission_to(std::string_view verb, std::string_view url) const {
  const auto [bucket, key] = split_s3_url(url);
  const std::string arn = std::format("arn:{}:s3:::{}", aws::partition_of(options_.aws.region), bucket);
  if (verb == "list") return {"s3:ListBucket", arn};
  const char* action = verb == "read" ? "s3:GetObject" : verb == "write" ? "s3:PutObject" : "s3:DeleteObject";
  return {action, std::format("{}/{}", arn, key.empty() ? "*" : key)};
}

void S3Client::throw_fault(const aws::Fault& fault, std::string_view verb, std::string_view url) const {
  aws::throw_fault(options_.aws, fault,
                   {std::format("{} {}", verb, url), permission_to(verb, url), aws::endpoint_for(options_.aws, "S3")});
}

S3Location S3Client::locate(const std::string& url) {
  S3Location location = split_s3_url(url);
  // The HTTP library would resolve these, and so reach another object.
  if (const std::string path = "/" + location.key + "/"; path.contains("/./") || path.contains("/../")) {
    refuse("Cannot use {}: its key has . or .. between slashes. Give the object another key.", url);
  }
  connect(location.bucket);
  return location;
}

std::string S3Client::customer_key_md5() const {
  const auto secret = HashingUtils::Base64Decode(options_.customer_key);
  return md5_base64({reinterpret_cast<const char*>(secret.GetUnderlyingData()), secret.GetLength()});
}

const S3Api& S3Client::connect(const std::string& bucket) {
  const std::scoped_lock lock(mutex_);
  if (!credentials_) credentials_ = std::make_shared<aws::Credentials>(options_.aws);
  const std::string& region = bucket_regions_[bucket];
  std::unique_ptr<S3Api>& api = apis_[region];
  if (!api) {
    auto configuration = aws::client_configuration(options_.aws, "S3");
    if (!region.empty()) configuration.region = region;
    // Threads that upload, list or commit must not wait for a connection behind those that fetch ahead.
    configuration.maxConnections = 2 * kMostErrands;
    configuration.disableExpectHeader = true;  // Asking leave to send a body costs a round trip.
    const bool bucket_in_host = configuration.endpointOverride.empty();
    api = std::make_unique<S3Api>(credentials_, configuration,
                                  Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Never, bucket_in_host);
  }
  return *api;
}

bool S3Client::learn_region(const std::string& bucket, const aws::Failure& failure) {
  static const std::string header = "x-amz-bucket-region";
  const HttpResponseCode code = failure.GetResponseCode();
  if (code != HttpResponseCode::MOVED_PERMANENTLY && code != HttpResponseCode::TEMPORARY_REDIRECT &&
      code != HttpResponseCode::BAD_REQUEST) {
    return false;
  }
  const auto region_in = [](const aws::Failure& reply) {
    return reply.ResponseHeaderExists(header) ? reply.GetResponseHeaders().at(header) : "";
  };
  std::string region = region_in(failure);
  if (region.empty()) {
    // Only this call is sure to name the region, even when it is denied.
    const auto head = connect(bucket).HeadBucket(Aws::S3::Model::HeadBucketRequest().WithBucket(bucket));
    region = head.IsSuccess() ? head.GetResult().GetBucketRegion() : region_in(head.GetError());
  }
  if (region.empty()) return false;
  const std::scoped_lock lock(mutex_);
  bucket_regions_[bucket] = region;
  return true;
}

}  // namespace freshet::storage
