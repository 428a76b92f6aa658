#include "storage/local_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>
#include <system_error>
#include <vector>

#include "base/durable.h"
#include "base/ids.h"
#include "base/io_error.h"
#include "storage/url.h"

namespace freshet::storage {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

[[noreturn]] void fail_changed(const fs::path& path) {
  fail(ErrorKind::conflict, "{} changed or was removed while it was being read", path.string());
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags) : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

bool leads_nowhere(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

// Nothing if there is no such file, or it is a link that leads nowhere.
std::optional<Status> status_of(const fs::path& path) {
  Status status{};
  if (::stat(path.c_str(), &status) == 0) return status;
  if (leads_nowhere(errno)) return std::nullopt;
  refuse_io("read", path);
}

ObjectInfo describe(std::string url, const Status& status) {
  const int64_t nanos = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  return {std::move(url), status.st_size, from_micros(nanos / 1000),
          std::to_string(status.st_size) + '-' + std::to_string(nanos)};
}

class LocalReader final : public ObjectReader {
 public:
  explicit LocalReader(ObjectInfo object)
      : object_(std::move(object)), path_(local_path(object_.url)), file_(path_, O_RDONLY) {
    if (!file_.is_open() && errno != ENOENT) refuse_io("read", path_);
    if (!file_.is_open() || ::fstat(file_.number(), &opened_) != 0) fail_changed(path_);
    const std::string version = describe("", opened_).version;
    if (object_.version.empty()) object_.version = version;
    if (version != object_.version || opened_.st_size != object_.size) fail_changed(path_);
  }

  int64_t size() const override { return object_.size; }

  void read(int64_t offset, std::span<char> out) override {
    while (!out.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(::pread(file_.number(), out.data(), out.size(), offset));
      if (count < 0) refuse_io("read", path_);
      if (count == 0) fail_changed(path_);
      offset += count;
      out = out.subspan(count);
    }
    // After every read, because some formats read their last bytes first.
    const std::optional<Status> status = status_of(path_);
    if (!status || status->st_ino != opened_.st_ino || describe("", *status).version != object_.version) {
      fail_changed(path_);
    }
  }

 private:
  ObjectInfo object_;
  fs::path path_;
  Descriptor file_;
  Status opened_{};
};

// Looks files up by their folder's descriptor, which spares the system the walk of each whole path.
class Lister {
 public:
  explicit Lister(const std::function<bool(ObjectInfo)>& visit) : visit_(visit) {}

  // Returns false once the visitor has had enough.
  bool walk(const fs::path& folder, const Status& status, std::string_view name_prefix) {
    const std::pair identity(status.st_dev, status.st_ino);
    if (std::ranges::contains(ancestors_, identity)) return true;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(folder.c_str()), ::closedir);
    if (!entries && errno == ENOENT) return true;
    if (!entries) refuse_io("list", folder);
    ancestors_.push_back(identity);
    const std::string url = "file://" + (folder / "").native();
    for (errno = 0; const dirent* entry = ::readdir(entries.get()); errno = 0) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == ".." || !name.starts_with(name_prefix)) continue;
      Status found{};
      if (::fstatat(::dirfd(entries.get()), entry->d_name, &found, 0) != 0) {
        if (const int error = errno; !leads_nowhere(error)) refuse_io("read", folder / name, error);
        continue;
      }
      if (S_ISDIR(found.st_mode) && !walk(folder / name, found, "")) return false;
      if (S_ISREG(found.st_mode) && !visit_(describe(url + entry->d_name, found))) return false;
    }
    if (errno != 0 && errno != ENOENT) refuse_io("list", folder);
    ancestors_.pop_back();
    return true;
  }

 private:
  const std::function<bool(ObjectInfo)>& visit_;
  std::vector<std::pair<dev_t, ino_t>> ancestors_;
};

fs::path absolute_path(std::string_view url) { return fs::absolute(local_path(url)); }

class LocalStore final : public ObjectStore {
 public:
  void list(const std::string& prefix, const std::function<bool(ObjectInfo)>& visit) override {
    const fs::path path = absolute_path(prefix);
    const std::optional<Status> folder = status_of(path.parent_path());
    if (folder && S_ISDIR(folder->st_mode)) Lister(visit).walk(path.parent_path(), *folder, path.filename().native());
  }

