// A table's hoodie.properties.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace freshet::hudi {

using Properties = std::map<std::string, std::string, std::less<>>;

// Java's properties files.
Properties parse_properties(std::string_view text);
std::string format_properties(const Properties& properties);

// The ids of the two standard ways to merge, and of leaving that to the payload class.
constexpr std::string_view kEventTimeStrategy = "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5";
constexpr std::string_view kCommitTimeStrategy = "ce9acb64-bde0-424c-9b91-f6ebba25356d";
constexpr std::string_view kPayloadStrategy = "00000000-0000-0000-0000-000000000000";

// The value of `hoodie.table.checksum`. The database may be empty.
std::string table_checksum(std::string_view database, std::string_view table);

struct Config {
  // Refuses a version or feature that Freshet cannot read. `subject` begins that message.
  Config(Properties stored, std::string_view subject);

  std::string text(std::string_view key, std::string_view otherwise = "") const;
  bool flag(std::string_view key, bool otherwise = false) const;
  std::vector<std::string> list(std::string_view key) const;

  // Relative to the table.
  std::string timeline_folder() const;
  std::string archive_folder() const;

  Properties properties;
  int version = 0;  // 6, 8 or 9.
  bool is_merge_on_read = false;
  bool has_meta_fields = true;           // Otherwise the `_hoodie_` columns are null.
  bool drops_partition_columns = false;  // Then only the paths have their values.

  std::vector<std::string> key_fields;  // Empty if writers make up the keys.
  std::vector<std::string> partition_fields;
  std::vector<std::string> ordering_fields;  // Empty unless they decide merges.

  // The later write beats a base file's row, but Hudi 0.x still orders the records of logs among themselves.
  bool orders_only_logs = false;

  // Names what makes merges differ from both standard modes, if anything does. Then only base files can be read.
  std::string custom_merger;
};

}  // namespace freshet::hudi
