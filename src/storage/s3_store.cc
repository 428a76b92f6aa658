#include "storage/s3_store.h"

#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectsRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <map>
#include <ranges>
#include <semaphore>
#include <sstream>

#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "storage/local_store.h"
#include "storage/read_ahead.h"
#include "storage/s3_client.h"
#include "storage/s3_probe.h"
#include "storage/transfer_buffer.h"
#include "storage/url.h"

namespace freshet::storage {
namespace {

namespace model = Aws::S3::Model;
using Aws::Http::HttpResponseCode;

constexpr int64_t kMostParts = 10'000;
constexpr size_t kPartsAtOnce = 8;  // Of all a store's uploads together, since each is held in memory.
constexpr size_t kKeysPerDelete = 1'000;

// Writes a reply straight to where its bytes are wanted. Its start is also kept, for the SDK to read if it is an error.
class DirectReply final : public Aws::IOStream {
 public:
  explicit DirectReply(std::span<char> out) : Aws::IOStream(nullptr), buffer_(out) { rdbuf(&buffer_); }

  size_t received() const { return buffer_.received; }

 private:
  struct Buffer final : std::stringbuf {
    static constexpr size_t kErrorBytes = 16 << 10;

    explicit Buffer(std::span<char> place) : out(place) {}

    std::streamsize xsputn(const char* data, std::streamsize count) override {
      if (received < kErrorBytes) std::stringbuf::xsputn(data, count);
      if (received < out.size()) std::string_view(data, count).copy(&out[received], out.size() - received);
      received += count;
      return count;
    }

    std::span<char> out;
    size_t received = 0;
  };

  Buffer buffer_;
};

// A stretch of a staged file, read once fewer than `kPartsAtOnce` others are held.
class StagedPart {
 public:
  using Slots = std::counting_semaphore<kPartsAtOnce>;

  StagedPart(Slots& slots, ObjectReader& file, int64_t offset, int64_t size) : slot_(acquired(slots)), bytes_(size) {
    file.read(offset, bytes_.span());
  }

  std::string_view bytes() const { return bytes_.text(); }

 private:
  struct Release {
    void operator()(Slots* slots) const { slots->release(); }
  };

  static Slots* acquired(Slots& slots) {
    slots.acquire();
    return &slots;
  }

  std::unique_ptr<Slots, Release> slot_;
  TransferBuffer bytes_;
};

// Listings and headers disagree on the quotes with some servers.
std::string version_of(std::string etag) {
  std::erase(etag, '"');
  return etag;
}

Timestamp time_of(const Aws::Utils::DateTime& time) { return from_micros(time.Millis() * 1000); }

class S3Store final : public ObjectStore, public std::enable_shared_from_this<S3Store> {
 public:
  explicit S3Store(S3Options options) : client_(std::move(options)) {}

  void list(const std::string& prefix, const std::function<bool(ObjectInfo)>& visit) override {
    walk(prefix, visit, nullptr);
  }

  FolderListing list_folder(const std::string& folder) override {
    FolderListing listing;
    const auto keep = [&](ObjectInfo object) {
      listing.objects.push_back(std::move(object));
      return true;
    };
    walk(join_url(folder, ""), keep, &listing.folders);
    return listing;
  }

  std::optional<ObjectInfo> stat(const std::string& url) override {
    if (split_s3_url(url).key.empty()) return std::nullopt;
    auto outcome = client_.send(&S3Api::HeadObject, client_.request_for<model::HeadObjectRequest>(url));
    if (failed_with(outcome, HttpResponseCode::NOT_FOUND)) return std::nullopt;
    const auto head = client_.require(std::move(outcome), "read", url);
    return ObjectInfo{url, head.GetContentLength(), time_of(head.GetLastModified()), version_of(head.GetETag())};
  }

  std::shared_ptr<ObjectReader> open(const ObjectInfo& object) override {
    return read_ahead_reader(object.size, [store = shared_from_this(), object](int64_t offset, std::span<char> out) {
      store->fetch(object, offset, out);
    });
  }

  std::string get(const std::string& url) override {
    return take_body(client_.require(client_.send(&S3Api::GetObject, client_.request_for<model::GetObjectRequest>(url)),
                                     "read", url),
                     url);
  }

