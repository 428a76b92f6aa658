#include "jobs/serve/serve.h"

#include <fstream>
#include <thread>

#include "base/core_share.h"
#include "base/log.h"
#include "jobs/events/courier.h"
#include "jobs/recovery.h"
#include "jobs/runner_lock.h"
#include "jobs/serve/free_memory.h"
#include "jobs/serve/scheduler.h"
#include "jobs/state/keeper.h"

namespace freshet::jobs {
namespace {

constexpr std::chrono::milliseconds kLockPoll{20};

// It also holds the server's id.
std::filesystem::path server_lock(const Home& home) { return home.settings.folder / "serve.lock"; }

// Until a stop, or until another process wants the lock.
void serve_for_a_while(Home& home, Scheduler& scheduler, const std::stop_token& stop) {
  const RunnerLock lock(home);
  try {
    recover(home);
    do {
      scheduler.tick();
    } while (!stop.stop_requested() && !RunnerLock::is_awaited(home));
  } catch (const std::exception& error) {
    log_warning(std::format("Jobs cannot be scheduled just now. {}", error.what()));
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  scheduler.drain();
  home.clear_scratch();
}

}  // namespace

HomeSettings serving_settings(HomeSettings whole) {
  whole.runs_at_once = kServedTurns;
  whole.memory_limit = memory_per_run(whole.memory_limit, kServedTurns);
  return whole;
}

void serve(Home& home, const std::stop_token& asked_to_stop, const std::function<void()>& on_start) {
  const FileLock only_server(server_lock(home), [&] {
    // A process that only looks holds the lock for an instant.
    std::this_thread::sleep_for(kLockPoll);
    if (server_of(home)) refuse("Another process is serving {} already.", home.settings.folder.string());
  });
  std::ofstream(server_lock(home)) << random_uuid();  // Unchecked, since a server starts on a full disk too.
  on_start();
  log_info(std::format("Serving {}.", home.settings.folder.string()));
  std::stop_source stopper;
  const std::stop_token stop = stopper.get_token();
  const std::stop_callback on_request(asked_to_stop, [&] { stopper.request_stop(); });
  const std::jthread state_watcher([&](const std::stop_token& done) {
    if (!home.state) return;
    home.state->watch(done);
    stopper.request_stop();
  });
  limit_cores(home.settings.threads);
  share_heaps(home.settings.threads);
  Courier courier(home, Courier::Heartbeats::all_jobs);
  Scheduler scheduler(home, stop);
  while (!stop.stop_requested()) {
    if (RunnerLock::is_awaited(home) || RunnerLock::is_held(home)) {
      std::this_thread::sleep_for(kLockPoll);
    } else {
      serve_for_a_while(home, scheduler, stop);
    }
  }
  if (home.state) home.state->refuse_if_fenced();
  std::ranges::for_each(courier.flush(), log_warning);
  log_info("Stopped.");
}

std::optional<std::string> server_of(const Home& home) {
  if (!FileLock::is_held(server_lock(home))) return std::nullopt;
  std::string id;
  std::ifstream(server_lock(home)) >> id;
  return id;
}

}  // namespace freshet::jobs
