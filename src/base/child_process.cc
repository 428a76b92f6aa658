#include "base/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/io_error.h"

namespace freshet {

ChildProcess::ChildProcess(const Launch& launch) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (launch.input >= 0) {
    posix_spawn_file_actions_adddup2(&files, launch.input, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  if (!launch.output.empty())
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, launch.output.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  // Not every library marks its own, and a child that held a database's socket would keep its session alive.
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (const int number = std::stoi(open.path().filename()); number > STDERR_FILENO)
      posix_spawn_file_actions_addclose(&files, number);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = launch.arguments;
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  const int error = posix_spawnp(&id_, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) refuse_io("start", arguments[0], error);
}

ChildProcess::~ChildProcess() {
  kill(-id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

// The process is not reaped here, so that its id cannot become another group's.
std::optional<std::string> ChildProcess::ending(std::chrono::milliseconds patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (siginfo_t state{};; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    waitid(P_PID, id_, &state, WEXITED | WNOHANG | WNOWAIT);
    if (state.si_pid != 0)
      return std::format("{} {}", state.si_code == CLD_EXITED ? "ended with status" : "was killed by signal",
                         state.si_status);
    if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
  }
}

}  // namespace freshet
