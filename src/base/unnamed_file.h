// A scratch file that has no name, so that a crash leaves nothing behind.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

namespace freshet {

using UnnamedFile = std::unique_ptr<FILE, int (*)(FILE*)>;

// For reading and writing. Null, with `errno` set, if it cannot be made.
inline UnnamedFile make_unnamed_file(const std::filesystem::path& folder) {
  std::string name = folder / "unnamed-XXXXXX";
  const int descriptor = mkstemp(name.data());
  return {descriptor >= 0 && unlink(name.c_str()) == 0 ? fdopen(descriptor, "w+b") : nullptr, std::fclose};
}

}  // namespace freshet
