// The grammar of delimited text: where a row ends, and what its fields are. All of it is pure.
//
// A quote opens only at the start of a field and is an ordinary character elsewhere. It closes before a delimiter or a
// line break, with any spaces between them dropped.
#pragma once

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

#include "formats/text_reader.h"

namespace freshet::csv {

struct Dialect {
  char delimiter = ',';
  char escape = '"';       // Within quotes, it makes the next quote or escape an ordinary character.
  bool is_spaced = false;  // A space after a delimiter belongs to the delimiter.
};

enum class Quoting { sound, stray, unclosed };

struct RowEnd {
  size_t end = 0;  // Of the row; or, if it is not sound, of the line on which the faulty quote opens.
  Quoting quoting = Quoting::sound;
  bool spans_lines = false;  // Of a sound row.
};

// Takes the end of `text` for the end of the input. `seen` is set to how far it looked: a result is final only if that
// is before the end.
RowEnd find_row_end(std::string_view text, size_t start, Dialect dialect, size_t& seen);

struct QuotedField {
  size_t close = 0;  // Where the closing quote stands, or the size of the text.
  size_t end = 0;    // Past it and any spaces.
  bool has_escapes = false;
};

inline QuotedField scan_quoted(std::string_view text, size_t open, Dialect dialect) {
  QuotedField field;
  for (size_t at = open + 1;; ++at) {
    at = find_any(text, at, '"', dialect.escape);
    if (at == text.size()) return {at, at};
    const char next = at + 1 < text.size() ? text[at + 1] : '\n';
    if (next == '"' || (next == dialect.escape && next == text[at])) {
      field.has_escapes = true;
      ++at;
    } else if (text[at] == '"') {
      field.close = at;
      field.end = at + 1;
      while (field.end < text.size() && text[field.end] == ' ' && dialect.delimiter != ' ') ++field.end;
      return field;
    }
  }
}

struct Cell {
  std::string_view text;  // Without its quotes.
  bool quoted = false;
  bool has_escapes = false;
};

std::string unescaped(const Cell& cell, Dialect dialect);

// Gives a row's delimiters in turn. One look at 64 bytes serves several cells.
class DelimiterScanner {
 public:
  DelimiterScanner(std::string_view row, char delimiter) : row_(row), delimiter_(delimiter) { look(0); }

  // The first from `at` on, or the row's size. `at` never goes back.
  size_t find(size_t at) {
    for (; at < row_.size(); at = start_ + kWidth) {
      if (at - start_ >= kWidth) look(at);
      if (const uint64_t ahead = marks_ >> (at - start_)) return at + std::countr_zero(ahead);
    }
    return row_.size();
  }

 private:
  static constexpr size_t kWidth = 64;
  static constexpr size_t kLanes = sizeof(__m128i);

  void look(size_t start) {
    start_ = start;
    marks_ = 0;
    if (row_.size() < kLanes) {
      for (size_t at = start; at < row_.size(); ++at) marks_ |= uint64_t{row_[at] == delimiter_} << (at - start);
      return;
    }
    for (size_t at = start; at < std::min(start + kWidth, row_.size()); at += kLanes) {
      // The last block reaches back, and not past the row's end.
      const size_t from = std::min(at, row_.size() - kLanes);
      const __m128i block = _mm_loadu_si128(reinterpret_cast<const __m128i*>(row_.data() + from));
      const auto found = static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(block, _mm_set1_epi8(delimiter_))));
      marks_ |= found >> (at - from) << (at - start);
    }
  }

  std::string_view row_;
  char delimiter_;
  size_t start_ = 0;
  uint64_t marks_ = 0;  // A bit for each byte from `start_` on.
};

// `row` must be sound, unless quotes are to be ordinary characters everywhere.
void for_each_cell(std::string_view row, Dialect dialect, bool honour_quotes, const auto& visit) {
  DelimiterScanner delimiters(row, dialect.delimiter);
  for (size_t at = 0; at <= row.size(); ++at) {
    if (dialect.is_spaced && at > 0 && at < row.size() && row[at] == ' ') ++at;
    const size_t start = at;
    Cell cell;
    if (honour_quotes && at < row.size() && row[at] == '"') {
      const QuotedField field = scan_quoted(row, at, dialect);
      cell = {row.substr(start + 1, field.close - start - 1), true, field.has_escapes};
      at = field.end;
    } else {
      at = delimiters.find(at);
      cell.text = {row.data() + start, at - start};
    }
    visit(cell);
  }
}

size_t count_cells(std::string_view row, Dialect dialect, bool honour_quotes = true);

// Whether a row has nothing but delimiters and white space.
bool is_empty_row(std::string_view row, Dialect dialect);

}  // namespace freshet::csv
