#include "hudi/schema.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace freshet::hudi {
namespace {

// Hudi compares schemas as text in places, so their members keep their order.
using SchemaJson = nlohmann::ordered_json;

constexpr int kDeepestSchema = 48;
// A named type that is used twice at each level doubles the fields with each.
constexpr int kMostFields = 100'000;

Type type_of(const avro::Node& type, const std::string& name) {
  using enum avro::Type;
  if (type.logical == avro::Logical::decimal && type.precision <= 38) return Type::decimal;
  if (type.logical == avro::Logical::date) return Type::date;
  if (type.ticks_per_second > 1'000'000) refuse("the column {} is in nanoseconds.", name);
  if (type.logical == avro::Logical::time) return Type::time;
  if (type.logical == avro::Logical::timestamp) return Type::timestamptz;
  if (type.logical == avro::Logical::local_timestamp) return Type::timestamp;
  static const std::map<avro::Type, Type> kTypes = {
      {null, Type::string},     {boolean, Type::boolean},    {int32, Type::int32},  {int64, Type::int64},
      {float32, Type::float32}, {float64, Type::float64},    {bytes, Type::binary}, {string, Type::string},
      {record, Type::record},   {enumeration, Type::string}, {array, Type::list},   {map, Type::map},
      {fixed, Type::fixed}};
  if (type.type == choice) refuse("the column {} is a union of several types.", name);
  return kTypes.at(type.type);
}

Field field_of(std::string name, const avro::Node& written, int& last_id, int depth) {
  if (depth > kDeepestSchema) refuse("the column {} is nested too deeply, or contains itself.", name);
  if (last_id > kMostFields) refuse("its schema has more than {} fields.", format_count(kMostFields));
  const avro::Node& type = without_null(written);
  Field field{.id = FieldId{++last_id},
              .type = type_of(type, name),
              .required = &type == &written && type.type != avro::Type::null};
  field.name = std::move(name);
  if (field.type == Type::decimal) std::tie(field.precision, field.scale) = std::pair(type.precision, type.scale);
  if (field.type == Type::fixed) field.precision = type.size;
  for (const avro::Member& member : type.members)
    field.children.push_back(field_of(member.name, *member.type, last_id, depth + 1));
  if (field.type == Type::map) field.children.push_back({.id = FieldId{++last_id}, .name = "key", .required = true});
  if (type.item)
    field.children.push_back(field_of(field.type == Type::map ? "value" : "element", *type.item, last_id, depth + 1));
  return field;
}

SchemaJson logical(const char* base, const char* name) { return {{"type", base}, {"logicalType", name}}; }

SchemaJson member_json(const Field& field, const std::string& space);

// Named as Spark names them: after the field, in a namespace of the path to it.
SchemaJson plain_json(const Field& field, const std::string& name, const std::string& space);

SchemaJson type_json(const Field& field, const std::string& name, const std::string& space) {
  SchemaJson type = plain_json(field, name, space);
  return field.required ? type : SchemaJson::array({"null", type});
}

SchemaJson plain_json(const Field& field, const std::string& name, const std::string& space) {
  const auto fixed = [&](int size) {
    return SchemaJson{{"type", "fixed"}, {"name", "fixed"}, {"namespace", space + "." + name}, {"size", size}};
  };
  SchemaJson json;
  switch (field.type) {
    case Type::boolean:
      return "boolean";
    case Type::int32:
      return "int";
    case Type::int64:
      return "long";
    case Type::float32:
      return "float";
    case Type::float64:
      return "double";
    case Type::string:
      return "string";
    case Type::binary:
      return "bytes";
    case Type::date:
      return logical("int", "date");
    case Type::time:
      return logical("long", "time-micros");
    // Hudi before 1.1 does not know a timestamp without a zone, and all of Freshet's times are UTC.
    case Type::timestamp:
    case Type::timestamptz:
      return logical("long", "timestamp-micros");
    case Type::uuid:
      return "string";
    case Type::fixed:
      return fixed(field.precision);
    case Type::decimal:
      json = fixed(static_cast<int>(std::ceil((field.precision * std::log2(10) + 1) / 8)));
      json.update({{"logicalType", "decimal"}, {"precision", field.precision}, {"scale", field.scale}});
      return json;
    case Type::list:
      return {{"type", "array"}, {"items", type_json(field.children[0], name, space)}};
    case Type::map:
      if (field.children[0].type != Type::string)
        refuse("The keys of the map {} must be strings in a Hudi table.", name);
      return {{"type", "map"}, {"values", type_json(field.children[1], name, space)}};
    case Type::record:
      break;
  }
  json = {{"type", "record"}, {"name", name}, {"namespace", space}, {"fields", SchemaJson::array()}};
  for (const Field& member : field.children) json["fields"].push_back(member_json(member, space + "." + name));
  return json;
}

SchemaJson member_json(const Field& field, const std::string& space) {
  if (avro_name(field.name) != field.name) {
    refuse("A Hudi table cannot have a column named {}. Names take only a-z, 0-9 and _, and start with no digit.",
           field.name);
  }
  SchemaJson json = {{"name", field.name}, {"type", type_json(field, field.name, space)}};
  if (!field.doc.empty()) json["doc"] = field.doc;
  if (!field.required) json["default"] = nullptr;
  return json;
}

// The record inside any unions, arrays and maps. Null if there is none, or it is defined elsewhere.
SchemaJson* record_within(SchemaJson& type) {
  if (type.is_array()) return record_within(type.front() == "null" ? type.back() : type.front());
  for (const char* inner : {"items", "values"}) {
    if (type.contains(inner)) return record_within(type[inner]);
  }
  return type.contains("fields") ? &type : nullptr;
}

void add_missing(SchemaJson& record, const Fields& existing, const Fields& wanted, const std::string& space) {
  const auto innermost = [](const Field* field) {
    while (field->type == Type::list || field->type == Type::map) field = &field->children.back();
    return field;
  };
  for (const Field& field : wanted) {
    const Field* old = find_field(existing, field.name);
    if (!old) {
      record["fields"].push_back(member_json(field, space));
      continue;
    }
    for (SchemaJson& member : record["fields"]) {
      if (SchemaJson* inner = member["name"] == old->name ? record_within(member["type"]) : nullptr)
        add_missing(*inner, innermost(old)->children, innermost(&field)->children, space + "." + old->name);
    }
  }
}

}  // namespace

