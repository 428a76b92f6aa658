#include "hudi/writing/transaction.h"

#include "base/failpoint.h"
#include "base/ids.h"
#include "base/log.h"
#include "hudi/instant_clock.h"
#include "hudi/slices.h"
#include "hudi/write_traces.h"
#include "hudi/writing/conflicts.h"
#include "hudi/writing/rollback.h"
#include "hudi/writing/writable.h"
#include "storage/url.h"

namespace freshet::hudi {
namespace {

using namespace std::chrono_literals;
using State = Instant::State;

// Hudi 1.x takes its times from the clock alone, and relies on each holder of the lock to let this much pass.
constexpr auto kAllowedSkew = 200ms;

std::string next_time(const Table& table) { return time_after(table.timeline.last_time(), table.config, table.name); }

// The writers of a local table share a clock.
void let_skew_pass(const Table& table, Timestamp since) {
  if (table.config.version == 6 || !storage::is_s3_url(table.base)) return;
  std::this_thread::sleep_for(kAllowedSkew - std::max(now() - since, Timestamp::duration::zero()));
}

void mark_partition(const Table& table, const std::string& partition, std::string_view instant) {
  const std::string url = table.url(partition, kPartitionMarker);
  if (table.store->stat(url) || table.store->stat(url + ".parquet")) return;
  const auto depth = partition.empty() ? 0 : std::ranges::count(partition, '/') + 1;
  table.store->create(
      url, format_properties({{"commitTime", std::string(instant)}, {"partitionDepth", std::to_string(depth)}}));
}

}  // namespace

Transaction::Transaction(const Table& basis, const Schema& schema, TakeLock take_lock, CommitMetadata announced)
    : basis_(basis),
      schema_(schema),
      take_lock_(std::move(take_lock)),
      announced_(std::move(announced)),
      groups_(announced_.replaced) {
  for (const WriteStat& stat : announced_.stats) groups_.insert(stat.group);
  action_ = announced_.operation.contains("OVERWRITE") ? "replacecommit"
            : basis.config.is_merge_on_read            ? "deltacommit"
                                                       : "commit";
  try {
    begin();
    std::set<std::string> partitions;
    for (const WriteStat& stat : announced_.stats) {
      if (stat.previous_commit == "null" && partitions.insert(stat.group.partition).second)
        mark_partition(basis, stat.group.partition, instant_);
    }
  } catch (const std::exception&) {
    abort();
    throw;
  }
}

Transaction::~Transaction() { abort(); }

void Transaction::begin() {
  const std::unique_ptr<Lock> lock = take_lock_();
  const Table current = reload(basis_);
  require_writable(current);
  require_no_conflict(basis_, current, groups_);
  const auto is_rolling_back = [](const Instant& instant) {
    return instant.action == "rollback" && !instant.is_completed();
  };
  if (std::ranges::none_of(current.timeline.instants(), is_rolling_back))
    roll_back_where(current,
                    [&](const std::string& time, const Properties&) { return has_lost_heartbeat(current, time); });

  instant_ = next_time(current);
  const Timestamp taken = now();
  failpoint("hudi.before_request");
  // First, since an instant without one counts as dead.
  heartbeat_.emplace(basis_, instant_);
  const auto create = [&](State state, const std::string& bytes) {
    if (!current.store->create(current.timeline_url(instant_file_name(instant_, action_, state)), bytes))
      refuse("Another writer of the Hudi table {} took the same instant, so it does not use the same lock.",
             current.name);
  };
  lock->confirm();
  create(State::requested, action_ == "replacecommit" ? encode_replace_request(announced_.operation) : "");
  create(State::inflight,
         encode_commit(announced_, action_ == "replacecommit" ? "commit" : action_, current.config.version));
  failpoint("hudi.after_request");
  let_skew_pass(current, taken);
}

void Transaction::require_alive() const {
  heartbeat_.value().confirm();
  if (!basis_.store->stat(basis_.timeline_url(instant_file_name(instant_, action_, State::inflight))) ||
      has_lost_heartbeat(basis_, instant_))
    fail(ErrorKind::conflict, "Another writer has rolled back the write to the Hudi table {}.", basis_.name);
}

std::filesystem::path Transaction::staging_path(const std::filesystem::path& scratch) const {
  return basis_.store->staging_path(basis_.url(marker_folder(instant_), random_uuid()), scratch);
}

void Transaction::publish(const std::filesystem::path& staged, const WriteStat& file) const {
  const bool is_log = file.log_version > 0;
  const char* type = is_log                           ? (basis_.config.version == 6 ? "APPEND" : "CREATE")
                     : file.previous_commit == "null" ? "CREATE"
                                                      : "MERGE";
  const std::string url = basis_.url(file.group.partition, file.file);
  basis_.store->put(
      std::format("{}{}.marker.{}", basis_.url(marker_folder(instant_)), url.substr(basis_.base.size()), type), "");
  require_alive();
  basis_.store->publish(staged, url);
}

void Transaction::commit(std::span<const WrittenFile> files, const Validate& validate) {
  CommitMetadata commit = announced_;
  commit.stats.assign_range(files | std::views::transform(&WrittenFile::stat));
  {
    const std::unique_ptr<Lock> lock = take_lock_();
    const Table current = reload(basis_);
    require_writable(current);
    require_alive();
    const std::set<FileGroupId> changed = require_no_conflict(basis_, current, groups_);
    // The latest commit states the table's schema, so a peer's new one must be passed on.
    const Schema latest = read_schema(current);
    const bool peer_evolved = latest.fields != schema_.fields && latest.fields != read_schema(basis_).fields;
    if (peer_evolved && commit.operation == "ALTER_SCHEMA")
      fail(ErrorKind::conflict, "Another writer changed the columns of the Hudi table {} too.", current.name);
    commit.extra["schema"] = peer_evolved ? latest.json : schema_.json;
    validate(current, changed, commit.extra);
    lock->confirm();
    update_metadata_table(current, peer_evolved ? latest : schema_, instant_, commit, files);
    failpoint("hudi.before_commit");
    require_alive();
    lock->confirm();
    complete(current, commit);
  }
  heartbeat_.reset();
  try {
    remove_markers_and_heartbeat(basis_, instant_);
  } catch (const Error& error) {
    log_warning(std::format("The markers of a completed write are left. {}", error.what()));
  }
}

void Transaction::complete(const Table& current, const CommitMetadata& commit) {
  const std::string completion = current.config.version == 6 ? "" : next_time(current);
  const Timestamp taken = now();
  const std::string bytes = encode_commit(commit, action_, current.config.version);
  may_have_completed_ = true;
  try {
    if (!current.store->create(current.timeline_url(instant_file_name(instant_, action_, State::completed, completion)),
                               bytes))
      refuse("Its file is there already.");
    failpoint("hudi.after_commit");
  } catch (const Error& error) {
    fail(ErrorKind::outcome_unknown, "The commit {} of the Hudi table {} may have been made. {}", instant_,
         current.name, error.what());
  }
  let_skew_pass(current, taken);
}

void Transaction::abort() noexcept {
  heartbeat_.reset();
  if (instant_.empty() || may_have_completed_) return;
  try {
    const std::unique_ptr<Lock> lock = take_lock_();
    roll_back(reload(basis_), instant_);
  } catch (const std::exception& error) {
    log_warning(
        std::format("The write {} to {} is left for a later rollback. {}", instant_, basis_.name, error.what()));
  }
}

}  // namespace freshet::hudi
