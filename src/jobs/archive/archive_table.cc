#include "jobs/archive/archive_table.h"

#include "connectors/lake/data_writer.h"
#include "connectors/lake/query_table.h"
#include "connectors/lake/row_filter.h"
#include "iceberg/commit.h"
#include "iceberg/file_scan.h"
#include "jobs/archive/entry_batches.h"
#include "jobs/archive/settings.h"

namespace freshet::jobs {
namespace {

using ledger::Condition;

constexpr std::string_view kArchiveProperty = "freshet.audit-archive";
constexpr size_t kArchiveWriterBytes = 32 << 20;

engine::Predicate predicate_for(const Condition& condition, FieldId field) {
  using enum engine::Predicate::Test;
  constexpr std::array kTests = {in, greater_equal, less_equal};
  engine::Predicate predicate{field, kTests[std::to_underlying(condition.test)]};
  for (const ledger::Cell& value : condition.values) {
    if (const auto* text = std::get_if<std::string>(&value)) predicate.values.emplace_back(*text);
    if (const auto* number = std::get_if<int64_t>(&value)) predicate.values.emplace_back(*number);
  }
  return predicate;
}

// What the parts of one read share. Places are those in a batch, and -1 for a column that the table lacks.
struct ArchiveScan {
  std::shared_ptr<const engine::Table> table;
  std::vector<int> places;
  std::vector<std::pair<int, Condition>> conditions;
};

class SplitEntries {
 public:
  SplitEntries(std::shared_ptr<const ArchiveScan> scan, engine::Split split)
      : scan_(std::move(scan)), split_(std::move(split)) {}

  bool operator()(ledger::Entry& entry) {
    const auto holds = [&](const auto& placed) { return placed.second.holds_for(cell(placed.first)); };
    while (advance()) {
      if (!std::ranges::all_of(scan_->conditions, holds)) continue;
      entry.clear();
      for (const int place : scan_->places) entry.push_back(cell(place));
      return true;
    }
    return false;
  }

 private:
  bool advance() {
    for (++row_; row_ >= rows_; row_ = 0) {
      const Batch batch = split_ ? split_() : nullptr;
      if (!batch) {
        split_ = nullptr;
        columns_.clear();
        return false;
      }
      columns_ = batch->columns();
      rows_ = batch->num_rows();
    }
    return true;
  }

  ledger::Cell cell(int place) const { return place < 0 ? ledger::Cell() : cell_at(*columns_[place], row_); }

