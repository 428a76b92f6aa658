#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/remote.h"
#include "cli/script.h"
#include "cli/sending.h"

namespace freshet::cli {

Exit sql_command(const Arguments& arguments) {
  if (!arguments.text && isatty(STDIN_FILENO)) return run_shell(arguments);
  const bool is_piped = arguments.text.value_or("-") == "-";
  if (!arguments.server_url.empty()) {
    Remote(arguments).execute(is_piped ? read_script_file("-") : *arguments.text, is_piped ? "<stdin>" : "<input>");
    return Exit::success;
  }
  Script script;
  if (is_piped) {
    script.add_file("-", arguments.variables);
  } else {
    script.add_text(*arguments.text, arguments.variables);
  }
  jobs::HomeSettings settings = arguments.home;
  settings.only_reads = std::ranges::all_of(script.statements(), session::only_reads);
  settings.dry_run = settings.only_reads && !std::filesystem::exists(settings.folder);
  if (settings.dry_run) print_notice(missing_home_message(arguments));
  jobs::Home home(settings);
  script.check_syntax(home.engine);
  session::Session session(home);
  jobs::Courier courier(home, jobs::Courier::Heartbeats::none);
  with_events_sent(courier, [&] {
    for (const sql::Statement& statement : script.statements()) script.execute(statement, session, arguments.format);
  });
  return Exit::success;
}

}  // namespace freshet::cli
