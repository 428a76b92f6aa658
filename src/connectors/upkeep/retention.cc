#include "connectors/upkeep/retention.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "connectors/lake/position_deletes.h"
#include "connectors/lake/rewrite.h"
#include "connectors/system_columns.h"
#include "iceberg/pruner.h"

namespace freshet::connectors {
namespace {

using std::chrono::days;

days whole_days(const sql::Options& options, std::string_view name) {
  const sql::Duration duration = options.duration(name);
  if (duration % days(1) != sql::Duration::zero())
    sql::refuse_at(options.location(name), "{} must be a whole number of days, as in 30 DAYS.", name);
  return std::chrono::floor<days>(duration);
}

Field age_column_of(const sql::Options& options, const Fields& schema, const iceberg::PartitionSpec& spec,
                    std::string_view asking_option) {
  using enum iceberg::TransformKind;
  std::vector<const Field*> dated;
  std::vector<std::string> names;
  for (const iceberg::PartitionField& partition : spec.fields) {
    const Field* source = find_field(schema, partition.source);
    const bool is_time =
        source && (source->type == Type::date || source->type == Type::timestamp || source->type == Type::timestamptz);
    if (!is_time || std::ranges::contains(std::array{bucket, always_null, unknown}, partition.transform.kind) ||
        std::ranges::contains(dated, source))
      continue;
    dated.push_back(source);
    names.push_back(source->name);
  }
  if (dated.empty()) {
    sql::refuse_at(options.location(asking_option),
                   "{} needs a date or timestamp partition, as in PARTITIONED BY $event_date.", asking_option);
  }
  if (!options.has("RETENTION_DATE_PARTITION")) {
    if (dated.size() == 1) return *dated[0];
    sql::refuse_at(options.location(asking_option),
                   "The table has several date partitions. Set RETENTION_DATE_PARTITION to one of {}.",
                   join(names, ", "));
  }
  const std::string wanted = options.identifier("RETENTION_DATE_PARTITION");
  for (const Field* column : dated) {
    if (equals_ignoring_case(column->name, wanted)) return *column;
  }
  sql::refuse_at(options.location("RETENTION_DATE_PARTITION"),
                 "{} is not a date or timestamp partition of the table, which has {}.", wanted, join(names, ", "));
}

// Dots lead into structs, and into the structs of arrays. Null if there is no such field.
const Field* field_at(std::span<const Field> fields, std::string_view path) {
  if (const Field* whole = find_field(fields, path)) return whole;
  const size_t dot = path.find('.');
  const Field* parent = dot == std::string_view::npos ? nullptr : find_field(fields, path.substr(0, dot));
  while (parent && parent->type == Type::list) parent = &parent->children.at(0);
  return parent && parent->type == Type::record ? field_at(parent->children, path.substr(dot + 1)) : nullptr;
}

// Key columns are required.
bool is_indispensable(const Field& column, const iceberg::PartitionSpec& spec) {
  const auto holds = [&](const iceberg::PartitionField& field) {
    return find_field({&column, 1}, field.source) != nullptr;
  };
  return column.required || std::ranges::any_of(spec.fields, holds);
}

// Parquet cannot store a struct without fields, so one that loses its last goes too.
Fields without_columns(Fields fields, std::span<const FieldId> ids) {
  for (Field& field : fields) field.children = without_columns(std::move(field.children), ids);
  std::erase_if(fields, [&](const Field& field) {
    return std::ranges::contains(ids, field.id) || (field.is_nested() && field.children.empty());
  });
  return fields;
}

// Tells the files whose rows are all from before a day.
class AgeTest {
 public:
  AgeTest(const iceberg::TableMetadata& table, const Field& column, Timestamp first_kept)
      : limit_(column.type == Type::date ? to_days(first_kept) : to_micros(first_kept)),
        column_(column.id),
        young_(table, {{column_, iceberg::Comparison::greater_equal, {limit_}}}),
        ageless_(table, {{column_, iceberg::Comparison::is_null}}) {}

  iceberg::Predicate some_old() const { return {{column_, iceberg::Comparison::less, {limit_}}}; }
  bool all_old(const iceberg::DataFile& file) const { return !young_.may_match(file) && !ageless_.may_match(file); }

