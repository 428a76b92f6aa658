#include "jobs/tending/table_upkeep.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/properties.h"
#include "connectors/lake/rewrite.h"
#include "connectors/system_columns.h"
#include "connectors/upkeep/compaction.h"
#include "iceberg/manifest.h"
#include "iceberg/orphans.h"
#include "iceberg/table_files.h"
#include "jobs/cluster/spark_application.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/run.h"
#include "jobs/serve/serve.h"
#include "jobs/shares/cluster_file_work.h"
#include "jobs/tending/readers.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kBytesPerCommit = int64_t{1} << 30;
constexpr int64_t kMostSnapshots = 100;

int64_t bytes_of(const connectors::FileGroup& group) {
  int64_t bytes = 0;
  for (const iceberg::PlannedFile& planned : group) bytes += planned.file.metrics.bytes;
  return bytes;
}

int64_t manifests_of(const iceberg::Table& table) {
  const iceberg::Snapshot* snapshot = table.metadata.current_snapshot();
  return snapshot ? std::ssize(iceberg::read_manifest_list(table, *snapshot)) : 0;
}

}  // namespace

TableUpkeep::TableUpkeep(Home& home, const iceberg::TableName& name, bool dry_run, UpkeepReport& report)
    : home_(home), dry_run_(dry_run), report_(report), table_(home.lake.load(name)) {
  const std::optional<sql::TableDefinition> definition = home.lake.definition(name);
  // The definition outlives a table that another engine drops, and then makes anew.
  is_ours_ = definition && !connectors::is_external(table_.metadata);
  options_ = connectors::table_options().check(is_ours_ ? definition->options : sql::OptionList(), "a table");
}

void TableUpkeep::did(std::string_view verb, std::string_view would_verb, const std::string& rest) {
  report_.done.push_back(dry_run_ ? std::format("Would {} {}.", would_verb, rest) : std::format("{} {}.", verb, rest));
  if (!dry_run_) log_info(std::format("Table {}: {}", table_.name.text(), report_.done.back()));
}

size_t TableUpkeep::threads() const {
  const HomeSettings& settings = home_.on_cluster(options_.list()).settings;
  // Beside a server's jobs, it leaves them half of the cores, and the memory that those threads would take.
  const size_t most = server_of(home_) ? std::max<size_t>(settings.threads / 2, 1) : settings.threads;
  if (settings.memory_limit == 0) return most;
  return std::clamp<size_t>(settings.memory_limit / connectors::kRewriteThreadBytes, 1, most);
}

bool TableUpkeep::retain() {
  const iceberg::TableMetadata& metadata = table_.metadata;
  const auto retention = connectors::retention_of(options_, metadata.schema, metadata.default_spec());
  if (!retention || !metadata.current_snapshot()) return true;
  for (const connectors::Retention::Column& column : retention->columns) {
    if (!column.id)
      report_.notices.push_back(std::format("COLUMN_DATA_RETENTION names {}, which the table lacks.", column.name));
  }
  for (const ledger::RunRecord& run : home_.ledger.open_runs()) {
    if (run.target != recorded_name(table_.name)) continue;
    report_.notices.push_back(std::format("Retention waits until `freshet run` has closed the run {}.", run.id.text));
    return false;
  }

  std::vector<connectors::RetentionHold> holds;
  for (const Need& need : needs_of_readers(home_, table_.name)) holds.push_back({need.job, need.column, need.from});
  const connectors::RetentionPlan plan = connectors::plan_retention(table_, *retention, now(), holds);
  for (const auto& [job, files] : plan.held) {
    report_.notices.push_back(
        std::format("Retention keeps {} with rows that the job {} has yet to read.", count_of(files, "file"), job));
  }
  if (!dry_run_ && (!plan.deleted.empty() || !plan.erasures.empty())) commit_retention(plan);
  if (!plan.deleted.empty()) {
    did("Deleted", "delete",
        std::format("{} older than {}", count_of(plan.rows_deleted, "row"),
                    count_of(retention->rows_kept->count(), "day")));
  }
  if (!plan.erasures.empty())
    did("Erased", "erase", std::format("the expired columns of {}", count_of(plan.erased_files(), "file")));
  return plan.held.empty();
}

