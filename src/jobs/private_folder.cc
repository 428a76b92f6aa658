#include "jobs/private_folder.h"

#include <sys/stat.h>

#include "base/io_error.h"

namespace freshet::jobs {

PrivateFolder::PrivateFolder(std::filesystem::path folder) : path(std::move(folder)) {
  std::filesystem::remove_all(path);
  if (mkdir(path.c_str(), S_IRWXU) != 0) refuse_io("make", path.string(), errno);
}

PrivateFolder::~PrivateFolder() {
  std::error_code left_for_next_time;
  std::filesystem::remove_all(path, left_for_next_time);
}

}  // namespace freshet::jobs
