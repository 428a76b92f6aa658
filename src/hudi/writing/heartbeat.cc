#include "hudi/writing/heartbeat.h"

#include <condition_variable>

#include "base/error.h"
#include "base/log.h"
#include "hudi/write_traces.h"

namespace freshet::hudi {
namespace {

using namespace std::chrono_literals;

constexpr auto kBeatInterval = 15s;
constexpr auto kHeartbeatExpiry = 120s;
// Leaves time for the commit itself, and for clocks that differ.
constexpr auto kLongestSilence = 90s;

}  // namespace

bool has_lost_heartbeat(const Table& table, std::string_view instant) {
  const std::optional<storage::ObjectInfo> file = table.store->stat(heartbeat_url(table, instant));
  return !file || now() - file->modified > kHeartbeatExpiry;
}

Heartbeat::Heartbeat(const Table& table, std::string_view instant)
    : table_(table), url_(heartbeat_url(table, instant)), last_(now()) {
  beat();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop, kBeatInterval, [&] { return stop.stop_requested(); })) {
      try {
        beat();
      } catch (const std::exception& error) {
        log_warning(std::format("A heartbeat failed. {}", error.what()));
      }
    }
  });
}

void Heartbeat::beat() {
  const Timestamp start = now();
  table_.store->put(url_, "");
  if (now() - last_.load() > kLongestSilence) has_lapsed_ = true;
  last_ = start;
}

void Heartbeat::confirm() const {
  if (!has_lapsed_ && now() - last_.load() <= kLongestSilence) return;
  fail(ErrorKind::conflict, "The write to {} stood still for so long that another writer may be rolling it back.",
       table_.name);
}

}  // namespace freshet::hudi