// A run like a job's, with a mark, so that the books are right wherever a crash falls.
void TableUpkeep::commit_retention(const connectors::RetentionPlan& plan) {
  const std::string job_name(kRetentionJob);
  const connectors::TargetState state{.identity = table_.metadata.uuid,
                                      .mark = connectors::mark_of(table_.metadata, job_name)};
  Run run(home_, state,
          {.record = {.job = {std::format("{}-{}", job_name, state.identity)},
                      .job_name = job_name,
                      .source = recorded_name(table_.name),
                      .target = recorded_name(table_.name),
                      .definition = sql::to_sql(home_.lake.definition(table_.name).value()),
                      .load_time = now()}});
  const ledger::RunRecord& record = run.record();
  run.carry_out([&] {
    connectors::FileFamily family(table_, connectors::unique_part_of(record.id.text), home_.scratch());
    iceberg::Change change = connectors::apply_retention(family, plan, threads());
    RejectSpool no_rejects(home_.scratch());
    run.balance({.rows_removed = plan.rows_deleted}, 0, {}, no_rejects);
    iceberg::commit(home_.lake.catalog_of(table_.name), table_.name, [&](const iceberg::Attempt& attempt) {
      const iceberg::TableMetadata& current = attempt.table.metadata;
      if (current.uuid != state.identity || connectors::mark_of(current, job_name).text != state.mark.text)
        fail(ErrorKind::conflict, "Another process changed {} during its retention.", table_.name.text());
      change.summary = {{"freshet.run-id", record.id.text}};
      change.set_properties[connectors::StoredMark::property(job_name)] =
          connectors::StoredMark{record.job, record.id, current.uuid, attempt.snapshot_id, attempt.sequence_number}
              .text();
      return change;
    });
    return true;
  });
  table_ = home_.lake.load(table_.name);
}

bool TableUpkeep::compact(const connectors::CompactionPolicy& policy) {
  const iceberg::Table planned = table_;
  const std::vector<connectors::FileGroup> groups =
      connectors::plan_compaction(planned.metadata, iceberg::plan_scan(planned).files, policy);
  if (groups.empty()) return true;
  if (dry_run_) {
    int64_t files = 0;
    for (const connectors::FileGroup& group : groups) files += std::ssize(group);
    did("Compacted", "compact", std::format("{} into {}", count_of(files, "file"), format_count(std::ssize(groups))));
    return true;
  }

  Home& cluster = home_.on_cluster(options_.list());
  const CoreScope scope(&cluster.cores);
  std::unique_ptr<connectors::FileWork> work = std::make_unique<connectors::OwnFileWork>(threads());
  size_t at_once = threads();
  if (cluster.spark) {
    work = std::make_unique<ClusterFileWork>(cluster, planned.name.text(), RunId());
    at_once = cluster.spark->application()->last_slots();
  }

  connectors::Compacted totals;
  std::span rest(groups);
  do {
    size_t count = 0;
    for (int64_t bytes = 0; count < rest.size() && (bytes < kBytesPerCommit || count < at_once);)
      bytes += bytes_of(rest[count++]);
    connectors::compact(home_.lake.catalog_of(table_.name), planned, rest.first(count), *work, home_.scratch(), totals);
    rest = rest.subspan(count);
  } while (policy.thorough && !rest.empty());
  table_ = home_.lake.load(table_.name);

  if (totals.files_removed > 0) {
    did("Compacted", "compact",
        std::format("{} ({}) into {} ({}){}", count_of(totals.files_removed, "file"),
                    format_bytes(totals.bytes_removed), format_count(totals.files_added),
                    format_bytes(totals.bytes_added),
                    totals.dead_rows > 0 ? ", dropping " + count_of(totals.dead_rows, "deleted row") : ""));
  }
  if (totals.files_left > 0) {
    report_.notices.push_back(std::format("Left {} for next time, as another writer changed some of them meanwhile.",
                                          count_of(totals.files_left, "file")));
  }
  return rest.empty() && totals.files_left == 0;
}

void TableUpkeep::merge_manifests() {
  const int64_t before = manifests_of(table_);
  if (dry_run_ || before < 2 || !connectors::may_merge_manifests(table_.metadata)) return;
  std::optional<iceberg::SnapshotId> made;
  table_ = iceberg::commit(home_.lake.catalog_of(table_.name), table_.name, [&](const iceberg::Attempt& attempt) {
    made = attempt.snapshot_id;
    return iceberg::Change{.operation = iceberg::Operation::replace, .merges_manifests = true};
  });
  if (table_.metadata.current_snapshot_id == made)
    did("Merged", "merge", std::format("{} into {}", count_of(before, "manifest"), format_count(manifests_of(table_))));
}

iceberg::ExpiryPolicy TableUpkeep::expiry_policy() const {
  return {.time = now(), .most_snapshots = is_ours_ ? std::optional(kMostSnapshots) : std::nullopt};
}

// Only the history shows that a job's last run is no longer in the table.
bool TableUpkeep::hides_a_rollback() {
  return std::ranges::any_of(home_.ledger.jobs(), [&](const ledger::JobRecord& job) {
    const connectors::Mark mark = connectors::mark_of(table_.metadata, job.name);
    if (mark.job != job.id || !mark.lost_rows) return false;
    report_.notices.push_back(
        std::format("No snapshot expires while the table is rolled back to before a run of the job {}.", job.name));
    return true;
  });
}