  std::shared_ptr<const ArchiveScan> scan_;
  engine::Split split_;
  arrow::ArrayVector columns_;
  int64_t rows_ = 0;
  int64_t row_ = 0;
};

// Refuses a table whose columns cannot be taken for the book's.
void require_archive(const iceberg::Table& table, std::span<const ledger::BookColumn> columns) {
  if (!table.metadata.property(kArchiveProperty))
    refuse("The table {} is not one that audit records were rolled into. Give ROLL_INTO another database.",
           table.name.text());
  for (const ledger::BookColumn& column : columns) {
    const Field* field = find_field(table.metadata.schema, column.name);
    if (field && field->type != field_for(column).type)
      refuse("The column {} of {} has been given another type.", column.name, table.name.text());
  }
}

}  // namespace

bool is_archive(const iceberg::Table& table) { return table.metadata.property(kArchiveProperty).has_value(); }

ArchiveTable::ArchiveTable(Home& home, const std::string& place, const ledger::BookLayout& layout)
    : home_(home), name_{place.substr(place.find('.') + 1), layout.table, catalog_in(place)}, columns_(layout.columns) {
  columns_.push_back({std::string(kRollColumn), ledger::BookColumn::Type::integer});
  if (layout.find("definition")) columns_.push_back({std::string(kWithheldColumn), ledger::BookColumn::Type::integer});
}

std::vector<ledger::NextEntry> ArchiveTable::read(std::span<const std::string> columns,
                                                  std::span<const Condition> conditions) const {
  std::optional<iceberg::Table> table = home_.lake.find(name_);
  if (!table) return {};
  require_archive(*table, columns_);
  const auto scan = std::make_shared<ArchiveScan>(connectors::query_table(std::move(*table)));

  Fields projection = scan->table->fields();
  std::erase_if(projection, [&](const Field& field) {
    return !std::ranges::contains(columns, field.name) &&
           !std::ranges::contains(conditions, field.name, &Condition::column);
  });
  const auto place_of = [&](const std::string& name) {
    const Field* field = find_field(projection, name);
    return field ? static_cast<int>(field - projection.data()) : -1;
  };
  scan->places.assign_range(columns | std::views::transform(place_of));
  std::vector<engine::Predicate> predicates;
  for (const Condition& condition : conditions) {
    const int place = place_of(condition.column);
    scan->conditions.emplace_back(place, condition);
    if (place >= 0) predicates.push_back(predicate_for(condition, projection[place].id));
  }

  std::vector<ledger::NextEntry> parts;
  for (engine::Split& split : scan->table->scan(projection, predicates))
    parts.emplace_back(SplitEntries(scan, std::move(split)));
  return parts;
}

iceberg::Table ArchiveTable::provide() {
  const Fields wanted(std::from_range, columns_ | std::views::transform(field_for));
  if (!home_.lake.exists(name_)) {
    // Each file has one roll, so reads skip it by its times and a recall finds it at once.
    const sql::TableDefinition definition{
        .name = connectors::full_name(name_), .columns = wanted, .options = {{"DISABLE_COMPACTION", {true}}}};
    home_.lake.create(connectors::resolve(definition, {}), {{std::string(kArchiveProperty), "1"}});
  }
  iceberg::Table table = home_.lake.load(name_);
  require_archive(table, columns_);

  connectors::Declaration lacking;
  for (const Field& field : wanted) {
    if (!find_field(table.metadata.schema, field.name)) lacking.columns.push_back({field});
  }
  if (lacking.columns.empty()) return table;
  home_.lake.provide(name_, lacking);
  return home_.lake.load(name_);
}

int64_t ArchiveTable::append(ledger::NextEntry next) {
  ledger::Entry entry;
  if (!next(entry)) return 0;
  connectors::FileFamily family(provide(), random_uuid(), home_.scratch());
  Fields fields;
  for (const ledger::BookColumn& column : columns_)
    fields.push_back(*find_field(family.table().metadata.schema, column.name));

  connectors::DataWriter writer(family, kArchiveWriterBytes);
  writer.set_fields(fields);
  while (!entry.empty()) writer.write(fill_batch(fields, entry, next));
  iceberg::Change change{.added = writer.publish()};
  iceberg::commit(home_.lake.catalog_of(name_), name_, [&](const iceberg::Attempt& /*attempt*/) { return change; });

  int64_t rows = 0;
  for (const iceberg::DataFile& file : change.added) rows += file.metrics.rows;
  return rows;
}

void ArchiveTable::purge(std::span<const ledger::Roll> rolls) {
  const std::optional<iceberg::Table> table = home_.lake.find(name_);
  if (!table || !table->metadata.property(kArchiveProperty)) return;
  const Fields& schema = table->metadata.schema;
  const Field* roll_field = find_field(schema, kRollColumn);
  const Field* target_field = find_field(schema, "target");
  if (!roll_field || !target_field) return;

  iceberg::Condition of_rolls{roll_field->id, iceberg::Comparison::in};
  std::set<ledger::Cell> whole_rolls;
  std::set<std::pair<ledger::Cell, ledger::Cell>> targets;
  for (const ledger::Roll& roll : rolls) {
    of_rolls.values.emplace_back(roll.id);
    if (roll.state == ledger::Roll::State::writing) whole_rolls.emplace(roll.id);
    targets.emplace(roll.id, roll.target);
  }

  iceberg::Change change{.operation = iceberg::Operation::overwrite};
  connectors::FileFamily family(*table, random_uuid(), home_.scratch());
  for (const iceberg::PlannedFile& planned : iceberg::plan_scan(*table, {of_rolls}).files) {
    connectors::DataWriter writer(family, kArchiveWriterBytes);
    writer.set_fields(schema);
    for (const iceberg::NextBatch next = iceberg::FileScan(*table, planned, schema).read_all();
         const Batch batch = next();) {
      const auto ids = batch->column(static_cast<int>(roll_field - schema.data()));
      const auto names = batch->column(static_cast<int>(target_field - schema.data()));
      const Batch kept = connectors::rows_where(batch, [&](int64_t row) {
        return !whole_rolls.contains(cell_at(*ids, row)) &&
               !targets.contains({cell_at(*ids, row), cell_at(*names, row)});
      });
      if (kept->num_rows() > 0) writer.write(kept);
    }
    change.added.append_range(writer.publish());
    change.removed.push_back(planned);
  }
  if (change.removed.empty()) return;
  iceberg::commit(home_.lake.catalog_of(name_), name_, [&](const iceberg::Attempt& /*attempt*/) { return change; });
}

}  // namespace freshet::jobs
