#include "connectors/lake/lake_delivery.h"

#include <mutex>
#include <set>

#include "base/failpoint.h"
#include "base/text.h"
#include "connectors/keys/primary_key.h"
#include "connectors/keys/resolver.h"
#include "connectors/lake/displaced_rows.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/file_work.h"
#include "connectors/lake/job_rows.h"
#include "connectors/lake/lake_sink.h"
#include "connectors/lake/pending_table.h"
#include "connectors/lake/position_deletes.h"
#include "connectors/lake/properties.h"
#include "connectors/lake/soft_deletes.h"
#include "iceberg/had_rows.h"

namespace freshet::connectors {
namespace {

// By its name, or by the source key that feeds it. Null if there is none yet.
const Column* column_at(const std::vector<Column>& members, std::span<const std::string> path) {
  auto found = std::ranges::find_if(members, [&](const Column& column) { return column.field.name == path[0]; });
  if (found == members.end()) found = std::ranges::find(members, unpinned_slot(path[0]), &Column::slot);
  if (found == members.end() || !found->is_stored()) return nullptr;
  if (path.size() == 1 || found->field.type != Type::record) return path.size() == 1 ? &*found : nullptr;
  return column_at(found->children, path.subspan(1));
}

// Empty, with a warning, if a column is missing.
std::vector<FieldId> duplicate_key(const iceberg::TableMetadata& table, const Deduplication& rule,
                                   std::vector<std::string>& warnings) {
  const Layout layout = layout_of(table);
  std::vector<FieldId> ids;
  for (const std::vector<std::string>& path : rule.columns) {
    const Column* column = column_at(layout.columns, path);
    const Field* field = column ? &column->field : find_field(table.schema, join(path, "."));
    if (!field) {
      warnings.push_back(
          std::format("DEDUPLICATE_WITH names {}, which no record had, so nothing was dropped. Check the "
                      "spelling.",
                      join(path, ".")));
      return {};
    }
    if (field->is_nested())
      refuse("DEDUPLICATE_WITH names {}, which is {}. Name columns of single values.", join(path, "."),
             field->type == Type::record ? "a struct" : "an array or map");
    ids.push_back(field->id);
  }
  return ids;
}

int64_t live_rows(const iceberg::Table& table) {
  int64_t rows = 0;
  for (const iceberg::PlannedFile& planned : iceberg::plan_scan(table).files)
    rows += planned.file.metrics.rows - std::ssize(dead_positions(table, planned));
  return rows;
}

class LakeDelivery final : public Delivery, public TakesLakeFiles {
 public:
  LakeDelivery(const Place& place, RunId run)
      : place_(place),
        run_(std::move(run)),
        family_(place.catalog.load(place.table), unique_part_of(run_.text), place.scratch) {}

  std::unique_ptr<Sink> open_sink(size_t memory) override {
    return std::make_unique<LakeSink>(family_, memory, [this](SinkFiles files) { take(std::move(files)); });
  }

  FileFamily& family() override { return family_; }

  void take(SinkFiles files) override {
    const std::lock_guard lock(mutex_);
    delivered_.add(std::move(files));
  }

  bool outlives_evolution() const override { return true; }

  ledger::Counts replace(const Replacement& replacement) override {
    const iceberg::Table& table = resolving().table();
    is_repair_ = true;
    later_from_ = replacement.later_from;
    find_run_rows(table, replacement.runs, replaced_);
    ledger::Counts counts{.rows_removed = replaced_.size()};
    if (replacement.reverted.empty()) return counts;
    for (iceberg::DataFile& file : write_displaced_rows(resolving(), replacement)) {
      counts.rows_restored += file.metrics.rows;
      delivered_.stored.push_back(std::move(file));
    }
    return counts;
  }