Schema::Schema(std::string_view avro_json) {
  SchemaJson record = SchemaJson::parse(avro_json, nullptr, false);
  const auto is_named = [](const SchemaJson& member) { return member.contains("name") && member["name"].is_string(); };
  if (!record.contains("fields") || record["type"] != "record" || !record["fields"].is_array() ||
      !std::ranges::all_of(record["fields"], is_named))
    refuse("its schema is not that of an Avro record.");
  SchemaJson own = SchemaJson::array();
  SchemaJson all = SchemaJson::array();
  for (const std::string_view name : kMetaColumns)
    all.push_back({{"name", name}, {"type", SchemaJson::array({"null", "string"})}, {"doc", ""}, {"default", nullptr}});
  for (const SchemaJson& member : record["fields"]) {
    if (std::ranges::contains(kMetaColumns, member.value("name", ""))) continue;
    own.push_back(member);
    all.push_back(member);
  }
  record["fields"] = std::move(own);
  json = record.dump();
  record["fields"] = std::move(all);
  stored_json = record.dump();
  stored = std::make_shared<const avro::Schema>(stored_json);
  int last_id = -1;
  fields = field_of("", stored->root(), last_id, 0).children;
}

const Field* Schema::find(std::string_view dotted_name) const {
  const Field* field = nullptr;
  for (const auto part : dotted_name | std::views::split('.')) {
    if (field && field->type != Type::record) return nullptr;
    field = find_field(field ? field->children : fields, std::string_view(part));
    if (!field) break;
  }
  return field;
}

const avro::Node& without_null(const avro::Node& type) {
  const std::vector<const avro::Node*>& branches = type.branches;
  const avro::Node* inner = branches.size() == 1 ? branches[0] : &type;
  if (branches.size() == 2 && branches[0]->type == avro::Type::null) inner = branches[1];
  if (branches.size() == 2 && branches[1]->type == avro::Type::null) inner = branches[0];
  return *inner;
}

Schema new_schema(std::string_view table_name, const Fields& columns) {
  const std::string name = avro_name(table_name);
  const Field record{.type = Type::record, .children = columns};
  return Schema(plain_json(record, name + "_record", "hoodie." + name).dump());
}

Schema with_fields(const Schema& schema, const Fields& columns) {
  SchemaJson record = SchemaJson::parse(schema.json);
  add_missing(record, schema.fields, columns, schema.stored->root().name);
  return Schema(record.dump());
}

std::string avro_name(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    const bool is_allowed = is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
    if (!is_allowed && (c & 0x80) != 0) plain += std::format("_{:02x}", static_cast<uint8_t>(c));
    if (is_allowed || (c & 0x80) == 0) plain += is_allowed ? c : '_';
  }
  return plain.empty() || is_digit(plain[0]) ? "_" + plain : plain;
}

}  // namespace freshet::hudi
