// Partition paths and the values that they stand for.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/schema/capacity.h"
#include "hudi/schema.h"
#include "iceberg/value.h"

namespace freshet::hudi {

constexpr std::string_view kDefaultPartition = "__HIVE_DEFAULT_PARTITION__";
constexpr std::string_view kSlashedDatesProperty = "hoodie.datasource.write.slash.separated.date.partitioning";

// For each partition field, whether its folder is a formatted time instead of its value.
std::vector<bool> time_based_partition_fields(const Config& config);

// The texts that can be the value of a partition field.
Capacity folder_capacity(const Config& config, std::string_view field, bool is_local);

// The folder, or folders, for one field. Refuses a value that would lead out of the table or hide from its readers.
std::string partition_folder(const Config& config, std::string_view field, std::string_view text);

// The columns whose values a partition's path gives exactly. Null and empty values share a folder, and are left out.
std::map<FieldId, iceberg::Value> partition_values(const Config& config, const Schema& schema,
                                                   std::string_view partition);

struct ValueRange {
  iceberg::Value lower;
  iceberg::Value upper;  // Inclusive.
};

// What is known of the columns in every partition at or below a folder.
std::map<FieldId, ValueRange> ranges_below(const Config& config, const Schema& schema, std::string_view folder);

}  // namespace freshet::hudi