std::set<iceberg::SnapshotId> TableUpkeep::snapshots_free_to_expire(const iceberg::ExpiryPolicy& policy) {
  const std::set<iceberg::SnapshotId> due(std::from_range,
                                          iceberg::plan_expiry(table_.metadata, policy).remove_snapshots);
  std::set<iceberg::SnapshotId> unneeded = due;
  if (due.empty()) return unneeded;
  for (const auto& [job, needed] : snapshots_needed_by_readers(home_, table_.name)) {
    const int64_t count = std::ranges::count_if(needed, [&](iceberg::SnapshotId id) { return due.contains(id); });
    for (const iceberg::SnapshotId id : needed) unneeded.erase(id);
    if (count == 0) continue;
    report_.notices.push_back(
        std::format("Kept {} that the job {} has yet to read.", count_of(count, "snapshot"), job));
  }
  return unneeded;
}

void TableUpkeep::expire_snapshots(const iceberg::ExpiryPolicy& policy) {
  if (hides_a_rollback()) return;
  std::optional<std::set<iceberg::SnapshotId>> unneeded;
  if (!home_.lake.is_own(table_)) unneeded = snapshots_free_to_expire(policy);
  iceberg::Change change;
  const auto describe = [&](const iceberg::Table& table) {
    change = {iceberg::plan_expiry(table.metadata, policy)};
    std::erase_if(change.remove_snapshots, [&](iceberg::SnapshotId id) { return unneeded && !unneeded->contains(id); });
    if (change.remove_snapshots.empty()) return;
    iceberg::check_writable(table.metadata);
    const iceberg::ExpiryNote note = iceberg::make_expiry_note(table.metadata, change.remove_snapshots, now());
    if (dry_run_) {
      unwritten_note_ = note;
    } else {
      iceberg::write_expiry_note(table, note);
    }
  };
  if (dry_run_) {
    describe(table_);
    if (unwritten_note_) table_.metadata = iceberg::next_metadata(table_.metadata, table_.metadata_url, change, {});
  } else {
    table_ = iceberg::commit(home_.lake.catalog_of(table_.name), table_.name, [&](const iceberg::Attempt& attempt) {
      describe(attempt.table);
      return change;
    });
  }
  for (const std::string& name : change.remove_refs) did("Removed", "remove", "the expired branch or tag " + name);
  if (!change.remove_snapshots.empty())
    did("Expired", "expire", count_of(std::ssize(change.remove_snapshots), "snapshot"));
}

void TableUpkeep::delete_expired_files(sql::Duration delay) {
  std::vector<iceberg::ExpiryNote> notes = iceberg::read_expiry_notes(table_);
  if (unwritten_note_) notes.push_back(*unwritten_note_);
  if (notes.empty()) return;
  if (!dry_run_) table_ = home_.lake.load(table_.name);
  const Timestamp until = now() - delay;
  const iceberg::ExpiredFiles files = iceberg::find_expired_files(table_, notes, until);
  if (!dry_run_) iceberg::delete_expired_files(table_, files);

  int64_t count = 0;
  for (const auto* kind : {&files.data, &files.manifests, &files.manifest_lists}) {
    count += std::ssize(*kind);
    if (dry_run_) report_.files.append_range(*kind);
  }
  if (count > 0) did("Deleted", "delete", std::format("{} of expired snapshots", count_of(count, "file")));
  if (const Timestamp last = std::ranges::max(notes, {}, &iceberg::ExpiryNote::time).time; last > until) {
    report_.notices.push_back(
        std::format("The files of lately expired snapshots stay until {} UTC, as queries may be reading them. "
                    "EXPIRED_FILE_DELAY sets how long.",
                    format_timestamp(std::chrono::ceil<std::chrono::seconds>(last + delay))));
  }
}

void TableUpkeep::delete_orphans(sql::Duration min_age) {
  // Read first: a run that closes later has either committed its files or given them up.
  const std::vector<ledger::RunRecord> open_runs = home_.ledger.open_runs();
  std::vector<std::string> urls;
  int64_t bytes = 0;
  for (storage::ObjectInfo& orphan :
       iceberg::find_orphans(home_.lake.catalog_of(table_.name), table_.name, now() - min_age)) {
    const auto wrote_it = [&](const ledger::RunRecord& run) {
      return iceberg::file_name_of(orphan.url).starts_with(connectors::unique_part_of(run.id.text));
    };
    if (std::ranges::any_of(open_runs, wrote_it)) continue;
    bytes += orphan.size;
    urls.push_back(std::move(orphan.url));
  }
  if (urls.empty()) return;
  if (dry_run_) {
    report_.files.append_range(urls);
  } else {
    iceberg::delete_unused_files(*table_.store, urls);
    for (const std::string& url : urls) log_info(std::format("Deleted the orphan file {}.", url));
  }
  did("Deleted", "delete", std::format("{} ({})", count_of(std::ssize(urls), "orphan file"), format_bytes(bytes)));
}

}  // namespace freshet::jobs
