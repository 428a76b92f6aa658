// The table property by which the columns of files without field ids are found, as after `add_files`.
#pragma once

#include <map>
#include <string>

#include "iceberg/metadata_update.h"

namespace freshet::iceberg {

constexpr std::string_view kNameMappingProperty = "schema.name-mapping.default";

// The names that each field may have in such a file. Empty if the table has no mapping.
std::multimap<FieldId, std::string> mapped_names(const TableMetadata& metadata);

// If the table has a mapping, makes the update add its schema's new fields and names to it. A name stays with the field
// that has it, since files that are in the table go by it.
void extend_name_mapping(const TableMetadata& metadata, MetadataUpdate& update);

}  // namespace freshet::iceberg
