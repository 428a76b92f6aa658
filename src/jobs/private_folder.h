// For files that hold secrets.
#pragma once

#include <filesystem>

namespace freshet::jobs {

// A new folder that only its owner may enter. It is deleted with this object.
class PrivateFolder {
 public:
  explicit PrivateFolder(std::filesystem::path folder);
  PrivateFolder(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const std::filesystem::path path;
};

}  // namespace freshet::jobs
