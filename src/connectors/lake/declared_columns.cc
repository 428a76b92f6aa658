#include "connectors/lake/declared_columns.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "connectors/keys/primary_key.h"
#include "connectors/lake/external_tables.h"
#include "connectors/system_columns.h"

namespace freshet::connectors {
namespace {

std::string retired_name(const Fields& schema, const Field& field) {
  const std::string type = type_name(field);
  const std::string stem = std::format("{}_{}", field.name, type.substr(0, type.find_first_of("(<")));
  std::string name = stem;
  for (int suffix = 2; find_field(schema, name); ++suffix) name = std::format("{}_{}", stem, suffix);
  return name;
}

}  // namespace

bool can_widen(const Field& from, const Field& to) {
  if (from.type == to.type) return from.scale == to.scale && from.precision <= to.precision;
  return (from.type == Type::int32 && to.type == Type::int64) ||
         (from.type == Type::float32 && to.type == Type::float64);
}

void declare_columns(const iceberg::Table& table, const Declaration& declaration, Fields& schema, FieldId& last_id,
                     iceberg::Properties& properties) {
  const auto named = [&](const std::string& name) {
    return std::ranges::find_if(schema, [&](const Field& field) { return equals_ignoring_case(field.name, name); });
  };
  if (declaration.is_rekeyed && !is_external(table.metadata)) {
    for (const std::string& name : PrimaryKey::of(table.metadata).columns) {
      const auto old = named(name);
      if (old != schema.end() && !std::ranges::contains(table.metadata.identifier_fields, old->id))
        old->required = false;
    }
    properties[std::string(PrimaryKey::kProperty)] = PrimaryKey{declaration.key}.text();
  }
  for (const Declaration::Column& column : declaration.columns) {
    if (const auto existing = named(column.field.name); existing != schema.end()) {
      if (!column.is_retyped || can_widen(column.field, *existing)) continue;
      if (can_widen(*existing, column.field)) {
        existing->type = column.field.type;
        existing->precision = column.field.precision;
        continue;
      }
      existing->name = retired_name(schema, *existing);
      existing->required = false;
    }
    const auto place = std::ranges::find_if(schema, is_system_name, &Field::name);
    schema.insert(place, column.field)->id = last_id = FieldId(std::to_underlying(last_id) + 1);
  }
}

}  // namespace freshet::connectors
