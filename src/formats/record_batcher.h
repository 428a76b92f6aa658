// Hands a chunk's records to its consumer in batches that stay small, however large the chunk. For one thread.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "formats/typed_values.h"

namespace freshet {

// What every batch of a chunk has in common.
struct BatchHeading {
  int64_t first_row = 1;
  const Tape* prototype = nullptr;  // Absent or empty if there is none.
  std::string_view text;
  int64_t first_line = 0;
  int32_t column_count = 0;
};

class RecordBatcher {
 public:
  RecordBatcher(Records& scratch, const std::function<void()>& consume, const BatchHeading& heading)
      : records_(scratch), consume_(consume), heading_(heading) {
    begin();
  }

  // `write(tape)` appends one record, or returns its problem as text. If it does neither, the row is an empty one.
  void add(std::string_view raw, const auto& write) {
    const size_t start = records_.tape.size();
    Record& row = records_.rows.emplace_back();
    row.raw = raw;
    if (const auto problem = write(records_.tape); !problem.empty()) {
      row.problem = problem;
      records_.tape.truncate(start);
    }
    if (records_.tape.size() > start) row.root = static_cast<uint32_t>(start);
    if (records_.tape.size() + records_.rows.size() >= kBatchTokens) flush();
  }

  // Passes over rows that went another way. None may be waiting.
  void skip(int64_t rows) { records_.first_row = heading_.first_row += rows; }

  // Call it last, and before anything that tokens point into goes away.
  void flush();

 private:
  static constexpr size_t kBatchTokens = 64 << 10;

  void begin();

  Records& records_;
  const std::function<void()>& consume_;
  BatchHeading heading_;
};

}  // namespace freshet