  void resolve(const ResolveRequest& request, ledger::Counts& counts, std::vector<std::string>& warnings) override {
    const PrimaryKey key =
        place_.match_key.empty() ? PrimaryKey::of(family_.table().metadata) : PrimaryKey{place_.match_key, true};
    if (key.columns.empty() && !delivered_.deleting.empty())
      refuse("The table {} has no PRIMARY KEY, so rows cannot be deleted from it by key.", place_.table.text());
    const iceberg::Table& begun = family_.table();
    replaces_all_rows_ = request.replaces_all_rows && request.soft_delete_column.empty();
    if (replaces_all_rows_) counts.rows_removed = live_rows(begun);
    const bool meets_no_row = replaces_all_rows_ || !iceberg::has_had_rows(begun.metadata);
    if (request.has_distinct_keys && meets_no_row && !delivered_.is_staged) {
      if (!replaces_all_rows_) reads_.push_back({begun});
      return;
    }
    if (key.columns.empty() && !request.deduplication && !request.deleted && !is_repair_) {
      // The commit takes them out, with no delete file.
      TableRows replaced;
      if (!request.replaced_files.empty()) find_job_rows(begun, place_.job_name, request.replaced_files, replaced);
      counts.rows_removed += replaced.size();
      return;
    }

    iceberg::Table table = resolving().table();
    if (delivered_.is_staged) {
      std::erase_if(table.metadata.schema, [](const Field& field) { return field.name == staging_sequence().name; });
      table.metadata.schema.push_back(staging_sequence());
    }
    check_columns(table.metadata);
    if (replaces_all_rows_) table.metadata.current_snapshot_id.reset();
    TableRows& leaving = leaving_;
    leaving.add(replaced_);
    if (request.deleted) {
      leaving.add(*request.deleted);
      reads_.push_back({*request.deleted_from});
    }
    if (!request.replaced_files.empty()) {
      find_job_rows(table, place_.job_name, request.replaced_files, leaving);
      has_replaced_files_ = true;
    }
    if (!delivered_.stored.empty() || !delivered_.deleting.empty()) {
      resolve_keys(table, key, request, leaving, counts, warnings);
    } else {
      counts.rows_removed += leaving.size();
    }
    if (const int64_t taken = later_from_ ? count_later_rows(table, *later_from_, leaving, replaced_) : 0; taken > 0)
      throw Inexact(std::format("A later upsert has taken {} that the repair would write.", count_of(taken, "key")));
    if (!request.soft_delete_column.empty()) keep_deleted_rows(request, leaving);
    delete_rows(*resolving_, leaving, request.threads, deletion_);
  }

  std::shared_ptr<const engine::Table> added_rows() override {
    return pending_table(place_.catalog.load(place_.table), stored_files(), leaving_);
  }

  std::shared_ptr<const engine::Table> committed_rows(const CommitRequest& request) override {
    const iceberg::Table& table = resolving().table();
    TableRows leaving;
    leaving.add(leaving_);
    if (request.deletes_all_rows) find_job_rows(table, place_.job_name, std::nullopt, leaving);
    if (!request.deletes_rows_of_files.empty())
      find_job_rows(table, place_.job_name, request.deletes_rows_of_files, leaving);
    std::vector<iceberg::PlannedFile> files = stored_files();
    if (!replaces_all_rows_) files.append_range(iceberg::plan_scan(table).files);
    return pending_table(table, std::move(files), leaving);
  }

