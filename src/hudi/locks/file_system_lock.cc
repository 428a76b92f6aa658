// Freshet adds two flocks, which Hudi does not see. One on the lock file shows that its holder lives. One on the folder
// makes looking at the file and deleting it one step, or a slow process could delete the lock of a quicker one.
#include "hudi/locks/file_system_lock.h"

#include "base/io_error.h"
#include "base/log.h"
#include "hudi/locks/lease.h"
#include "hudi/locks/lock_wait.h"
#include "hudi/locks/open_file.h"

namespace freshet::hudi {
namespace {

constexpr std::chrono::seconds kFlockPatience(5);

// Nothing if it is still busy after `patience`, or gone.
std::optional<OpenFile> guard_folder_of(const std::filesystem::path& file, std::chrono::milliseconds patience) {
  std::optional<OpenFile> folder = OpenFile::existing(file.parent_path());
  return folder && folder->try_flock(patience) ? std::move(folder) : std::nullopt;
}

void delete_lock_file(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove(path.parent_path() / ".lock.crc", error);  // Hadoop would check the next lock against it.
  std::filesystem::remove(path, error);
  if (error) refuse_io("delete", path, error.value());
}

class FileClaim final : public Claim {
 public:
  FileClaim(std::filesystem::path path, OpenFile file, std::string holder)
      : path_(std::move(path)), file_(std::move(file)), holder_(std::move(holder)) {}

  bool renew() override {
    const std::optional<OpenFile> guard = guard_folder_of(path_, kFlockPatience);
    if (!is_ours()) return false;
    if (!guard) refuse_io("lock", path_.parent_path(), EWOULDBLOCK);
    file_.touch();
    return true;
  }

  void release() override {
    const std::optional<OpenFile> guard = guard_folder_of(path_, kFlockPatience);
    if (!is_ours()) return;
    if (!guard) refuse_io("lock", path_.parent_path(), EWOULDBLOCK);
    delete_lock_file(path_);
  }

 private:
  // Hadoop looks for a local file and then creates it in a second step, so it may have written over ours.
  bool is_ours() const { return file_.is_in_place() && file_.read() == holder_; }

  std::filesystem::path path_;
  OpenFile file_;
  std::string holder_;
};

bool is_abandoned(const OpenFile& file, std::chrono::milliseconds expiry) {
  if (expiry.count() > 0 && std::chrono::system_clock::now() - file.modified() > expiry) return true;
  return is_freshet_on_this_machine(file.read()) && !file.is_flocked_by_another();
}

// Hudi leaves the file empty, or describes a thread in JSON.
std::string holder_of(const OpenFile& file) {
  const std::string content = file.read();
  return content.starts_with('{') ? "" : content.substr(0, content.find('\n'));
}

bool break_if_abandoned(const std::filesystem::path& path, const OpenFile& file, std::chrono::milliseconds expiry) {
  if (!is_abandoned(file, expiry)) return false;
  const std::optional<OpenFile> guard = guard_folder_of(path, {});
  if (!guard || !is_abandoned(file, expiry) || !file.is_in_place()) return false;
  delete_lock_file(path);
  log_warning(std::format("Deleted the abandoned lock {}.", path.string()));
  return true;
}

}  // namespace

TakeLock file_system_lock(const std::filesystem::path& folder, std::chrono::milliseconds expiry, LockTerms terms) {
  if (expiry.count() > 0) terms.lease = std::min(terms.lease, expiry);
  return [path = folder / "lock", expiry, terms = std::move(terms)] {
    LockWait wait(terms, path.string(), std::chrono::milliseconds(100));
    const std::string holder = new_holder_name();
    while (true) {
      const std::optional<OpenFile> held = OpenFile::existing(path);
      // It appears with its flock, so a file that has our name and no flock can only be a dead process's.
      if (auto file = held ? std::nullopt : OpenFile::created(path, holder))
        return keep_renewed(std::make_unique<FileClaim>(path, std::move(*file), holder), terms);
      if (held && break_if_abandoned(path, *held, expiry)) continue;
      wait.pause(held ? holder_of(*held) : "",
                 expiry.count() > 0 ? "" : "If that writer is dead, delete the file or set LOCK_EXPIRY.");
    }
  };
}

}  // namespace freshet::hudi