  FolderListing list_folder(const std::string& folder) override {
    FolderListing listing;
    const fs::path path = absolute_path(folder);
    std::error_code error;
    for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      const std::optional<Status> status = status_of(entry->path());
      if (status && S_ISDIR(status->st_mode)) listing.folders.push_back(entry->path().filename());
      if (status && S_ISREG(status->st_mode))
        listing.objects.push_back(describe("file://" + entry->path().native(), *status));
    }
    if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
      refuse_io("list", path, error.value());
    return listing;
  }

  std::optional<ObjectInfo> stat(const std::string& url) override {
    const std::optional<Status> status = status_of(local_path(url));
    if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
    return describe(url, *status);
  }

  std::shared_ptr<ObjectReader> open(const ObjectInfo& object) override {
    return std::make_shared<LocalReader>(object);
  }

  std::string get(const std::string& url) override {
    const std::optional<ObjectInfo> object = stat(url);
    if (!object) refuse_io("read", local_path(url), ENOENT);
    std::string bytes(object->size, '\0');
    LocalReader(*object).read(0, bytes);
    return bytes;
  }

  void put(const std::string& url, std::string_view bytes) override {
    const fs::path path = staging_path(url, {});
    const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file.is_open()) refuse_io("write", path);
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(::write(file.number(), bytes.data(), bytes.size()));
      if (count < 0) refuse_io("write", path);
      bytes.remove_prefix(count);
    }
    make_durable(file, path);
  }

  bool create(const std::string& url, std::string_view bytes) override {
    const fs::path path = absolute_path(url);
    const fs::path draft = path.parent_path() / std::format(".{}.tmp", random_uuid());
    put(draft, bytes);
    const int failure = ::link(draft.c_str(), path.c_str()) == 0 ? 0 : errno;
    ::unlink(draft.c_str());
    if (failure != 0 && failure != EEXIST) refuse_io("write", path, failure);
    sync_folder(path.parent_path());
    if (failure == 0) return true;
    std::ostringstream existing;
    existing << std::ifstream(path, std::ios::binary).rdbuf();
    return existing.view() == bytes;
  }

  fs::path staging_path(const std::string& url, const fs::path& /*scratch*/) override {
    fs::path path = absolute_path(url);
    const std::scoped_lock lock(mutex_);
    make_folder(path.parent_path());
    return path;
  }

  void publish(const fs::path& staged, const std::string& url) override {
    const fs::path path = staging_path(url, {});
    if (staged != path && ::rename(staged.c_str(), path.c_str()) != 0) refuse_io("write", path);
    make_durable(Descriptor(path, O_RDONLY), path);
  }

  void remove(std::span<const std::string> urls) override {
    std::set<fs::path> folders;
    for (const std::string& url : urls) {
      const fs::path path = absolute_path(url);
      if (::unlink(path.c_str()) != 0 && errno != ENOENT && errno != ENOTDIR) refuse_io("delete", path);
      // Also if it was gone already, since whoever deleted it may have died before syncing that.
      folders.insert(path.parent_path());
    }
    for (const fs::path& folder : folders) {
      if (const std::optional<Status> status = status_of(folder); status && S_ISDIR(status->st_mode))
        sync_folder(folder);
    }
  }

 private:
  void make_folder(const fs::path& folder) {
    if (status_of(folder)) return;
    make_folder(folder.parent_path());
    if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) refuse_io("create the folder", folder);
    durable_folders_.erase(folder);
  }

  // A folder that exists may have been made by a process that died before syncing it, so each one is synced into its
  // parent once, whoever made it.
  void make_durable(const Descriptor& file, const fs::path& path) {
    if (!file.is_open() || ::fsync(file.number()) != 0) refuse_io("write", path);
    sync_folder(path.parent_path());
    const std::scoped_lock lock(mutex_);
    for (fs::path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
      if (durable_folders_.contains(folder)) continue;
      sync_folder(folder.parent_path());
      durable_folders_.insert(folder);
    }
  }

  std::mutex mutex_;
  std::set<fs::path> durable_folders_;
};

}  // namespace

std::shared_ptr<ObjectStore> local_store() {
  static const auto store = std::make_shared<LocalStore>();
  return store;
}

}  // namespace freshet::storage