  void commit(const CommitRequest& request) override {
    std::ranges::sort(delivered_.stored, {}, &iceberg::DataFile::url);
    int attempts = 0;
    iceberg::commit(place_.catalog, place_.table, [&](const iceberg::Attempt& attempt) {
      const iceberg::TableMetadata& table = attempt.table.metadata;
      check_unchanged(attempt.table, request);
      iceberg::Change change = deletion_;
      if (replaces_all_rows_) change.removed = iceberg::plan_scan(attempt.table).files;
      if (!change.added.empty() || !change.removed.empty())
        change.operation = delivered_.stored.empty() ? iceberg::Operation::remove : iceberg::Operation::overwrite;
      change.added.insert_range(change.added.begin(), delivered_.stored);
      change.summary = {{"freshet.run-id", run_.text}};
      if (request.deletes_all_rows || (!request.deletes_rows_of_files.empty() && !has_replaced_files_)) {
        FileFamily copies(attempt.table, std::format("{}-kept{}", unique_part_of(run_.text), ++attempts),
                          place_.scratch);
        const auto files = request.deletes_all_rows ? std::nullopt : std::optional(request.deletes_rows_of_files);
        delete_job_rows(copies, place_.job_name, files, change);
      }

      StoredMark mark{
          .job = request.job, .run = run_, .table_uuid = table.uuid, .stream_position = request.stream_position};
      if (!change.added.empty() || !change.removed.empty()) {
        mark.snapshot = attempt.snapshot_id;
        mark.sequence_number = attempt.sequence_number;
      } else if (const iceberg::Snapshot* current = table.current_snapshot()) {
        mark.snapshot = current->id;
        mark.sequence_number = current->sequence_number;
      }
      const auto raise = [&](std::string_view key, int64_t value) {
        change.set_properties[std::string(key)] = std::to_string(std::max(value, number_property(table, key)));
      };
      change.set_properties[StoredMark::property(place_.job_name)] = mark.text();
      raise(kNextSequenceProperty, request.next_sequence);
      raise(kCommitTimeProperty, to_micros(request.commit_time));
      if (change.operation != iceberg::Operation::append || is_repair_) raise(kRemovalTimeProperty, to_micros(now()));
      return change;
    });
  }

 private:
  // Something that the run learnt from a version of the table.
  struct Read {
    iceberg::Table table;
    Search search;
  };

  // With the table as it is once it has gained the run's columns.
  FileFamily& resolving() {
    if (resolving_) return *resolving_;
    return resolving_.emplace(place_.catalog.load(place_.table), std::format("{}-r", unique_part_of(run_.text)),
                              place_.scratch);
  }

  std::vector<iceberg::PlannedFile> stored_files() const {
    const auto plan = [](const iceberg::DataFile& file) { return iceberg::PlannedFile{file, kUncommitted}; };
    return {std::from_range, delivered_.stored | std::views::transform(plan)};
  }

  void resolve_keys(const iceberg::Table& table, const PrimaryKey& key, const ResolveRequest& request,
                    TableRows& leaving, ledger::Counts& counts, std::vector<std::string>& warnings) {
    std::vector<iceberg::PlannedFile> written;
    for (std::vector<iceberg::DataFile>* files : {&delivered_.deleting, &delivered_.stored}) {
      std::ranges::sort(*files, {}, &iceberg::DataFile::url);
      for (const iceberg::DataFile& file : *files) written.push_back({file, kUncommitted});
    }
    const size_t deleting = delivered_.deleting.size();
    Resolver resolver(table, written, deleting, leaving, request.threads, request.memory, request.cluster);
    if (request.deduplication) {
      if (std::vector<FieldId> ids = duplicate_key(table.metadata, *request.deduplication, warnings); !ids.empty())
        counts.rows_deduplicated = resolver.deduplicate(std::move(ids), request.deduplication->window, place_.job_name);
    }
    std::optional<ledger::Counts> upserted;
    if (!key.columns.empty()) {
      std::optional<std::vector<FieldId>> ids = key.ids_in(table.metadata.schema);
      if (!ids) fail(ErrorKind::conflict, "A key column of {} was renamed during the run.", place_.table.text());
      upserted = resolver.upsert(*ids, !key.is_global, request.soft_delete_column.empty() ? nullptr : &to_flag_);
    }
    for (const Search& search : resolver.searches()) {
      if (!replaces_all_rows_) reads_.push_back({table, search});
    }
    counts.rows_removed += leaving.size();

    // A table without a key is to see only appends. In one with a key, a few dead rows cost less than a copy.
    std::vector<CopyOrder> copied;
    std::vector<std::string> unused;
    delivered_.stored.clear();
    for (size_t i = 0; i < written.size(); ++i) {
      const int64_t rows = written[i].file.metrics.rows;
      const int64_t dropped = i < deleting ? rows : resolver.dropped(i).size();
      if (!delivered_.is_staged && (dropped == 0 || (upserted && 2 * dropped < rows))) {
        delivered_.stored.push_back(written[i].file);
        for (RowSet& dead = leaving.of(written[i]); const int64_t row : resolver.dropped(i).positions()) dead.add(row);
        continue;
      }
      unused.push_back(written[i].file.url);
      if (dropped < rows) copied.push_back({{written[i]}, resolver.dropped(i).positions()});
    }
    OwnFileWork own(request.threads, request.memory / 2);
    for (Copy& copy : (request.cluster ? *request.cluster : own).copy(*resolving_, copied))
      delivered_.stored.append_range(copy.outputs | std::views::as_rvalue);
    remove_unused(unused);

    counts.rows_written = 0;
    if (upserted) {
      counts += *upserted;
    } else {
      for (const iceberg::DataFile& file : delivered_.stored) counts.rows_written += file.metrics.rows;
    }
  }

