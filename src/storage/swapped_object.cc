#include "storage/swapped_object.h"

#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/PutObjectRequest.h>

#include "storage/s3_client.h"

namespace freshet::storage {
namespace {

template <class Outcome>
bool found_no_key(const Outcome& outcome) {
  return !outcome.IsSuccess() && outcome.GetError().GetErrorType() == Aws::S3::S3Errors::NO_SUCH_KEY;
}

}  // namespace

SwappedObject::SwappedObject(S3Options options, std::string url)
    : client_(std::make_shared<S3Client>(std::move(options))), url_(std::move(url)) {}

std::optional<SwappedObject::Content> SwappedObject::read() const {
  auto outcome = client_->send(&S3Api::GetObject, client_->request_for<Aws::S3::Model::GetObjectRequest>(url_));
  if (found_no_key(outcome)) return std::nullopt;
  const auto result = client_->require(std::move(outcome), "read", url_);
  return Content{take_body(result, url_), result.GetETag()};
}

std::optional<std::string> SwappedObject::swap(const std::string& version, std::string_view bytes) const {
  if (const S3Options& options = client_->options(); options.read_only)
    refuse("Cannot change {}: the connection {} is READ_ONLY.", url_, options.aws.connection);
  auto request = client_->request_for<Aws::S3::Model::PutObjectRequest>(url_);
  version.empty() ? request.SetIfNoneMatch("*") : request.SetIfMatch(version);
  set_body(request, bytes);
  auto outcome = client_->send(&S3Api::PutObject, request);
  if (failed_with(outcome, Aws::Http::HttpResponseCode::PRECONDITION_FAILED) ||
      failed_with(outcome, Aws::Http::HttpResponseCode::CONFLICT) || found_no_key(outcome)) {
    return std::nullopt;
  }
  return client_->require(std::move(outcome), "write", url_).GetETag();
}

}  // namespace freshet::storage
