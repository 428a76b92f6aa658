#include "formats/avro/schema.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"

namespace freshet::avro {
namespace {

using Json = nlohmann::json;

// Generous, since records that are nested past the limit are only rejected one by one. It guards the stack.
constexpr int kDeepestSchema = 500;

constexpr auto kPrimitives = std::to_array<std::pair<std::string_view, Type>>({
    {"null", Type::null},
    {"boolean", Type::boolean},
    {"int", Type::int32},
    {"long", Type::int64},
    {"float", Type::float32},
    {"double", Type::float64},
    {"bytes", Type::bytes},
    {"string", Type::string},
});

struct LogicalType {
  std::string_view name;
  Type base;
  Logical logical;
  int64_t ticks_per_second = 0;
};

constexpr auto kLogicalTypes = std::to_array<LogicalType>({
    {"decimal", Type::bytes, Logical::decimal},
    {"decimal", Type::fixed, Logical::decimal},
    {"uuid", Type::string, Logical::uuid},
    {"uuid", Type::fixed, Logical::uuid},
    {"date", Type::int32, Logical::date},
    {"time-millis", Type::int32, Logical::time, 1'000},
    {"time-micros", Type::int64, Logical::time, 1'000'000},
    {"timestamp-millis", Type::int64, Logical::timestamp, 1'000},
    {"timestamp-micros", Type::int64, Logical::timestamp, 1'000'000},
    {"timestamp-nanos", Type::int64, Logical::timestamp, 1'000'000'000},
    {"local-timestamp-millis", Type::int64, Logical::local_timestamp, 1'000},
    {"local-timestamp-micros", Type::int64, Logical::local_timestamp, 1'000'000},
    {"local-timestamp-nanos", Type::int64, Logical::local_timestamp, 1'000'000'000},
});

[[noreturn]] void refuse_schema(std::string_view cause) { refuse("The Avro schema is not valid: {}.", cause); }

const Json& attribute(const Json& object, const char* name, std::optional<Json::value_t> type = {}) {
  const auto found = object.find(name);
  if (found == object.end() || (type && found->type() != *type)) {
    refuse_schema(std::format("a definition has no proper `{}`", name));
  }
  return *found;
}

std::string text_attribute(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<int32_t> count_attribute(const Json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || !found->is_number_unsigned() || found->get<uint64_t>() > INT32_MAX) return {};
  return found->get<int32_t>();
}

void read_logical_type(const Json& json, Node& node) {
  const std::string name = text_attribute(json, "logicalType");
  const auto* found = std::ranges::find_if(
      kLogicalTypes, [&](const LogicalType& type) { return type.name == name && type.base == node.type; });
  if (found == kLogicalTypes.end()) return;
  if (found->logical == Logical::uuid && node.type == Type::fixed && node.size != 16) return;
  if (found->logical == Logical::decimal) {
    node.precision = count_attribute(json, "precision").value_or(0);
    node.scale = json.contains("scale") ? count_attribute(json, "scale").value_or(-1) : 0;
    if (node.precision == 0 || node.scale < 0 || node.scale > node.precision) return;
  }
  node.logical = found->logical;
  node.ticks_per_second = found->ticks_per_second;
  // Iceberg's way to say that a timestamp has no zone.
  const auto adjusted = json.find("adjust-to-utc");
  if (node.logical == Logical::timestamp && adjusted != json.end() && *adjusted == false) {
    node.logical = Logical::local_timestamp;
  }
}

std::string qualified(const std::string& name, const std::string& space) {
  return name.contains('.') || space.empty() ? name : space + "." + name;
}

class Parser {
 public:
  explicit Parser(std::deque<Node>& nodes) : nodes_(nodes) {}

  const Node* parse(const Json& json, const std::string& space, int depth) {
    if (depth > kDeepestSchema) refuse_schema("it is nested too deeply");
    if (json.is_array()) return parse_union(json, space, depth);
    const Json& type = json.is_string() ? json : attribute(json, "type");
    if (!type.is_string()) return parse(type, space, depth + 1);

    const auto& name = type.get_ref<const std::string&>();
    Node* node = primitive(name);
    if (!node && json.is_object()) node = parse_complex(name, json, space, depth);
    if (!node) return find_named(name, space);
    read_logical_type(json, *node);
    return node;
  }

 private:
  Node& add(Type type) { return nodes_.emplace_back(Node{.type = type}); }

  Node* primitive(std::string_view name) {
    for (const auto& [known, type] : kPrimitives) {
      if (known == name) return &add(type);
    }
    return nullptr;
  }

  const Node* find_named(const std::string& name, const std::string& space) const {
    for (const std::string& candidate : {qualified(name, space), name}) {
      if (const auto found = named_.find(candidate); found != named_.end()) return found->second;
    }
    refuse_schema(std::format("the type `{}` is not defined", name));
  }

  const Node* parse_union(const Json& json, const std::string& space, int depth) {
    Node& node = add(Type::choice);
    for (const Json& branch : json) {
      node.branches.push_back(parse(branch, space, depth + 1));
      if (node.branches.back()->type == Type::choice) refuse_schema("a union holds another union");
    }
    return &node;
  }

  Node* parse_complex(std::string_view type, const Json& json, const std::string& space, int depth) {
    if (type == "record" || type == "error") return &parse_record(json, space, depth);
    if (type == "array" || type == "map") {
      Node& node = add(type == "map" ? Type::map : Type::array);
      node.item = parse(attribute(json, type == "map" ? "values" : "items"), space, depth + 1);
      return &node;
    }
    if (type == "enum") {
      Node& node = define(Type::enumeration, json, space);
      for (const Json& symbol : attribute(json, "symbols", Json::value_t::array)) {
        if (!symbol.is_string()) refuse_schema("an enum's symbol is not a string");
        node.symbols.push_back(symbol.get<std::string>());
      }
      return &node;
    }
    if (type != "fixed") return nullptr;
    Node& node = define(Type::fixed, json, space);
    node.size = count_attribute(json, "size").value_or(-1);
    if (node.size < 0) refuse_schema("a fixed has no proper `size`");
    return &node;
  }

  Node& parse_record(const Json& json, const std::string& space, int depth) {
    Node& node = define(Type::record, json, space);
    const size_t dot = node.name.rfind('.');
    const std::string inner_space = node.name.substr(0, dot == std::string::npos ? 0 : dot);
    std::set<std::string> names;
    for (const Json& field : attribute(json, "fields", Json::value_t::array)) {
      node.members.push_back({.name = attribute(field, "name", Json::value_t::string).get<std::string>(),
                              .type = parse(attribute(field, "type"), inner_space, depth + 1),
                              .field_id = count_attribute(field, "field-id")});
      if (const std::string& name = node.members.back().name; !names.insert(name).second)
        refuse_schema(std::format("a record has two fields named {}", name));
    }
    return node;
  }

  // Some writers repeat a definition instead of naming it. The latest one is then meant.
  Node& define(Type type, const Json& json, const std::string& space) {
    Node& node = add(type);
    node.name =
        qualified(text_attribute(json, "name"), json.contains("namespace") ? text_attribute(json, "namespace") : space);
    named_[node.name] = &node;
    return node;
  }

  std::deque<Node>& nodes_;
  std::map<std::string, const Node*> named_;
};

}  // namespace

Schema::Schema(std::string_view json) {
  const Json parsed = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (parsed.is_discarded()) refuse_schema("it is not JSON");
  Parser(nodes_).parse(parsed, "", 0);
}

}  // namespace freshet::avro
