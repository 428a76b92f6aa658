#include "connectors/lake/properties.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "base/whole_number.h"
#include "connectors/keys/primary_key.h"
#include "connectors/lake/external_tables.h"
#include "connectors/system_columns.h"

namespace freshet::connectors {
namespace {

void add_renamed(const std::vector<Column>& members, nlohmann::json& key_map) {
  for (const Column& column : members) {
    add_renamed(column.leaf().children, key_map);
    if (column.role != Role::declared || to_lower(column.source.text) == to_lower(column.field.name)) continue;
    key_map[std::to_string(std::to_underlying(column.field.id))] = {{"key", column.source.text}, {"role", "declared"}};
  }
}

}  // namespace

StoredMark StoredMark::parse(const std::string& text) {
  if (text.empty()) return {};
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object()) refuse("The table has a freshet.mark property that Freshet did not write.");
  StoredMark mark{.job = {json.value("job-id", "")},
                  .run = {json.value("run-id", "")},
                  .table_uuid = json.value("table-uuid", ""),
                  .sequence_number = json.value("sequence-number", int64_t{0}),
                  .fence = json.value("fence", "")};
  if (json.contains("position")) mark.stream_position = json["position"].dump();
  if (json.contains("snapshot-id")) mark.snapshot = iceberg::SnapshotId(json["snapshot-id"].get<int64_t>());
  return mark;
}

std::string StoredMark::text() const {
  nlohmann::json json = {{"job-id", job.text}, {"run-id", run.text}, {"table-uuid", table_uuid}};
  if (snapshot) json.update({{"snapshot-id", std::to_underlying(*snapshot)}, {"sequence-number", sequence_number}});
  if (!fence.empty()) json["fence"] = fence;
  if (!stream_position.empty()) json["position"] = nlohmann::json::parse(stream_position);
  return json.dump();
}

Mark mark_of(const iceberg::TableMetadata& table, const std::string& job_name) {
  std::string text = table.property(StoredMark::property(job_name)).value_or("");
  StoredMark mark = StoredMark::parse(text);
  // A rollback leaves properties as they are.
  const bool lost_rows =
      mark.snapshot && iceberg::is_ancestor(table, *mark.snapshot, mark.sequence_number) == iceberg::Ancestry::no;
  return {std::move(mark.job), std::move(mark.run), std::move(text), lost_rows, std::move(mark.stream_position)};
}

int64_t number_property(const iceberg::TableMetadata& table, std::string_view key) {
  const std::optional<int64_t> number = parse_whole_number<int64_t>(table.property(key).value_or("0"));
  if (!number) refuse("The table's property {} is not a whole number. Only Freshet should set it.", key);
  return *number;
}

ParquetCodec codec_of(const iceberg::TableMetadata& table) {
  const std::string name = to_lower(table.property(kCodecProperty).value_or(""));
  if (name == "snappy") return ParquetCodec::snappy;
  if (name == "gzip") return ParquetCodec::gzip;
  return name == "uncompressed" ? ParquetCodec::none : ParquetCodec::zstd;
}

Layout layout_of(const iceberg::TableMetadata& table) {
  Fields fields = table.schema;
  std::erase_if(fields, [](const Field& field) { return is_system_name(field.name); });
  Layout layout = Layout::from(fields, table.property(kKeyMapProperty).value_or(""), table.last_column_id);
  for (const iceberg::PartitionSpec& spec : table.specs) {
    for (const iceberg::PartitionField& field : spec.fields) layout.keep_integer(field.source);
  }
  // Even a column that Freshet added is not replaced there, as that would rewrite other engines' files.
  if (is_external(table)) std::ranges::for_each(layout.columns, keep_integers);
  PrimaryKey::of(table).impose_on(layout);
  return layout;
}

void keep_integers(Column& column) {
  if (column.leaf().field.type == Type::int64) column.stays_integer = true;
  std::ranges::for_each(column.leaf().children, keep_integers);
}

std::string key_map_of(const Layout& layout) {
  nlohmann::json key_map = nlohmann::json::parse(layout.key_map());
  add_renamed(layout.columns, key_map);
  return key_map.dump();
}

}  // namespace freshet::connectors
