#include "iceberg/glue_entry.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/json_values.h"
#include "base/text.h"

namespace freshet::iceberg {
namespace {

constexpr size_t kGlueNameBytes = 255;  // And of a column's comment.
constexpr size_t kGlueDescriptionBytes = 2048;
constexpr const char* kFieldIdParameter = "iceberg.field.id";
constexpr const char* kOmittedParameter = "freshet.fields_not_shown";

nlohmann::json glue_object(const nlohmann::json& parent, const char* name) {
  const nlohmann::json& value = member_of(parent, name);
  return value.is_object() ? value : nlohmann::json::object();
}

std::string glue_text(const nlohmann::json& parent, const char* name) {
  const nlohmann::json& value = member_of(parent, name);
  return value.is_string() ? value.get<std::string>() : "";
}

// Glue takes no control characters, nor U+FFFE and U+FFFF.
std::string glue_line(std::string_view text, size_t most_bytes) {
  std::string line(utf8_prefix(text, most_bytes));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  for (const std::string_view banned : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = line.find(banned, at)) != std::string::npos;) line.replace(at, banned.size(), " ");
  }
  return line;
}

// Writes Hive's names of types. A record ends early once the text has reached its limit.
class HiveTypeWriter {
 public:
  explicit HiveTypeWriter(size_t most_bytes) : most_bytes_(most_bytes) {}

  const std::string& text() const { return text_; }
  size_t omitted_fields() const { return omitted_fields_; }

  void write(const Field& field) {
    switch (field.type) {
      case Type::time:
      case Type::uuid:
        text_ += "string";
        break;
      case Type::timestamptz:
        text_ += "timestamp";
        break;
      case Type::fixed:
        text_ += "binary";
        break;
      case Type::list:
      case Type::map:
      case Type::record:
        write_nested(field);
        break;
      default:
        text_ += type_name(field);
    }
  }

 private:
  void write_nested(const Field& field) {
    const bool is_record = field.type == Type::record;
    text_ += is_record ? "struct<" : field.type == Type::list ? "array<" : "map<";
    for (const Field& child : field.children) {
      if (&child != field.children.data()) {
        if (is_record && text_.size() >= most_bytes_) {
          ++omitted_fields_;
          continue;
        }
        text_ += ',';
      }
      if (is_record) text_ += glue_line(child.name, kGlueNameBytes) + ":";
      write(child);
    }
    text_ += '>';
  }

  size_t most_bytes_;
  std::string text_;
  size_t omitted_fields_ = 0;
};

// The columns of an entry, in which people may have written comments and tools their parameters.
class EarlierColumns {
 public:
  explicit EarlierColumns(const nlohmann::json& descriptor) {
    for (const nlohmann::json& column : member_of(descriptor, "Columns")) {
      const std::string id = glue_text(glue_object(column, "Parameters"), kFieldIdParameter);
      (id.empty() ? by_name_ : by_id_).emplace(id.empty() ? to_lower(glue_text(column, "Name")) : id, column);
    }
  }

  nlohmann::json find(const std::string& id, const std::string& name) const {
    if (by_id_.contains(id)) return by_id_.at(id);
    return by_name_.contains(name) ? by_name_.at(name) : nlohmann::json::object();
  }

 private:
  std::map<std::string, nlohmann::json> by_id_;
  std::map<std::string, nlohmann::json> by_name_;  // Those without an id.
};

// What someone wrote in Glue stands until the table's own comment changes.
void update_comment(nlohmann::json& owner, const char* member, const std::string& own, const std::string& own_before,
                    size_t most_bytes) {
  if (own == own_before && !glue_text(owner, member).empty()) return;
  owner.erase(member);
  if (!own.empty()) owner[member] = glue_line(own, most_bytes);
}

// Returns how many fields are left out.
size_t update_columns(nlohmann::json& descriptor, const Fields& schema, std::span<const Field> schema_before,
                      size_t most_bytes) {
  const EarlierColumns earlier(descriptor);
  std::map<FieldId, std::string> docs_before;
  for (const Field& field : schema_before) docs_before[field.id] = field.doc;

  nlohmann::json& columns = descriptor["Columns"] = nlohmann::json::array();
  std::set<std::string> names;
  size_t omitted = 0;
  size_t bytes = 0;
  for (const Field& field : schema) {
    const std::string name = glue_line(to_lower(field.name), kGlueNameBytes);
    if (bytes >= most_bytes || trim(name).empty() || !names.insert(name).second) {
      ++omitted;
      continue;
    }
    // One wide record must leave room for the columns after it.
    HiveTypeWriter type((most_bytes - bytes) / 3);
    type.write(field);
    omitted += type.omitted_fields();

    const std::string id = std::to_string(std::to_underlying(field.id));
    nlohmann::json column = earlier.find(id, name);
    column["Name"] = name;
    column["Type"] = type.text();
    column["Parameters"][kFieldIdParameter] = id;
    column["Parameters"]["iceberg.field.optional"] = field.required ? "false" : "true";
    column["Parameters"]["iceberg.field.current"] = "true";
    update_comment(column, "Comment", field.doc, docs_before[field.id], kGlueNameBytes);
    bytes += dump_leniently(column).size();
    columns.push_back(std::move(column));
  }
  return omitted;
}

}  // namespace

std::optional<std::string> metadata_url_in(const nlohmann::json& entry) {
  const nlohmann::json parameters = glue_object(entry, "Parameters");
  std::string url = glue_text(parameters, "metadata_location");
  if (url.empty() || !equals_ignoring_case(glue_text(parameters, "table_type"), "ICEBERG")) return std::nullopt;
  return url;
}

nlohmann::json glue_table_input(const Table& table, const Table* base, const nlohmann::json& existing,
                                size_t column_bytes) {
  nlohmann::json input = {{"Name", table.name.table}, {"TableType", "EXTERNAL_TABLE"}};
  for (const char* member : {"Description", "Owner", "Retention", "LastAccessTime", "LastAnalyzedTime"}) {
    if (!existing.contains(member)) continue;
    const nlohmann::json& value = existing[member];
    if (value.is_string() ? !value.get<std::string>().empty() : !value.is_null()) input[member] = value;
  }
  update_comment(input, "Description", table.metadata.property("comment").value_or(""),
                 base ? base->metadata.property("comment").value_or("") : "", kGlueDescriptionBytes);

  nlohmann::json& descriptor = input["StorageDescriptor"] = glue_object(existing, "StorageDescriptor");
  descriptor["Location"] = table.metadata.location;
  const size_t omitted = update_columns(descriptor, table.metadata.schema,
                                        base ? base->metadata.schema : std::span<const Field>(), column_bytes);

  nlohmann::json& parameters = input["Parameters"] = glue_object(existing, "Parameters");
  parameters["table_type"] = "ICEBERG";
  parameters["metadata_location"] = table.metadata_url;
  if (base) parameters["previous_metadata_location"] = base->metadata_url;
  parameters.erase(kOmittedParameter);
  if (omitted > 0) parameters[kOmittedParameter] = std::to_string(omitted);
  return input;
}

}  // namespace freshet::iceberg
