#include "hudi/locks/lock_object.h"

#include <mutex>

#include "base/io_error.h"
#include "hudi/locks/open_file.h"
#include "storage/swapped_object.h"
#include "storage/url.h"

namespace freshet::hudi {
namespace {

class S3LockObject final : public LockObject {
 public:
  S3LockObject(storage::S3Options options, std::string url) : object_(std::move(options), std::move(url)) {}

  std::optional<Content> read() override {
    return object_.read().transform([](storage::SwappedObject::Content content) {
      return Content{.bytes = std::move(content.bytes), .version = std::move(content.version)};
    });
  }

  std::optional<std::string> swap(const std::string& version, std::string_view bytes) override {
    return object_.swap(version, bytes);
  }

 private:
  storage::SwappedObject object_;
};

// A file's content is its version. Its writer keeps an flock on it, to show that it lives.
class LocalLockObject final : public LockObject {
 public:
  explicit LocalLockObject(std::filesystem::path path) : path_(std::move(path)) {}

  std::optional<Content> read() override {
    const std::optional<OpenFile> file = OpenFile::existing(path_);
    const std::string bytes = file ? file->read() : "";
    // A power cut can leave it empty, or with its size but not its bytes.
    if (!file || bytes.find_first_not_of('\0') == std::string::npos) return std::nullopt;
    // A living writer lets go of a file only after replacing it, hence the second test.
    return Content{bytes, bytes, !file->is_flocked_by_another() && file->is_in_place()};
  }

  std::optional<std::string> swap(const std::string& version, std::string_view bytes) override {
    const std::scoped_lock threads(mutex_);
    const OpenFile guard = OpenFile::existing_or_created(path_.string() + ".guard");
    if (!guard.try_flock(std::chrono::seconds(1))) return std::nullopt;
    if (read().value_or(Content{}).version != version) return std::nullopt;

    const std::filesystem::path draft = path_.string() + ".draft";
    std::error_code error;
    std::filesystem::remove(draft, error);
    OpenFile file = OpenFile::existing_or_created(draft);
    if (!file.try_flock()) return std::nullopt;
    file.write(bytes);
    std::filesystem::rename(draft, path_, error);
    if (error) refuse_io("replace", path_, error.value());
    written_ = std::move(file);
    return std::string(bytes);
  }

 private:
  std::filesystem::path path_;
  std::mutex mutex_;
  std::optional<OpenFile> written_;
};

}  // namespace

std::shared_ptr<LockObject> lock_object(const std::string& url, storage::S3Options options) {
  if (storage::is_s3_url(url)) return std::make_shared<S3LockObject>(std::move(options), url);
  return std::make_shared<LocalLockObject>(storage::local_path(url));
}

}  // namespace freshet::hudi
