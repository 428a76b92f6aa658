#include "hudi/sync/delta_text.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/http.h"
#include "base/text.h"
#include "base/time.h"

namespace freshet::hudi {
namespace {

using iceberg::Value;

// The years 1 to 9999, outside of which readers parse no date.
constexpr int64_t kFirstDeltaDay = -719'162;
constexpr int64_t kLastDeltaDay = 2'932'895;

nlohmann::json delta_type(const Field& field) {
  static const std::map<Type, const char*> kNames = {
      {Type::boolean, "boolean"}, {Type::int32, "integer"},         {Type::int64, "long"},
      {Type::float32, "float"},   {Type::float64, "double"},        {Type::date, "date"},
      {Type::string, "string"},   {Type::timestamptz, "timestamp"}, {Type::timestamp, "timestamp_ntz"},
      {Type::fixed, "binary"},    {Type::binary, "binary"}};
  if (const auto found = kNames.find(field.type); found != kNames.end()) return found->second;
  if (field.type == Type::decimal) return std::format("decimal({},{})", field.precision, field.scale);
  if (field.type == Type::list)
    return {{"type", "array"}, {"elementType", delta_type(field.children[0])}, {"containsNull", true}};
  if (field.type == Type::map) {
    return {{"type", "map"},
            {"keyType", delta_type(field.children[0])},
            {"valueType", delta_type(field.children[1])},
            {"valueContainsNull", true}};
  }
  if (field.type != Type::record)
    refuse("The column {} is a {}, and Delta has no such type. Sync into Iceberg instead.", field.name,
           type_name(field));
  nlohmann::json members = nlohmann::json::array();
  for (const Field& member : field.children) {
    members.push_back({{"name", member.name},
                       {"type", delta_type(member)},
                       {"nullable", true},
                       {"metadata", nlohmann::json::object()}});
  }
  return {{"type", "struct"}, {"fields", std::move(members)}};
}

// Without an exponent, which some readers do not parse.
std::string delta_decimal(iceberg::Int128 unscaled, int32_t scale) {
  std::string digits = std::format("{:0{}}", unscaled < 0 ? -unscaled : unscaled, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return (unscaled < 0 ? "-" : "") + digits;
}

std::string delta_date(int64_t days) { return std::format("{:%F}", std::chrono::sys_days(std::chrono::days(days))); }

// As JSON, or empty if Delta cannot state it.
std::string delta_bound(const Field& column, const std::optional<std::string>& bytes, bool is_upper) {
  using std::chrono::milliseconds;
  if (!bytes) return "";
  const Value value = iceberg::from_bytes(*bytes, column.type);
  const auto is_spelt = [](int64_t day) { return day >= kFirstDeltaDay && day <= kLastDeltaDay; };
  switch (column.type) {
    case Type::int32:
    case Type::int64:
      return std::to_string(std::get<int64_t>(value));
    case Type::float32:
    case Type::float64: {
      const double number = std::get<iceberg::Real>(value).number;
      return std::isfinite(number) ? nlohmann::json(number).dump() : "";
    }
    case Type::decimal:
      return delta_decimal(std::get<iceberg::Int128>(value), column.scale);
    case Type::string:
      return escape_invalid_utf8(*bytes) == *bytes ? nlohmann::json(*bytes).dump() : "";
    case Type::date:
      return is_spelt(std::get<int64_t>(value)) ? std::format("\"{}\"", delta_date(std::get<int64_t>(value))) : "";
    case Type::timestamp:
    case Type::timestamptz: {
      const Timestamp time = from_micros(std::get<int64_t>(value));
      if (!is_spelt(to_days(time))) return "";
      return std::format("\"{:%FT%T}{}\"",
                         is_upper ? std::chrono::ceil<milliseconds>(time) : std::chrono::floor<milliseconds>(time),
                         column.type == Type::timestamptz ? "Z" : "");
    }
    default:
      return "";
  }
}

// A JSON object in the shape of the columns, with those of which `figure` gives any text.
std::string delta_figures(const Fields& columns, const std::function<std::string(const Field&)>& figure) {
  std::vector<std::string> members;
  for (const Field& column : columns) {
    const std::string text = column.type == Type::record ? delta_figures(column.children, figure) : figure(column);
    if (!text.empty() && text != "{}") members.push_back(nlohmann::json(column.name).dump() + ":" + text);
  }
  return "{" + join(members, ",") + "}";
}

}  // namespace

std::string delta_schema(const Fields& columns) {
  return delta_type({.type = Type::record, .children = columns}).dump();
}

// It is put together as text, since a JSON library would round decimals.
std::string delta_stats(const Fields& columns, const FileMetrics& file) {
  std::map<FieldId, ColumnMetrics> known;
  for (const ColumnMetrics& column : file.columns) known[column.id] = column;
  const auto bound = [&](const Field& column, bool is_upper) {
    const std::string lower = delta_bound(column, known[column.id].lower, false);
    const std::string upper = delta_bound(column, known[column.id].upper, true);
    return lower.empty() || upper.empty() ? "" : is_upper ? upper : lower;
  };
  const auto nulls = [&](const Field& column) {
    const std::optional<int64_t> count = known[column.id].nulls;
    return count ? std::to_string(*count) : "";
  };
  return std::format(R"({{"numRecords":{},"minValues":{},"maxValues":{},"nullCount":{}}})", file.rows,
                     delta_figures(columns, [&](const Field& column) { return bound(column, false); }),
                     delta_figures(columns, [&](const Field& column) { return bound(column, true); }),
                     delta_figures(columns, nulls));
}

std::string delta_partition_value(const Field& column, const Value& value) {
  if (column.type == Type::string) return std::get<std::string>(value);
  const int64_t number = std::get<int64_t>(value);
  if (column.type == Type::boolean) return number != 0 ? "true" : "false";
  return column.type == Type::date ? delta_date(number) : std::to_string(number);
}

std::string delta_path(std::string_view path) { return http::encode(path, "/="); }

}  // namespace freshet::hudi
