#include "iceberg/name_mapping.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "iceberg/schema_json.h"

namespace freshet::iceberg {
namespace {

using nlohmann::json;

void add_mapped_names(const json& mapping, std::multimap<FieldId, std::string>& names) {
  for (const json& field : mapping) {
    if (const json id = field.value("field-id", json()); id.is_number()) {
      for (const json& name : field.at("names")) names.emplace(id.get<FieldId>(), name.get<std::string>());
    }
    add_mapped_names(field.value("fields", json()), names);
  }
}

void map_fields(const Fields& fields, json& mapping) {
  for (const Field& field : fields) {
    const bool is_taken = std::any_of(mapping.begin(), mapping.end(), [&](const json& entry) {
      return std::ranges::contains(entry.at("names").get<std::vector<std::string>>(), field.name);
    });
    auto entry = std::find_if(mapping.begin(), mapping.end(),
                              [&](const json& each) { return each.value("field-id", json()) == json(field.id); });
    if (entry == mapping.end()) {
      if (is_taken) continue;
      mapping.push_back({{"field-id", field.id}, {"names", json::array()}});
      entry = mapping.end() - 1;
    }
    if (!is_taken) entry->at("names").push_back(field.name);
    if (field.is_nested()) map_fields(field.children, (*entry)["fields"]);
  }
}

void with_name_mapping(const TableMetadata& metadata, const std::function<void(json&)>& use) {
  const std::optional<std::string> text = metadata.property(kNameMappingProperty);
  if (!text) return;
  try {
    json mapping = json::parse(*text);
    use(mapping);
  } catch (const json::exception& error) {
    refuse("The table property {} is not a name mapping: {}", kNameMappingProperty, error.what());
  }
}

}  // namespace

std::multimap<FieldId, std::string> mapped_names(const TableMetadata& metadata) {
  std::multimap<FieldId, std::string> names;
  with_name_mapping(metadata, [&](const json& mapping) { add_mapped_names(mapping, names); });
  return names;
}

void extend_name_mapping(const TableMetadata& metadata, MetadataUpdate& update) {
  if (!update.schema || *update.schema == metadata.schema) return;
  with_name_mapping(metadata, [&](json& mapping) {
    map_fields(*update.schema, mapping);
    update.set_properties[std::string(kNameMappingProperty)] = to_text(mapping);
  });
}

}  // namespace freshet::iceberg
