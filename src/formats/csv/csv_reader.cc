#include "formats/csv/csv_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "formats/csv/layout.h"
#include "formats/limits.h"

namespace freshet {
namespace {

using namespace csv;

constexpr size_t kSampleBytes = 64 << 10;
constexpr int64_t kSampleLineBreaks = 64;
// How many lines after an unclosed quote must look like rows for it to count as a slip.
constexpr size_t kWitnessLines = 8;

class CsvReader final : public TextReader {
 public:
  CsvReader(std::unique_ptr<ByteStream> input, const ReadOptions& options)
      : TextReader(std::move(input), options.chunk_bytes), options_(options) {
    skip_lines(options.skip_rows);
    layout_ = find_layout(take_sample(), options);
    window_.take(layout_.names.empty() ? window_.text().size() : layout_.data_start);
    column_count_ = static_cast<int32_t>(layout_.fewest_cells);
    if (options.infer_types) return;
    prototype_.open(Kind::record, {});
    for (size_t i = 0; i < layout_.fewest_cells; ++i) prototype_.add_text(Kind::string, layout_.names[i], "");
    prototype_.close(0);
  }

 private:
  void skip_lines(int64_t count) {
    for (size_t at = 0; count > 0;) {
      const std::string_view text = window_.text();
      const size_t end = find_line_end(text, at);
      if (end - at > limits::kRecordBytes) refuse_large_record();
      if (end + 1 >= text.size() && !window_.is_last()) {
        window_.take(std::exchange(at, 0));
        window_.extend();
        continue;
      }
      at = std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
      count = end == text.size() ? 0 : count - 1;
      if (count == 0) window_.take(at);
    }
  }

  // Its size depends on the text alone, so that the layout does too.
  Sample take_sample() {
    for (size_t size = kSampleBytes;; size *= 2) {
      while (window_.text().size() <= size && !window_.is_last()) window_.extend();
      const Sample sample{window_.text().substr(0, size), window_.text().size() <= size};
      const std::string_view content = sample.text.substr(skip_line_breaks(sample.text, 0));
      const bool has_enough = std::ranges::count_if(content, is_line_break) >= kSampleLineBreaks;
      if (sample.is_whole || has_enough || size >= limits::kRecordBytes) return sample;
    }
  }

  size_t frame(Stretch input, size_t at, std::vector<TextRow>& rows) override {
    if (is_line_break(input.text[at])) return skip_line_breaks(input.text, at);
    // Room for the largest record and the byte that ends it.
    const std::string_view text = input.text.substr(at, limits::kRecordBytes + 1);
    const bool is_at_limit = text.size() > limits::kRecordBytes;
    size_t seen = 0;
    auto [end, quoting, spans_lines] = find_row_end(text, 0, layout_.dialect, seen);
    if (seen == text.size() && !input.is_last && !is_at_limit) return at;

    if (quoting == Quoting::unclosed && !is_followed_by_rows(text.substr(end))) {
      if (is_at_limit) refuse_large_record();
      refuse("The file ends inside the quotes that open on line {}, so it is cut off or a quote is missing.",
             window_.line() + count_newlines(input.text.substr(0, at + end)));
    }
    if (quoting == Quoting::sound && spans_lines && is_joined_by_stray_quote(text.substr(0, end))) {
      end = find_line_end(text, 0);
      quoting = Quoting::stray;
    }
    rows.push_back({text.substr(0, end), quoting != Quoting::sound});
    return at + end;
  }

  bool is_row(std::string_view line) const {
    size_t seen = 0;
    return find_row_end(line, 0, layout_.dialect, seen).quoting == Quoting::sound &&
           (layout_.allows(count_cells(line, layout_.dialect)) || is_empty_row(line, layout_.dialect));
  }

  bool starts_with_rows(std::string_view text, size_t lines) const {
    for (size_t at = skip_line_breaks(text, 0); at < text.size() && lines > 0; --lines) {
      const size_t end = find_line_end(text, at);
      if (!is_row(text.substr(at, end - at))) return false;
      at = skip_line_breaks(text, end);
    }
    return true;
  }

  // Tells a forgotten quote, which whole rows follow, from a file that was cut off inside a value.
  bool is_followed_by_rows(std::string_view rest) const {
    return find_line_end(rest, skip_line_breaks(rest, 0)) < rest.size() && starts_with_rows(rest, kWitnessLines);
  }

