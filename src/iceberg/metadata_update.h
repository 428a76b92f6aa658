// Makes the first version of a table's metadata, and each version from the one before.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "iceberg/metadata.h"

namespace freshet::iceberg {

struct TableDefinition {
  Fields schema;  // With distinct, positive ids at every depth. They are kept.
  PartitionSpec spec;
  Properties properties;
  std::string location;  // If empty, the catalog chooses.
  // The table's key. Iceberg wants each to be a required primitive, and no float or double.
  std::vector<FieldId> identifier_fields;
};

struct MetadataUpdate {
  // Becomes the current schema. A field that stays keeps its type or is promoted; a new one has an id above the
  // table's last column id.
  std::optional<Fields> schema;
  // Needed only to use up ids above the highest in `schema`.
  FieldId last_column_id{};
  Properties set_properties;
  std::vector<std::string> remove_properties;
  std::vector<std::string> remove_refs;      // Branches and tags.
  std::vector<SnapshotId> remove_snapshots;  // With their statistics. No ref that stays may name one.
};

TableMetadata first_metadata(const TableDefinition& definition);

// `snapshot`, if any, becomes the current one. `base_url` is the file that `base` was read from.
TableMetadata next_metadata(const TableMetadata& base, const std::string& base_url, const MetadataUpdate& update,
                            const std::optional<Snapshot>& snapshot);

// Whether a column may change from the one type to the other. Children are not compared.
bool can_become(const Field& from, const Field& to);

// Refuses a table in a format version that is only read.
void check_writable(const TableMetadata& metadata);

// Where a new metadata file, manifest or manifest list belongs.
std::string metadata_file_url(const TableMetadata& metadata, std::string_view file_name);

// The earlier metadata files that the table remembers, oldest first.
std::vector<std::string> previous_metadata_files(const TableMetadata& metadata);

}  // namespace freshet::iceberg
