#include "connectors/lake/query_table.h"

#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "connectors/hudi/hudi_scan.h"
#include "connectors/lake/pruning.h"
#include "iceberg/file_scan.h"
#include "iceberg/scan.h"
#include "iceberg/scan_ahead.h"
#include "iceberg/schema_json.h"

namespace freshet::connectors {
namespace {

// The log says when each snapshot became the current one, which a rollback or a branch makes differ from its own time.
iceberg::SnapshotId snapshot_at(const iceberg::Table& table, Timestamp time) {
  std::optional<iceberg::SnapshotId> current;
  std::optional<int64_t> earliest;
  for (const nlohmann::json& entry : table.metadata.document->value("snapshot-log", nlohmann::json::array())) {
    const iceberg::SnapshotId id{entry.at("snapshot-id").get<int64_t>()};
    const int64_t millis = entry.at("timestamp-ms");
    if (!earliest && table.metadata.snapshot(id)) earliest = millis;
    if (millis <= to_millis(time)) current = id;
  }
  if (current && table.metadata.snapshot(*current)) return *current;
  if (!earliest) refuse("{} has no snapshots, so it cannot be read as of a time.", table.name.text());
  refuse("{} keeps no snapshot from {}. The earliest that it keeps is from {}.", table.name.text(),
         format_timestamp(time), format_timestamp(from_micros(*earliest * 1000)));
}

// The current schema, if the snapshot does not name one.
Fields schema_of(const iceberg::TableMetadata& metadata, iceberg::SnapshotId id) {
  for (const nlohmann::json& snapshot : metadata.document->at("snapshots")) {
    if (snapshot.at("snapshot-id") != std::to_underlying(id) || !snapshot.contains("schema-id")) continue;
    for (const nlohmann::json& schema : metadata.document->value("schemas", nlohmann::json::array())) {
      if (schema.value("schema-id", 0) == snapshot["schema-id"]) return iceberg::schema_from_json(schema);
    }
  }
  return metadata.schema;
}

// Shared by the splits of one file, of which the first to run reads the footer.
struct LazyScan {
  std::shared_ptr<const iceberg::Table> table;
  iceberg::PlannedFile file;
  std::mutex mutex;
  std::optional<iceberg::FileScan> scan;
};

int split_count(const iceberg::PlannedFile& planned) {
  return std::max(1, static_cast<int>(planned.file.metrics.split_offsets.size()));
}

// Divides by rows. Drops the files of which the portion has nothing, and gives the splits that it has of each other.
std::vector<std::vector<int>> keep_portion(std::vector<iceberg::PlannedFile>& files, Portion portion) {
  int64_t total = 0;
  for (const iceberg::PlannedFile& planned : files) total += planned.file.metrics.rows;
  std::vector<std::vector<int>> places;
  int64_t start = 0;
  for (iceberg::PlannedFile& planned : std::exchange(files, {})) {
    const int64_t rows = planned.file.metrics.rows;
    std::vector<int> own;
    for (int place = 0; place < split_count(planned); ++place) {
      if (portion.has(start + (rows * place / split_count(planned)), total)) own.push_back(place);
    }
    start += rows;
    if (own.empty()) continue;
    files.push_back(std::move(planned));
    places.push_back(std::move(own));
  }
  return places;
}

class QueryTable final : public engine::Table {
 public:
  explicit QueryTable(iceberg::Table table) : table_(std::move(table)) {}

  const Fields& fields() const override { return table_.metadata.schema; }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> predicates) const override {
    return scan_portion(projection, predicates, {});
  }

  std::vector<engine::Split> scan_portion(const Fields& projection, std::span<const engine::Predicate> predicates,
                                          Portion portion) const override {
    std::vector<iceberg::PlannedFile> files = iceberg::plan_scan(table_, pruning_predicate(predicates, fields())).files;
    const std::vector<std::vector<int>> places = keep_portion(files, portion);
    const auto table = std::make_shared<const iceberg::Table>(iceberg::scanning_ahead(table_, files, projection));
    const auto shared_projection = std::make_shared<const Fields>(projection);
    std::vector<engine::Split> splits;
    for (auto&& [file, own] : std::views::zip(files, places)) {
      std::vector<engine::Split> of_file;
      add_file_splits(table, std::move(file), shared_projection, of_file);
      for (const int place : own) splits.push_back(std::move(of_file[place]));
    }
    return splits;
  }

  std::shared_ptr<const engine::Table> as_of(const engine::TableVersion& version) const override {
    const auto* time = std::get_if<Timestamp>(&version);
    const iceberg::SnapshotId id = time ? snapshot_at(table_, *time) : iceberg::SnapshotId{std::get<int64_t>(version)};
    if (!table_.metadata.snapshot(id)) {
      refuse("{} has no snapshot {}. It has expired, or was never one of this table's.", table_.name.text(),
             std::to_underlying(id));
    }
    iceberg::Table earlier = table_;
    earlier.metadata.current_snapshot_id = id;
    earlier.metadata.schema = schema_of(table_.metadata, id);
    return std::make_shared<QueryTable>(std::move(earlier));
  }

 private:
  iceberg::Table table_;
};

}  // namespace

std::shared_ptr<const engine::Table> query_table(iceberg::Table table) {
  if (const auto hudi = as_hudi(table)) return hudi_query_table(hudi, hudi->named_view.value_or(hudi::View::real_time));
  return std::make_shared<QueryTable>(std::move(table));
}

// Each takes every n-th row group, so the whole file is read even if its manifest miscounts them.
void add_file_splits(const std::shared_ptr<const iceberg::Table>& table, iceberg::PlannedFile file,
                     const std::shared_ptr<const Fields>& projection, std::vector<engine::Split>& splits) {
  const int stride = split_count(file);
  const auto lazy = std::make_shared<LazyScan>(table, std::move(file));
  for (int first = 0; first < stride; ++first) {
    splits.emplace_back([lazy, projection, group = first, stride, next = iceberg::NextBatch()]() mutable -> Batch {
      if (const std::lock_guard lock(lazy->mutex); !lazy->scan)
        lazy->scan.emplace(*lazy->table, lazy->file, *projection);
      while (true) {
        if (Batch batch = next ? next() : nullptr) return batch;
        if (group >= lazy->scan->row_groups()) return nullptr;
        next = lazy->scan->read(std::exchange(group, group + stride));
      }
    });
  }
}

}  // namespace freshet::connectors
