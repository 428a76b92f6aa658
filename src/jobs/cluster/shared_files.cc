#include "jobs/cluster/shared_files.h"

#include <arrow/util/compression.h>

#include "base/io_error.h"
#include "connectors/locations.h"
#include "formats/arrow_schema.h"
#include "storage/read_ahead.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

// Its frames have a checksum of their header and an end mark, so a file that is cut short is noticed.
std::unique_ptr<arrow::util::Codec> blob_codec() {
  return unwrap(arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
}

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

}  // namespace

void SharedFolder::remove(connectors::Connections& connections) const {
  if (!storage::is_s3_url(url)) {
    std::error_code error;
    std::filesystem::remove_all(storage::local_path(url), error);
    if (error) refuse_io("delete", storage::local_path(url), error.value());
    return;
  }
  const std::shared_ptr<storage::ObjectStore> store = connections.store(connection, url);
  std::vector<std::string> urls;
  store->list(url, [&](storage::ObjectInfo object) {
    urls.push_back(std::move(object.url));
    return true;
  });
  if (!urls.empty()) store->remove(urls);
}

BlobWriter::BlobWriter(connectors::Connections& connections, const SharedFolder& folder, std::string name,
                       std::filesystem::path scratch)
    : store_(connections.store(folder.connection, folder.url)),
      name_(std::move(name)),
      url_(folder.url + name_),
      scratch_(std::move(scratch)) {}

Blob BlobWriter::add(std::string_view bytes) {
  const auto codec = blob_codec();
  std::string stored(codec->MaxCompressedLen(std::ssize(bytes), bytes_of(bytes)), '\0');
  stored.resize(unwrap(codec->Compress(std::ssize(bytes), bytes_of(bytes), std::ssize(stored),
                                       reinterpret_cast<uint8_t*>(stored.data()))));
  const std::scoped_lock lock(mutex_);
  if (path_.empty()) file_.open(path_ = store_->staging_path(url_, scratch_), std::ios::binary);
  if (!(file_ << stored)) refuse_io("write", path_);
  return {name_, std::exchange(size_, size_ + std::ssize(stored)), std::ssize(stored), std::ssize(bytes)};
}

// A local file is not synced, as nothing that outlasts the run depends on it.
void BlobWriter::close() {
  if (!file_.is_open()) return;
  file_.close();
  if (!file_) refuse_io("write", path_);
  if (storage::is_s3_url(url_)) store_->publish(path_, url_);
}

storage::ObjectInfo BlobReader::find(const std::string& file) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = files_.find(file); known != files_.end()) return known->second;
  const std::optional<storage::ObjectInfo> object = store_->stat(folder_ + file);
  if (!object) {
    refuse(
        "A task has written {}, but another machine does not find it. Give the cluster a SHARED_LOCATION that all "
        "share.",
        connectors::file_name_of(folder_ + file));
  }
  return files_[file] = *object;
}

std::string BlobReader::read(const Blob& blob) {
  const std::shared_ptr<storage::ObjectReader> object = store_->open(find(blob.file));
  if (auto* remote = dynamic_cast<storage::RemoteReader*>(object.get()))
    remote->expect({{blob.offset, blob.offset + blob.stored_bytes}});
  std::string stored(blob.stored_bytes, '\0');
  object->read(blob.offset, stored);
  std::string bytes(blob.bytes, '\0');
  unwrap(blob_codec()->Decompress(blob.stored_bytes, bytes_of(stored), blob.bytes,
                                  reinterpret_cast<uint8_t*>(bytes.data())),
         ErrorKind::transient);
  return bytes;
}

}  // namespace freshet::jobs
