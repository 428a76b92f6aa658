#include "hudi/locks/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/ids.h"
#include "base/io_error.h"

namespace freshet::hudi {
namespace {

int create_with_folders(const std::filesystem::path& path, int flags) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) refuse_io("create", path.parent_path(), error.value());
  return open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
}

}  // namespace

std::optional<OpenFile> OpenFile::existing(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) return OpenFile(path, descriptor);
  if (errno != ENOENT) refuse_io("open", path);
  return std::nullopt;
}

std::optional<OpenFile> OpenFile::created(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path draft = path.parent_path() / std::format(".{}.tmp", random_uuid());
  OpenFile file(path, create_with_folders(draft, O_EXCL));
  if (file.descriptor_ < 0) refuse_io("create", path);
  int error = 0;
  try {
    if (!file.try_flock()) refuse_io("lock", path, EWOULDBLOCK);
    file.write(bytes);
    if (fdatasync(file.descriptor_) != 0 || link(draft.c_str(), path.c_str()) != 0) error = errno;
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  unlink(draft.c_str());
  if (error == EEXIST) return std::nullopt;
  if (error != 0) refuse_io("create", path, error);
  return file;
}

OpenFile OpenFile::existing_or_created(const std::filesystem::path& path) {
  const int descriptor = create_with_folders(path, 0);
  if (descriptor < 0) refuse_io("open", path);
  return {path, descriptor};
}

OpenFile::OpenFile(OpenFile&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

OpenFile& OpenFile::operator=(OpenFile&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool OpenFile::try_flock(std::chrono::milliseconds patience) const {
  constexpr std::chrono::milliseconds kStep(1);
  for (; flock(descriptor_, LOCK_EX | LOCK_NB) != 0; patience -= kStep) {
    if (errno != EWOULDBLOCK) refuse_io("lock", path_);
    if (patience < kStep) return false;
    std::this_thread::sleep_for(kStep);
  }
  return true;
}

bool OpenFile::is_flocked_by_another() const {
  if (flock(descriptor_, LOCK_SH | LOCK_NB) != 0) return true;
  flock(descriptor_, LOCK_UN);
  return false;
}

std::string OpenFile::read() const {
  std::string bytes(size_t{64} << 10, '\0');
  const ssize_t size = pread(descriptor_, bytes.data(), bytes.size(), 0);
  if (size < 0) refuse_io("read", path_);
  bytes.resize(size);
  return bytes;
}

void OpenFile::write(std::string_view bytes) const {
  const ssize_t size = pwrite(descriptor_, bytes.data(), bytes.size(), 0);
  if (size != std::ssize(bytes)) refuse_io("write", path_, size < 0 ? errno : ENOSPC);
}

void OpenFile::touch() const {
  if (futimens(descriptor_, nullptr) != 0) refuse_io("touch", path_);
}

std::chrono::system_clock::time_point OpenFile::modified() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) refuse_io("examine", path_);
  return std::chrono::system_clock::from_time_t(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

bool OpenFile::is_in_place() const {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor_, &opened) == 0 && stat(path_.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

}  // namespace freshet::hudi