 private:
  int64_t limit_;
  FieldId column_;
  iceberg::Pruner young_;
  iceberg::Pruner ageless_;
};

iceberg::Pruner rows_needed(const iceberg::TableMetadata& table, const RetentionHold& hold) {
  const Field* column = find_field(table.schema, hold.column);
  if (!column) return {table, {}};
  return {table, {{column->id, iceberg::Comparison::greater_equal, {to_micros(hold.from)}}}};
}

}  // namespace

std::optional<Retention> retention_of(const sql::Options& options, const Fields& schema,
                                      const iceberg::PartitionSpec& spec) {
  Retention retention;
  if (options.has("TABLE_DATA_RETENTION")) retention.rows_kept = whole_days(options, "TABLE_DATA_RETENTION");
  for (const sql::Options& rule : options.groups("COLUMN_DATA_RETENTION")) {
    const std::string name = rule.string("COLUMN");
    const Field* column = field_at(schema, name);
    if (is_system_name(name) || (column && is_indispensable(*column, spec))) {
      sql::refuse_at(options.location("COLUMN_DATA_RETENTION"),
                     "The values of {} cannot expire, as it is a system, key, partition or NOT NULL column.", name);
    }
    retention.columns.push_back(
        {name, whole_days(rule, "DURATION"), column ? std::optional(column->id) : std::nullopt});
  }

  if (retention.rows_kept || !retention.columns.empty()) {
    retention.age_column =
        age_column_of(options, schema, spec, retention.rows_kept ? "TABLE_DATA_RETENTION" : "COLUMN_DATA_RETENTION");
    return retention;
  }
  if (options.has("RETENTION_DATE_PARTITION")) age_column_of(options, schema, spec, "RETENTION_DATE_PARTITION");
  return std::nullopt;
}

int64_t RetentionPlan::erased_files() const {
  int64_t count = 0;
  for (const Erasure& erasure : erasures) count += std::ssize(erasure.files);
  return count;
}

RetentionPlan plan_retention(const iceberg::Table& table, const Retention& retention, Timestamp time,
                             std::span<const RetentionHold> holds) {
  const iceberg::TableMetadata& metadata = table.metadata;
  const auto older_than = [&](days kept) {
    return AgeTest(metadata, retention.age_column, std::chrono::floor<days>(time) - kept);
  };
  const std::optional<AgeTest> row_test = retention.rows_kept.transform(older_than);
  std::vector<std::pair<const Field*, AgeTest>> column_tests;
  std::optional<days> shortest = retention.rows_kept;
  for (const Retention::Column& column : retention.columns) {
    if (!column.id) continue;
    column_tests.emplace_back(find_field(metadata.schema, *column.id), older_than(column.kept));
    shortest = std::min(shortest.value_or(column.kept), column.kept);
  }
  if (!shortest) return {};
  std::vector<iceberg::Pruner> needed;
  for (const RetentionHold& hold : holds) needed.push_back(rows_needed(metadata, hold));

  RetentionPlan plan;
  for (iceberg::PlannedFile& planned : iceberg::plan_scan(table, older_than(*shortest).some_old()).files) {
    const iceberg::DataFile& file = planned.file;
    const bool goes = row_test && row_test->all_old(file);
    std::vector<FieldId> expired;
    bool loses_values = false;
    for (const auto& [column, test] : column_tests) {
      if (!test.all_old(file)) continue;
      expired.push_back(column->id);
      loses_values |= may_have_values(file, *column);
    }
    if (!goes && !loses_values) continue;

    const auto need = std::ranges::find_if(needed, [&](const iceberg::Pruner& rows) { return rows.may_match(file); });
    if (need != needed.end()) {
      ++plan.held[holds[need - needed.begin()].job];
    } else if (goes) {
      plan.rows_deleted += file.metrics.rows - std::ssize(dead_positions(table, planned));
      plan.deleted.push_back(std::move(planned));
    } else {
      auto erasure = std::ranges::find(plan.erasures, expired, &RetentionPlan::Erasure::columns);
      if (erasure == plan.erasures.end()) erasure = plan.erasures.insert(erasure, {.columns = expired});
      erasure->files.push_back(std::move(planned));
    }
  }
  return plan;
}

iceberg::Change apply_retention(FileFamily& family, const RetentionPlan& plan, size_t threads) {
  iceberg::Change change{.removed = plan.deleted};
  for (const RetentionPlan::Erasure& erasure : plan.erasures) {
    const Fields fields = without_columns(family.table().metadata.schema, erasure.columns);
    change.added.append_range(copy_rows(family, erasure.files, fields, threads));
    change.removed.append_range(erasure.files);
  }
  change.operation = change.added.empty() ? iceberg::Operation::remove : iceberg::Operation::overwrite;
  return change;
}

}  // namespace freshet::connectors
