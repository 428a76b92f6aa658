#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "jobs/serve/serve.h"
#include "server/postgres/postgres_server.h"

namespace freshet::cli {
namespace {

// Clients open the home once more, as another process would. So their queries have threads and memory of their own,
// and the scheduler hears of their changes.
jobs::HomeSettings settings_for_clients(jobs::HomeSettings settings) {
  constexpr int64_t kShareOfMemory = 4;
  const int64_t whole =
      settings.memory_limit > 0 ? settings.memory_limit : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  settings.memory_limit = jobs::memory_per_run(whole, kShareOfMemory);
  return settings;
}

}  // namespace

Exit serve_command(const Arguments& arguments) {
  const std::stop_token stop = stop_on_signal();
  jobs::HomeSettings for_jobs = arguments.home;
  const jobs::HomeSettings for_clients = settings_for_clients(arguments.home);
  if (arguments.postgres && for_jobs.memory_limit > 0)
    for_jobs.memory_limit =
        jobs::memory_per_run(std::max<int64_t>(for_jobs.memory_limit - for_clients.memory_limit, 1), 1);
  jobs::Home home(jobs::serving_settings(for_jobs));
  std::optional<jobs::Home> clients_home;
  if (arguments.postgres) clients_home.emplace(for_clients);
  echo_log(arguments.log_format);

  server::Tokens tokens(home.settings.folder);
  std::optional<server::PostgresServer> postgres;
  if (clients_home) {
    tokens.provide_administrator();
    postgres.emplace(*clients_home, tokens, arguments.postgres.value(), arguments.security);
  }
  jobs::serve(home, stop);
  return Exit::success;
}

}  // namespace freshet::cli
