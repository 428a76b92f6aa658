#include "formats/csv/syntax.h"

#include <algorithm>

#include "base/text.h"

namespace freshet::csv {

RowEnd find_row_end(std::string_view text, size_t start, Dialect dialect, size_t& seen) {
  bool spans_lines = false;
  for (size_t at = start;;) {
    seen = at = find_any(text, at, '"', '\n', '\r');
    if (at == text.size() || text[at] != '"') return {at, Quoting::sound, spans_lines};
    const size_t space = dialect.is_spaced && at > start + 1 && text[at - 1] == ' ' ? 1 : 0;
    if (at > start && text[at - 1 - space] != dialect.delimiter) {
      ++at;
      continue;
    }
    const QuotedField field = scan_quoted(text, at, dialect);
    const bool closed = field.close < text.size();
    if (closed &&
        (field.end == text.size() || text[field.end] == dialect.delimiter || is_line_break(text[field.end]))) {
      spans_lines |= find_line_end(text.substr(0, field.end), at) < field.end;
      at = field.end;
      continue;
    }
    const size_t line_end = find_line_end(text, at);
    seen = std::max(field.end, line_end);
    return {line_end, closed ? Quoting::stray : Quoting::unclosed};
  }
}

std::string unescaped(const Cell& cell, Dialect dialect) {
  if (!cell.has_escapes) return std::string(cell.text);
  std::string value;
  value.reserve(cell.text.size());
  for (size_t at = 0; at < cell.text.size(); ++at) {
    const char c = cell.text[at];
    const bool may_escape = (c == '"' || c == dialect.escape) && at + 1 < cell.text.size();
    if (may_escape && (cell.text[at + 1] == '"' || cell.text[at + 1] == c)) ++at;
    value += cell.text[at];
  }
  return value;
}

size_t count_cells(std::string_view row, Dialect dialect, bool honour_quotes) {
  size_t count = 0;
  for_each_cell(row, dialect, honour_quotes, [&](const Cell&) { ++count; });
  return count;
}

bool is_empty_row(std::string_view row, Dialect dialect) {
  // DOS programs end a file with Ctrl-Z.
  return std::ranges::all_of(row, [&](char c) { return c == dialect.delimiter || is_space(c) || c == '\x1a'; });
}

}  // namespace freshet::csv
