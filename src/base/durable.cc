#include "base/durable.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/io_error.h"

namespace freshet {

void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int error = descriptor >= 0 && fsync(descriptor) == 0 ? 0 : errno;
  if (descriptor >= 0) close(descriptor);
  // A folder far above ours may be unreadable, or on a file system that has nothing to sync.
  if (error != 0 && error != EACCES && error != EINVAL && error != EROFS) refuse_io("write", folder, error);
}

void sync_folder_and_parents(const std::filesystem::path& folder) {
  std::filesystem::path path = std::filesystem::absolute(folder);
  for (sync_folder(path); path.has_relative_path(); sync_folder(path)) path = path.parent_path();
}

}  // namespace freshet
