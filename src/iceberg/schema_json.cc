#include "iceberg/schema_json.h"

#include <re2/re2.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace freshet::iceberg {
namespace {

using nlohmann::json;

constexpr std::array<std::pair<Type, std::string_view>, 12> kPlainTypes = {{
    {Type::boolean, "boolean"},
    {Type::int32, "int"},
    {Type::int64, "long"},
    {Type::float32, "float"},
    {Type::float64, "double"},
    {Type::date, "date"},
    {Type::time, "time"},
    {Type::timestamp, "timestamp"},
    {Type::timestamptz, "timestamptz"},
    {Type::string, "string"},
    {Type::uuid, "uuid"},
    {Type::binary, "binary"},
}};

json type_to_json(const Field& field) {
  for (const auto& [type, name] : kPlainTypes) {
    if (type == field.type) return name;
  }
  if (field.type == Type::decimal) return std::format("decimal({}, {})", field.precision, field.scale);
  if (field.type == Type::fixed) return std::format("fixed[{}]", field.precision);
  if (field.type == Type::record) return schema_to_json(field.children);
  json type = {{"type", field.type == Type::list ? "list" : "map"}};
  const auto add = [&](const std::string& role, const Field& child) {
    type[role] = type_to_json(child);
    type[role + "-id"] = child.id;
    if (role != "key") type[role + "-required"] = child.required;
  };
  if (field.type == Type::map) add("key", field.children.front());
  add(field.type == Type::map ? "value" : "element", field.children.back());
  return type;
}

void read_primitive(const std::string& text, Field& field) {
  static const RE2 decimal(R"(decimal\(\s*(\d+)\s*,\s*(\d+)\s*\))");
  static const RE2 fixed(R"(fixed\[\s*(\d+)\s*\])");
  const auto* const plain = std::ranges::find_if(kPlainTypes, [&](const auto& entry) { return entry.second == text; });
  if (plain != kPlainTypes.end()) {
    field.type = plain->first;
  } else if (RE2::FullMatch(text, decimal, &field.precision, &field.scale) && field.precision >= 1 &&
             field.precision <= 38) {
    field.type = Type::decimal;
  } else if (RE2::FullMatch(text, fixed, &field.precision)) {
    field.type = Type::fixed;
  } else {
    refuse("the column {} has the type {}, which is not in Iceberg's format version 2", field.name, text);
  }
}

Field read_field(const json& id, std::string name, bool required, const json& type) {
  Field field{.id = id.get<FieldId>(), .name = std::move(name), .required = required};
  const auto child = [&](const std::string& role) {
    return read_field(type.at(role + "-id"), role, role == "key" || type.at(role + "-required").get<bool>(),
                      type.at(role));
  };
  if (type.is_string()) {
    read_primitive(type.get<std::string>(), field);
  } else if (const auto kind = type.at("type").get<std::string>(); kind == "list") {
    field.type = Type::list;
    field.children = {child("element")};
  } else if (kind == "map") {
    field.type = Type::map;
    field.children = {child("key"), child("value")};
  } else {
    field.type = Type::record;
    field.children = schema_from_json(type);
  }
  return field;
}

}  // namespace

json schema_to_json(std::span<const Field> fields) {
  json members = json::array();
  for (const Field& field : fields) {
    members.push_back(
        {{"id", field.id}, {"name", field.name}, {"required", field.required}, {"type", type_to_json(field)}});
    if (!field.doc.empty()) members.back()["doc"] = field.doc;
  }
  return {{"type", "struct"}, {"fields", std::move(members)}};
}

Fields schema_from_json(const json& schema) {
  Fields fields;
  for (const json& member : schema.at("fields")) {
    fields.push_back(read_field(member.at("id"), member.at("name").get<std::string>(),
                                member.at("required").get<bool>(), member.at("type")));
    if (const auto doc = member.find("doc"); doc != member.end() && doc->is_string()) doc->get_to(fields.back().doc);
  }
  return fields;
}

json partition_fields_to_json(const PartitionSpec& spec) {
  json fields = json::array();
  for (const PartitionField& field : spec.fields) {
    fields.push_back({{"name", field.name},
                      {"transform", to_string(field.transform)},
                      {"source-id", field.source},
                      {"field-id", field.id}});
  }
  return fields;
}

std::vector<PartitionField> partition_fields_from_json(const json& fields) {
  std::vector<PartitionField> parsed;
  for (const json& field : fields) {
    // Version 1 may leave the ids to be counted.
    const FieldId id{field.value("field-id", kFirstPartitionFieldId + static_cast<int32_t>(parsed.size()))};
    parsed.push_back({field.at("source-id").get<FieldId>(), id, field.at("name").get<std::string>(),
                      parse_transform(field.at("transform").get<std::string>())});
  }
  return parsed;
}

std::string to_text(const json& value) {
  try {
    return value.dump();
  } catch (const json::type_error&) {
    refuse("the names, comments and properties of a table must be UTF-8 text");
  }
}

}  // namespace freshet::iceberg