  void put(const std::string& url, std::string_view bytes) override {
    check_writable(url);
    auto request = client_.request_for<model::PutObjectRequest>(url);
    set_body(request, bytes);
    client_.require(client_.send(&S3Api::PutObject, request), "write", url);
  }

  // The object in the way may be that of an earlier try, whose reply was lost.
  bool create(const std::string& url, std::string_view bytes) override {
    check_writable(url);
    auto request = client_.request_for<model::PutObjectRequest>(url);
    set_body(request.WithIfNoneMatch("*"), bytes);
    auto outcome = client_.send(&S3Api::PutObject, request);
    if (failed_with(outcome, HttpResponseCode::PRECONDITION_FAILED)) return get(url) == bytes;
    client_.require(std::move(outcome), "write", url);
    return true;
  }

  std::filesystem::path staging_path(const std::string& url, const std::filesystem::path& scratch) override {
    check_writable(url);
    return local_store()->staging_path(file_url(scratch / random_uuid()), {});
  }

  void publish(const std::filesystem::path& staged, const std::string& url) override {
    check_writable(url);
    const std::string staged_url = file_url(staged);
    const std::optional<ObjectInfo> file = local_store()->stat(staged_url);
    if (!file || file->size <= kWholeObject) {
      put(url, local_store()->get(staged_url));
    } else if (file->size <= 2 * kPartBytes) {
      put(url, StagedPart(part_slots_, *local_store()->open(*file), 0, file->size).bytes());
    } else {
      upload_in_parts(*local_store()->open(*file), url);
    }
    local_store()->remove({&staged_url, 1});
  }

  void remove(std::span<const std::string> urls) override {
    std::map<std::string, std::vector<model::ObjectIdentifier>> by_bucket;
    for (const std::string& url : urls) {
      check_writable(url);
      const auto [bucket, key] = split_s3_url(url);
      by_bucket[bucket].emplace_back().SetKey(key);
    }
    for (const auto& [bucket, objects] : by_bucket) {
      for (const auto some : objects | std::views::chunk(kKeysPerDelete)) {
        model::DeleteObjectsRequest request;
        request.WithBucket(bucket).WithDelete(
            model::Delete().WithObjects(std::vector(some.begin(), some.end())).WithQuiet(true));
        const auto result =
            client_.require(client_.send(&S3Api::DeleteObjects, request), "delete from", s3_url(bucket, ""));
        for (const model::Error& error : result.GetErrors()) {
          if (error.GetCode() == "NoSuchKey") continue;
          const auto kind = error.GetCode() == "AccessDenied" ? aws::Fault::Kind::denied : aws::Fault::Kind::server;
          client_.throw_fault({kind, error.GetCode(), error.GetMessage()}, "delete", s3_url(bucket, error.GetKey()));
        }
      }
    }
  }

  std::vector<std::string> missing_permissions(const std::string& prefix, StoreUse use) override {
    if (use == StoreUse::write || use == StoreUse::remove) check_writable(prefix);
    return missing_s3_permissions(client_, prefix, use);
  }

