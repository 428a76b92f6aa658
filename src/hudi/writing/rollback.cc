#include "hudi/writing/rollback.h"

#include "base/failpoint.h"
#include "hudi/metadata/metadata_table.h"
#include "hudi/write_traces.h"
#include "storage/url.h"

namespace freshet::hudi {
namespace {

// Relative to their folder.
std::vector<std::string> markers_of(const Table& table, std::string_view instant) {
  const std::string folder = marker_folder(instant) + "/";
  std::vector<std::string> markers;
  table.store->list(table.url(folder), [&](const storage::ObjectInfo& marker) {
    if (marker.url.contains(".marker.")) markers.push_back(marker.url.substr(marker.url.find(folder) + folder.size()));
    return true;
  });
  return markers;
}

}  // namespace

void remove_markers_and_heartbeat(const Table& table, std::string_view instant) {
  std::vector<std::string> urls;
  if (storage::is_s3_url(table.base)) {
    for (const std::string& marker : markers_of(table, instant))
      urls.push_back(table.url(marker_folder(instant), marker));
  } else {
    std::error_code left_behind;
    std::filesystem::remove_all(storage::local_path(table.url(marker_folder(instant))), left_behind);
  }
  urls.push_back(heartbeat_url(table, instant));
  table.store->remove(urls);
}

void roll_back(const Table& table, const std::string& instant) {
  const Instant* pending = table.timeline.find_write(instant);
  if (pending ? pending->is_completed() : table.timeline.is_archived(instant) && markers_of(table, instant).empty())
    return;
  failpoint("hudi.before_rollback");
  if (!revert_metadata_table(table, instant)) return table.store->remove(std::array{heartbeat_url(table, instant)});
  std::vector<std::string> files;
  for (const std::string& marker : markers_of(table, instant))
    files.push_back(table.url(marker.substr(0, marker.rfind(".marker."))));
  table.store->remove(files);
  remove_markers_and_heartbeat(table, instant);
  // The inflight file says whose the write is, so it goes last.
  if (pending && !pending->plan.url.empty()) table.store->remove({&pending->plan.url, 1});
  if (pending) table.store->remove({&pending->file.url, 1});
  failpoint("hudi.after_rollback");
}

void roll_back_where(const Table& table, const std::function<bool(const std::string&, const Properties&)>& is_doomed) {
  for (const Instant& instant : table.timeline.instants()) {
    if (!instant.is_write() || instant.state != Instant::State::inflight || instant.file.size == 0) continue;
    std::string bytes;
    try {
      bytes = table.store->get(instant.file.url);
    } catch (const Error&) {
      if (table.store->stat(instant.file.url)) throw;
      continue;  // Hudi has rolled it back, which it does without the lock.
    }
    CommitMetadata announced;
    try {
      announced = parse_commit(std::move(bytes));
    } catch (const std::exception&) {
      continue;  // Another writer is writing it.
    }
    if (announced.extra.contains(kWriterKey) && is_doomed(instant.time, announced.extra))
      roll_back(table, instant.time);
  }
}

}  // namespace freshet::hudi
