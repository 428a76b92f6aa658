#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "cli/commands.h"
#include "cli/console.h"
#include "jobs/cluster/executor.h"
#include "session/checks.h"

namespace freshet::cli {
namespace {

void prepare_process() {
  // A closed pipe or a full quota is reported by the write that meets it.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If a standard stream is closed, the next file opened would take its number and receive what is printed.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

Exit dispatch(const Arguments& arguments) {
  switch (arguments.command) {
    case Command::run:
      return run_command(arguments);
    case Command::serve:
      return serve_command(arguments);
    case Command::audit:
      return audit_command(arguments);
    case Command::sql:
      return sql_command(arguments);
    case Command::check:
      return check_command(arguments);
    case Command::status:
      return status_command(arguments);
    case Command::token:
      return token_command(arguments);
    case Command::backup:
      return backup_command(arguments);
    case Command::restore:
      return restore_command(arguments);
    case Command::executor:
      jobs::serve_tasks(Channel(STDIN_FILENO), arguments.home);
    case Command::option_reference:
      print_output(session::option_reference());
      return Exit::success;
  }
  std::unreachable();
}

}  // namespace
}  // namespace freshet::cli

int main(int argc, char** argv) {
  using namespace freshet::cli;
  prepare_process();
  try {
    const std::expected<Arguments, Exit> arguments = parse_arguments(argc, argv);
    return std::to_underlying(arguments ? dispatch(*arguments) : arguments.error());
  } catch (const std::exception& error) {
    print_error(explain(error));
    return std::to_underlying(Exit::failure);
  }
}