 private:
  // With `folders`, it lists one level, and puts the names of the folders there.
  void walk(const std::string& prefix, const std::function<bool(ObjectInfo)>& visit,
            std::vector<std::string>* folders) {
    const auto [bucket, key] = split_s3_url(prefix);
    const std::string root = join_url(prefix.substr(0, prefix.size() - key.size()), "");
    model::ListObjectsV2Request request;
    request.WithBucket(bucket).WithPrefix(key).WithEncodingType(model::EncodingType::url);
    if (folders) request.SetDelimiter("/");
    while (true) {
      const auto page = client_.require(client_.send(&S3Api::ListObjectsV2, request), "list", prefix);
      const bool encoded = page.GetEncodingType() == model::EncodingType::url;
      const auto decoded = [&](const std::string& name) {
        return encoded ? Aws::Utils::StringUtils::URLDecode(name.c_str()) : name;
      };
      for (const model::CommonPrefix& folder : page.GetCommonPrefixes()) {
        const std::string name = decoded(folder.GetPrefix());
        if (folders && name.size() > key.size() + 1)
          folders->push_back(name.substr(key.size(), name.size() - key.size() - 1));
      }
      for (const model::Object& object : page.GetContents()) {
        const std::string name = decoded(object.GetKey());
        if (name.ends_with('/') && object.GetSize() == 0) continue;  // A console's stand-in for a folder.
        if (!visit({root + name, object.GetSize(), time_of(object.GetLastModified()), version_of(object.GetETag())}))
          return;
      }
      if (!page.GetIsTruncated()) return;
      if (page.GetNextContinuationToken().empty())
        refuse("Cannot list {}: the server does not support ListObjectsV2", prefix);
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
  }

  void check_writable(const std::string& url) const {
    const S3Options& options = client_.options();
    if (options.read_only) refuse("Cannot change {}: the connection {} is READ_ONLY.", url, options.aws.connection);
  }

  void fetch(const ObjectInfo& object, int64_t offset, std::span<char> out) {
    const int64_t length = std::ssize(out);
    auto request = client_.request_for<model::GetObjectRequest>(object.url);
    const std::string range = std::format("{}-{}", offset, offset + length - 1);
    request.SetRange("bytes=" + range);
    if (!object.version.empty()) request.SetIfMatch('"' + object.version + '"');
    request.SetResponseStreamFactory([out] { return Aws::New<DirectReply>("freshet", out); });
    auto outcome = client_.send(&S3Api::GetObject, request);
    if (!failed_with(outcome, HttpResponseCode::NOT_FOUND) &&
        !failed_with(outcome, HttpResponseCode::PRECONDITION_FAILED) &&
        !failed_with(outcome, HttpResponseCode::REQUESTED_RANGE_NOT_SATISFIABLE)) {
      const auto result = client_.require(std::move(outcome), "read", object.url);
      // A server may answer a range that covers everything as if none had been asked for.
      const bool as_asked = result.GetContentRange().empty()
                                ? length == object.size
                                : result.GetContentRange() == std::format("bytes {}/{}", range, object.size);
      if (as_asked && result.GetContentLength() == length) {
        if (dynamic_cast<const DirectReply&>(result.GetBody()).received() == out.size()) return;
        fail(ErrorKind::transient, "Cannot read {}: the reply was cut short", object.url);
      }
    }
    fail(ErrorKind::conflict, "{} changed or was removed while it was being read", object.url);
  }

  void upload_in_parts(ObjectReader& file, const std::string& url) {
    const auto create = client_.request_for<model::CreateMultipartUploadRequest>(url);
    const std::string upload =
        client_.require(client_.send(&S3Api::CreateMultipartUpload, create), "write", url).GetUploadId();
    try {
      const int64_t part_bytes = std::max(kPartBytes, file.size() / kMostParts + 1);
      std::vector<model::CompletedPart> parts((file.size() + part_bytes - 1) / part_bytes);
      parallel_for(parts.size(), kPartsAtOnce, [&](size_t index) {
        const int number = static_cast<int>(index) + 1;
        const int64_t offset = (number - 1) * part_bytes;
        const StagedPart part(part_slots_, file, offset, std::min(part_bytes, file.size() - offset));
        auto request = client_.request_for<model::UploadPartRequest>(url);
        set_body(request.WithUploadId(upload).WithPartNumber(number), part.bytes());
        parts[index].WithPartNumber(number).WithETag(
            client_.require(client_.send(&S3Api::UploadPart, request), "write", url).GetETag());
      });
      auto complete = client_.request_for<model::CompleteMultipartUploadRequest>(url);
      complete.WithUploadId(upload).WithMultipartUpload(model::CompletedMultipartUpload().WithParts(std::move(parts)));
      client_.require(client_.send(&S3Api::CompleteMultipartUpload, complete), "write", url);
    } catch (const Error&) {
      // Parts are billed until the upload is aborted. If that fails too, the first failure is the one to report.
      client_.send(&S3Api::AbortMultipartUpload,
                   client_.request_for<model::AbortMultipartUploadRequest>(url).WithUploadId(upload));
      throw;
    }
  }

  S3Client client_;
  StagedPart::Slots part_slots_{kPartsAtOnce};
};

}  // namespace

std::shared_ptr<ObjectStore> s3_store(S3Options options) { return std::make_shared<S3Store>(std::move(options)); }

}  // namespace freshet::storage
