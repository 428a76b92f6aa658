// What one record, file or table may hold. docs/limits.md says what happens past each.
#pragma once

#include <cstddef>
#include <cstdint>

namespace freshet::limits {

constexpr size_t kRecordBytes = 64 << 20;
// Objects and arrays inside one another, the record itself included. An array takes two of the 100 levels that Arrow's
// Parquet reader allows, and one deeper column would make it refuse the whole file.
constexpr int kNestingDepth = 48;
constexpr size_t kTableColumns = 10'000;
constexpr size_t kNestedRecordColumns = 500;
// A column's whole key is kept in the table's metadata, which every commit writes.
constexpr size_t kKeyBytes = 4096;
constexpr size_t kCsvColumns = 20'000;
// Values in one Avro or Parquet record, where they may take no space in the file.
constexpr size_t kRecordValues = 8'000'000;
// What must be held whole to be read: an Avro or Snappy block, or a Parquet file that was compressed afterwards.
constexpr size_t kBlockBytes = 256 << 20;

// Compressed input may grow to this many bytes plus `kExpansionRatio` times what has been read of it.
constexpr int64_t kExpansionAllowance = 256 << 20;
constexpr int64_t kExpansionRatio = 500;

constexpr int64_t expanded_bytes(int64_t stored_bytes) { return kExpansionAllowance + kExpansionRatio * stored_bytes; }

}  // namespace freshet::limits
