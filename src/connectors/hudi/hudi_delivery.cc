#include "connectors/hudi/hudi_delivery.h"

#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "base/text.h"
#include "connectors/hudi/conform.h"
#include "connectors/hudi/hudi_edits.h"
#include "connectors/hudi/hudi_notes.h"
#include "connectors/hudi/hudi_scan.h"
#include "connectors/hudi/row_keys.h"
#include "connectors/hudi/row_spool.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/properties.h"
#include "connectors/lake/row_filter.h"
#include "connectors/system_columns.h"
#include "formats/projection.h"
#include "hudi/writing/rollback.h"
#include "hudi/writing/write.h"

namespace freshet::connectors {
namespace {

struct HeldRows {
  std::mutex mutex;
  std::vector<RowSpool::Segment> segments;
};

void rename_fields(Fields& fields, const std::map<FieldId, Field>& final_fields) {
  for (Field& field : fields) {
    if (const auto found = final_fields.find(field.id); found != final_fields.end()) field.name = found->second.name;
    rename_fields(field.children, final_fields);
  }
}

class HudiSink final : public Sink {
 public:
  HudiSink(const std::filesystem::path& scratch, size_t memory, HeldRows& held)
      : spool_(scratch, memory), held_(held) {}

  void set_fields(Fields fields) override { spool_.set_fields(std::move(fields)); }
  void write(const Batch& batch) override { spool_.add(batch); }
  void close() override {}

  int64_t deliver(const std::map<FieldId, Field>& final_fields) override {
    int64_t rows = 0;
    const std::scoped_lock lock(held_.mutex);
    for (RowSpool::Segment& segment : spool_.take()) {
      rename_fields(segment.fields, final_fields);
      for (const Batch& batch : segment.batches) rows += batch->num_rows();
      held_.segments.push_back(std::move(segment));
    }
    return rows;
  }

 private:
  RowSpool spool_;
  HeldRows& held_;
};

// Meta columns that come from another Hudi table are left out.
hudi::NewRows to_new_rows(const Batch& batch, const Fields& fields, const hudi::Schema& schema) {
  hudi::NewRows added;
  Fields own;
  std::vector<int> places;
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (fields[i] == delete_flag()) {
      for (const std::optional<bool> flag : arrow::BooleanArray(batch->column_data(i)))
        added.deletes.push_back(flag == true);
    } else if (fields[i].name == staging_sequence().name) {
      added.order.assign_range(std::span(batch->column_data(i)->GetValues<int64_t>(1), batch->num_rows()));
    } else if (!is_system_name(fields[i].name) && !std::ranges::contains(hudi::kMetaColumns, fields[i].name)) {
      own.push_back(fields[i]);
      places.push_back(i);
    }
  }
  added.rows = conform(*unwrap(batch->SelectColumns(places)), own, schema.fields);
  return added;
}

class BatchTable final : public engine::Table {
 public:
  BatchTable(Fields fields, std::vector<Batch> batches) : fields_(std::move(fields)), batches_(std::move(batches)) {}

  const Fields& fields() const override { return fields_; }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> /*predicates*/) const override {
    std::vector<engine::Split> splits;
    splits.reserve(batches_.size());
    for (const Batch& batch : batches_)
      splits.emplace_back(
          [rows = project(*batch, fields_, projection)]() mutable { return std::exchange(rows, nullptr); });
    return splits;
  }

 private:
  Fields fields_;
  std::vector<Batch> batches_;
};

// A partition is replaced if each folder that the statement fixes is in its path.
void set_overwrite(const HudiTable& table, const RowKeys& keys, const HudiEdits::Overwrite& overwrite,
                   hudi::Changes& changes) {
  const std::vector<std::string>& fields = table.table.config.partition_fields;
  if (overwrite.is_dynamic && overwrite.values.size() < fields.size()) {
    std::set<std::string, std::less<>> written;
    for (const hudi::NewRows& added : changes.added) {
      for (const auto path : arrow::StringArray(added.rows->column_data(hudi::kPartitionPath))) {
        if (!written.contains(path.value())) written.emplace(*path);
      }
    }
    changes.overwrites = [written](const std::string& partition) { return written.contains(partition); };
    return;
  }
  std::string prefix;
  for (size_t i = 0; i < overwrite.values.size(); ++i)
    prefix += keys.folder_for(i, overwrite.values.at(to_lower(fields[i]))) + "/";
  changes.overwrites_table = prefix.empty();
  changes.overwrites = [prefix, is_whole = overwrite.values.size() == fields.size() &&
                                           !prefix.empty()](const std::string& partition) {
    return is_whole ? partition + "/" == prefix : (partition + "/").starts_with(prefix);
  };
}

class HudiDelivery final : public Delivery {
 public:
  HudiDelivery(const Place& place, RunId run) : place_(place), run_(std::move(run)) {}

  std::unique_ptr<Sink> open_sink(size_t memory) override {
    return std::make_unique<HudiSink>(place_.scratch, memory, held_);
  }

  ledger::Counts replace(const Replacement& /*replacement*/) override { refuse_use("REPLAY and UNDO"); }

