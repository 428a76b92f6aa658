// What Freshet keeps in a table's properties. docs/stored-formats.md describes each.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "connectors/target.h"
#include "formats/parquet/parquet_writer.h"
#include "iceberg/metadata.h"

namespace freshet::connectors {

constexpr std::string_view kOwnPropertyPrefix = "freshet.";
constexpr std::string_view kOriginProperty = "freshet.origin";
constexpr std::string_view kKeyMapProperty = "freshet.columns";
constexpr std::string_view kNextSequenceProperty = "freshet.next-sequence";
constexpr std::string_view kCommitTimeProperty = "freshet.commit-time";
constexpr std::string_view kRemovalTimeProperty = "freshet.removal-time";
constexpr std::string_view kCreatedAsProperty = "freshet.created-as";
constexpr std::string_view kCodecProperty = "write.parquet.compression-codec";

// A property, not a snapshot's summary, because other engines expire snapshots.
struct StoredMark {
  JobId job;
  RunId run;
  std::string table_uuid;
  // The table's current snapshot once the run had committed.
  std::optional<iceberg::SnapshotId> snapshot;
  int64_t sequence_number = 0;
  std::string fence;
  std::string stream_position;

  static std::string property(const std::string& job_name) { return "freshet.mark." + job_name; }
  // Empty text gives an empty mark.
  static StoredMark parse(const std::string& text);
  std::string text() const;
};

Mark mark_of(const iceberg::TableMetadata& table, const std::string& job_name);

// 0 if the property is absent.
int64_t number_property(const iceberg::TableMetadata& table, std::string_view key);

ParquetCodec codec_of(const iceberg::TableMetadata& table);

// Of the columns that are not system columns.
Layout layout_of(const iceberg::TableMetadata& table);

// Keeps the integers at and below a column from being replaced by doubles, which would rewrite the files that hold
// them.
void keep_integers(Column& column);

// The value of kKeyMapProperty. It also has the declared columns that are fed by a key of another name.
std::string key_map_of(const Layout& layout);

}  // namespace freshet::connectors
