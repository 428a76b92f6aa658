#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "jobs/serve/serve.h"
#include "server/api/http_server.h"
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

// Another home's server may have the default port, which is no reason not to run jobs.
template <class Server>
std::unique_ptr<Server> start_listening(const Listening& wish, const char* flag, server::Backend& backend,
                                        const server::Security& security) {
  try {
    return wish.address ? std::make_unique<Server>(backend, *wish.address, security) : nullptr;
  } catch (const server::CannotListen& error) {
    if (!wish.is_default) throw;
    log_warning(std::format("{} Going on without it. Give {} another address, or `off`.", error.what(), flag));
    return nullptr;
  }
}

}  // namespace

Exit serve_command(const Arguments& arguments) {
  const std::stop_token stop = stop_on_signal();
  const bool has_clients = arguments.http.address || arguments.postgres.address;
  jobs::HomeSettings for_jobs = arguments.home;
  const jobs::HomeSettings for_clients = settings_for_clients(arguments.home);
  if (has_clients && for_jobs.memory_limit > 0)
    for_jobs.memory_limit =
        jobs::memory_per_run(std::max<int64_t>(for_jobs.memory_limit - for_clients.memory_limit, 1), 1);
  jobs::Home home(jobs::serving_settings(for_jobs));
  std::optional<jobs::Home> clients_home;
  if (has_clients) clients_home.emplace(for_clients);
  echo_log(arguments.log_format);

  server::Tokens tokens(home.settings.folder);
  std::optional<server::Backend> backend;
  std::unique_ptr<server::HttpServer> http;
  std::unique_ptr<server::PostgresServer> postgres;
  jobs::serve(home, stop, [&] {
    if (!has_clients) return;
    tokens.provide_administrator();
    backend.emplace(*clients_home, tokens);
    http = start_listening<server::HttpServer>(arguments.http, "--http", *backend, arguments.security);
    postgres = start_listening<server::PostgresServer>(arguments.postgres, "--postgres", *backend, arguments.security);
  });
  return Exit::success;
}

}  // namespace freshet::cli
