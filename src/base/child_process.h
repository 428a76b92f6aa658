// Another program, in a process group of its own.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace freshet {

struct Launch {
  std::vector<std::string> arguments;  // The first is the program, which is looked for in PATH.
  int input = -1;                      // A descriptor. Without one it reads nothing.
  std::filesystem::path output;        // A file to append to. Without one it writes to our standard error.
};

// For one thread at a time.
class ChildProcess {
 public:
  // Throws `user` if the program cannot be started.
  explicit ChildProcess(const Launch& launch);
  ChildProcess(const ChildProcess&) = delete;
  // Kills all that is left of the group.
  ~ChildProcess();

  // How it ended, as in "ended with status 1". Nothing if it is still running after so long.
  std::optional<std::string> ending(std::chrono::milliseconds patience = {}) const;

 private:
  pid_t id_ = 0;
};

}  // namespace freshet