  // Whether an inch mark on a later line happened to close a stray one: the lines do not make a row
  // together, but each does alone.
  bool is_joined_by_stray_quote(std::string_view row) const {
    const size_t first_end = find_line_end(row, 0);
    const size_t quote = row.find('"', first_end);
    return quote != std::string_view::npos && is_digit(row[quote - 1]) &&
           layout_.allows(count_cells(row.substr(0, first_end), layout_.dialect, /*honour_quotes=*/false)) &&
           !layout_.allows(count_cells(row, layout_.dialect)) && starts_with_rows(row.substr(first_end), SIZE_MAX);
  }

  [[gnu::flatten]] std::string decode(const TextRow& row, std::string_view /*context*/, Tape& tape) const override {
    // Many programs write TSV with no quoting at all.
    if (row.flawed && options_.content_type != ContentType::tsv) {
      return "The row has a stray or unclosed quote. If quotes within quotes are escaped, set QUOTE_ESCAPE_CHAR.";
    }
    if (is_empty_row(row.raw, layout_.dialect)) return {};

    const size_t opened = tape.open(Kind::record, {});
    size_t count = 0;
    bool has_nameless_value = false;
    const std::span<const std::string> names = layout_.names;
    const size_t plain_columns = options_.infer_types || options_.null_value ? 0 : layout_.fewest_cells;
    for_each_cell(row.raw, layout_.dialect, !row.flawed, [&](const Cell& cell) {
      const size_t column = count++;
      if (column < plain_columns && !cell.text.empty() && !cell.has_escapes) [[likely]] {
        return tape.add_text(Kind::string, names[column], cell.text);
      }
      if (column >= layout_.fewest_cells && cell.text.empty()) return;
      if (column < names.size()) return add_cell(tape, names[column], cell);
      has_nameless_value = true;
    });
    tape.close(opened);
    if (layout_.allows(count) && !has_nameless_value) return {};
    return std::format("The row has {}, but the header has {}.", count_of(static_cast<int64_t>(count), "field"),
                       format_count(std::ssize(layout_.names)));
  }

  [[gnu::noinline]] void add_cell(Tape& tape, std::string_view key, const Cell& cell) const {
    if (!cell.quoted && (cell.text.empty() || cell.text == options_.null_value)) {
      tape.add(Kind::null, key);
    } else if (cell.has_escapes) {
      tape.add_text(Kind::string, key, tape.keep(unescaped(cell, layout_.dialect)));
    } else if (options_.infer_types) {
      add_inferred(tape, key, cell.text);
    } else {
      tape.add_text(Kind::string, key, cell.text);
    }
  }

  ReadOptions options_;
  Layout layout_;
};

}  // namespace

std::unique_ptr<FileReader> open_csv(std::unique_ptr<ByteStream> input, const ReadOptions& options) {
  return std::make_unique<CsvReader>(std::move(input), options);
}

void validate_csv(const ReadOptions& options) {
  const auto is_usable = [](char c) { return !is_line_break(c) && (c & 0x80) == 0; };
  if (options.delimiter && (!is_usable(*options.delimiter) || options.delimiter == '"')) {
    refuse("DELIMITER must be an ASCII character other than a quote or a line break.");
  }
  if (!is_usable(options.quote_escape) || options.quote_escape == options.delimiter) {
    refuse("QUOTE_ESCAPE_CHAR must be an ASCII character other than the delimiter or a line break.");
  }
  if (options.skip_rows < 0) refuse("SKIP_ROWS must not be negative.");
  if (options.max_columns && (options.max_columns < 1 || std::cmp_greater(*options.max_columns, limits::kCsvColumns))) {
    refuse("MAX_COLUMNS must be from 1 to {}.", format_count(limits::kCsvColumns));
  }
  if (!options.header.empty() && !options.header_line.empty()) refuse("Give HEADER or HEADER_LINE, not both.");
  if (!options.header_line.empty() && trim(options.header_line).empty()) refuse("HEADER_LINE names no columns.");
  // Checks the names. Those of a header line are known only with its delimiter.
  if (!options.header.empty() || options.delimiter) find_layout({.is_whole = true}, options);
}

}  // namespace freshet
