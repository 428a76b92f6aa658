// The values of one column as Arrow lays them out, in memory that is reused from batch to batch.
//
// Values are written at an index, and the places that were skipped become null. So a record costs only as much as the
// keys that it has, however wide the table is.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/field.h"

namespace freshet {

class ColumnBuffer {
 public:
  explicit ColumnBuffer(const Field& field);

  size_t length() const { return length_; }

  // Starts the value at `index`, which is at least `length()`. Follow it with the calls that the type needs.
  void begin(size_t index) {
    if (index != length_) [[unlikely]] {
      pad(index);
    }
    length_ = index + 1;
  }
  template <class Value>
  void add_value(Value value) {
    std::memcpy(values_.grow(sizeof value), &value, sizeof value);
  }
  void add_bytes(std::string_view bytes) { bytes.copy(values_.grow(bytes.size()), bytes.size()); }
  [[gnu::always_inline]] void add_text(std::string_view text) {
    add_bytes(text);
    add_end(values_.size);
  }
  // For lists and maps: where the elements of this value end.
  [[gnu::flatten]] void add_end(size_t end) { offsets_.push_back(static_cast<int32_t>(end)); }
  size_t last_end() const { return offsets_.back(); }

  // These add whole values, from `index` up to `end`.
  void fill_text(size_t index, size_t end, std::string_view text);
  template <class Value>
  void fill_series(size_t index, size_t end, Value first, Value step) {
    pad(index);
    length_ = end;
    char* const out = values_.grow((end - index) * sizeof first);
    for (size_t i = 0; i < end - index; ++i, first += step) std::memcpy(out + (i * sizeof first), &first, sizeof first);
  }

  // Fills with nulls up to `length`.
  void pad(size_t length);
  // Forgets the values from `length` on, and one that was begun but not finished.
  void truncate(size_t length);

  // A view without children, which lasts until the buffer next changes.
  std::shared_ptr<arrow::ArrayData> view(std::shared_ptr<arrow::DataType> type);

 private:
  struct Bytes {
    std::unique_ptr<char[]> data;
    size_t size = 0;
    size_t capacity = 0;

    char* grow(size_t count) {
      if (size + count > capacity) [[unlikely]] {
        reserve(2 * (size + count));
      }
      return data.get() + std::exchange(size, size + count);
    }
    void reserve(size_t wanted);
  };

  Bytes values_;
  std::vector<int32_t> offsets_;  // Empty where values have a fixed width.
  size_t length_ = 0;
  std::vector<std::pair<size_t, size_t>> null_runs_;
  size_t width_ = 0;  // A boolean takes a byte until it is viewed.
  Type type_;
};

}  // namespace freshet