  void resolve(const ResolveRequest& request, ledger::Counts& counts, std::vector<std::string>& /*warnings*/) override {
    if (request.deduplication) refuse_use("DEDUPLICATE_WITH");
    if (!request.replaced_files.empty()) refuse_use("ON_FILE_CHANGE = RELOAD");
    if (!request.soft_delete_column.empty()) refuse_use("soft deletes");
    const HudiEdits* edits = request.hudi_edits;
    table_ = edits ? edits->basis : load_hudi(place_);
    require_same_key();

    const RowKeys keys(*table_);
    hudi::Changes changes{
        .added = new_rows(*table_), .mirrors_source = !place_.match_key.empty(), .threads = request.threads};
    parallel_for(changes.added.size(), request.threads,
                 [&](size_t i) { changes.added[i].rows = keys.apply(changes.added[i].rows); });
    if (request.replaces_all_rows) set_overwrite(*table_, keys, {}, changes);
    if (edits) apply(*edits, keys, changes);
    if (edits && changes.added.empty() && changes.removed.empty() && !changes.overwrites) return;

    write_.emplace(
        table_->table, table_->schema, table_lock(table_->locks, table_->table), std::move(changes),
        hudi::Properties{{std::string(hudi::kWriterKey), run_.text}, {std::string(kHudiJobKey), place_.job_name}},
        place_.scratch);
    counts.rows_written = write_->counts().written;
    counts.rows_superseded += write_->counts().superseded;
    counts.deletes_applied += write_->counts().deletes;
    counts.rows_removed += write_->counts().removed;
  }

  std::shared_ptr<const engine::Table> added_rows() override {
    const std::shared_ptr<const HudiTable> table = table_ ? table_ : load_hudi(place_);
    std::vector<Batch> batches;
    for (const hudi::NewRows& added : new_rows(*table))
      batches.push_back(
          rows_where(added.rows, [&](int64_t row) { return added.deletes.empty() || !added.deletes[row]; }));
    std::erase_if(batches, [](const Batch& batch) { return batch->num_rows() == 0; });
    return std::make_shared<BatchTable>(table->schema.fields, std::move(batches));
  }

  std::shared_ptr<const engine::Table> committed_rows(const CommitRequest& /*request*/) override {
    if (!write_) return hudi_query_table(table_, hudi::View::real_time);
    const auto later = std::make_shared<HudiTable>(*table_);
    later->table = write_->preview();
    return hudi_query_table(later, hudi::View::real_time, write_->replaced());
  }

  void commit(const CommitRequest& request) override {
    if (request.deletes_all_rows) refuse_use("ON_EXISTING_ROWS = RELOAD");
    if (!request.deletes_rows_of_files.empty()) refuse_use("ON_FILE_CHANGE = RELOAD");
    if (!write_) return;
    write_->commit([&](const hudi::Table& current, hudi::Properties& extra) {
      HudiNotes notes = HudiNotes::read(current);
      if (notes.mark_of(place_.job_name) != request.previous)
        fail(ErrorKind::conflict, "Another process changed the job's position in {} during the run.",
             place_.table.text());
      notes.marks[place_.job_name] =
          StoredMark{.job = request.job, .run = run_, .stream_position = request.stream_position}.text();
      notes.next_sequence = std::max(notes.next_sequence, request.next_sequence);
      notes.commit_time = std::max(notes.commit_time, request.commit_time);
      notes.add_to(extra);
    });
  }

 private:
  [[noreturn]] void refuse_use(std::string_view feature) const {
    refuse("The rows of the Hudi table {} have none of Freshet's system columns, so {} cannot be used with it.",
           place_.table.text(), feature);
  }

  void require_same_key() const {
    const auto as_set = [](const std::vector<std::string>& names) {
      return std::set(std::from_range,
                      names | std::views::transform([](const std::string& name) { return to_lower(name); }));
    };
    const std::vector<std::string>& own = table_->table.config.key_fields;
    if (place_.match_key.empty() || as_set(place_.match_key) == as_set(own)) return;
    refuse("The job matches rows by {}, but the record key of the Hudi table {} is {}.", join(place_.match_key, ", "),
           place_.table.text(), own.empty() ? "made up by its writers" : join(own, ", "));
  }

  std::vector<hudi::NewRows> new_rows(const HudiTable& table) const {
    std::vector<hudi::NewRows> added;
    for (const RowSpool::Segment& segment : held_.segments) {
      for (const Batch& batch : segment.batches) added.push_back(to_new_rows(batch, segment.fields, table.schema));
    }
    return added;
  }

  void apply(const HudiEdits& edits, const RowKeys& keys, hudi::Changes& changes) const {
    if (edits.overwrite) set_overwrite(*table_, keys, *edits.overwrite, changes);
    if (!edits.addressed) return;
    changes.slices = edits.addressed->slices();
    changes.removed = edits.removed.positions();
    for (hudi::NewRows& added : changes.added) {
      for (const int64_t sequence : added.order)
        added.origins.push_back(edits.origins.at(sequence - edits.first_sequence));
    }
  }

  const Place& place_;
  RunId run_;
  HeldRows held_;
  std::shared_ptr<const HudiTable> table_;
  std::optional<hudi::Write> write_;
};

}  // namespace

std::unique_ptr<Delivery> hudi_delivery(const Place& place, RunId run) {
  return std::make_unique<HudiDelivery>(place, std::move(run));
}

}  // namespace freshet::connectors