  void keep_deleted_rows(const ResolveRequest& request, TableRows& leaving) {
    if (request.replaces_all_rows) {
      find_unflagged_rows(resolving_->table(), request.soft_delete_column, leaving, to_flag_);
      reads_.push_back({resolving_->table()});
    }
    delivered_.stored.append_range(write_flagged_rows(*resolving_, to_flag_, request.soft_delete_column, run_,
                                                      request.soft_delete_time, request.memory / 2));
  }

  void remove_unused(std::span<const std::string> urls) const {
    if (urls.empty()) return;
    failpoint("data.before_delete");
    family_.table().store->remove(urls);
    failpoint("data.after_delete");
  }

  void check_unchanged(const iceberg::Table& table, const CommitRequest& request) const {
    if (table.metadata.uuid != family_.table().metadata.uuid ||
        mark_of(table.metadata, place_.job_name) != request.previous) {
      fail(ErrorKind::conflict, "Another process changed the job's position in {} during the run.",
           place_.table.text());
    }
    if (!delivered_.stored.empty() && find_field(table.metadata.schema, field_of(SystemColumn::sequence).name) &&
        number_property(table.metadata, kNextSequenceProperty) > request.first_sequence) {
      fail(ErrorKind::conflict, "Another Freshet home wrote to {} during the run.", place_.table.text());
    }
    check_columns(table.metadata);
    if (!std::ranges::all_of(reads_, [&](const Read& read) { return read.search.finds_the_same(read.table, table); }))
      fail(ErrorKind::conflict, "Another writer changed the rows of {} during the run.", place_.table.text());
  }

  void check_columns(const iceberg::TableMetadata& table) const {
    std::set<FieldId> current;
    for_each_field(table.schema, [&](const Field& field) { current.insert(field.id); });
    for (const iceberg::DataFile& file : delivered_.stored) {
      if (!std::ranges::all_of(file.metrics.columns,
                               [&](const ColumnMetrics& column) { return current.contains(column.id); })) {
        fail(ErrorKind::conflict, "A column of {} was replaced or dropped during the run.", place_.table.text());
      }
    }
  }

  const Place& place_;
  RunId run_;
  FileFamily family_;
  std::mutex mutex_;
  SinkFiles delivered_;

  std::optional<FileFamily> resolving_;
  std::vector<Read> reads_;
  iceberg::Change deletion_;
  TableRows to_flag_;
  TableRows replaced_;  // By a repair.
  TableRows leaving_;   // Those, and all others that `resolve` takes out.
  std::optional<int64_t> later_from_;
  bool is_repair_ = false;
  bool has_replaced_files_ = false;
  bool replaces_all_rows_ = false;
};

}  // namespace

std::unique_ptr<Delivery> lake_delivery(const Place& place, RunId run) {
  return std::make_unique<LakeDelivery>(place, std::move(run));
}

}  // namespace freshet::connectors
