// Reads records, and checks on the way what tape.h and reader.h promise of them.
#pragma once

#include <string>
#include <vector>

#include "formats/reader.h"
#include "target.h"

namespace freshet::fuzz {

struct ReadRecord {
  std::string json;  // Empty unless it is a good one.
  std::string problem;
  std::string raw;
  int64_t line = 0;
};

struct Reading {
  std::vector<ReadRecord> records;
  bool is_refused = false;
  bool is_whole = true;  // Neither refused, nor given up as too long.

  // Equal for equal readings.
  std::string text() const;
};

void check_value(const Token& value);

void read_chunk(Chunk& chunk, Reading& reading);
Reading read_file(std::string_view bytes, const ReadOptions& options);

// Also reads the file in chunks of a few bytes, which must make no difference.
Reading read_in_any_chunks(std::string_view bytes, ReadOptions options, size_t few_bytes);

}  // namespace freshet::fuzz
