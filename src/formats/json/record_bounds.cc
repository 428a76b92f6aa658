#include "formats/json/record_bounds.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json/bracket_scanner.h"
#include "formats/json/record_parser.h"
#include "formats/limits.h"

namespace freshet::json {
namespace {

using Stop = BracketScanner::Stop;

// How many scalars after a value are checked before its line is trusted.
constexpr int kScalarsChecked = 16;

bool is_one_of(int c, std::string_view bytes) {
  return c >= 0 && std::ranges::any_of(bytes, [&](char one) { return one == static_cast<char>(c); });
}
bool is_blank(int c) { return c == ' ' || c == '\t' || c == '\r'; }
bool is_opener(int c) { return c == '{' || c == '['; }

}  // namespace

int RecordBounds::peek(size_t at) {
  if (at < text_.size()) return static_cast<unsigned char>(text_[at]);
  looked_past_end_ = true;
  return kEnd;
}

size_t RecordBounds::find_any(std::string_view bytes, size_t from) {
  const size_t found = std::min(text_.find_first_of(bytes, from), text_.size());
  peek(found);
  return found;
}

size_t RecordBounds::line_end(size_t from) {
  BracketScanner(' ').scan(text_, from);
  peek(from);
  return from;
}

RecordBounds::Line RecordBounds::next_line(size_t line_end) {
  size_t indent = 0;
  for (size_t at = line_end;; ++at) {
    const int c = peek(at);
    if (c == '\n') {
      indent = 0;
    } else if (is_blank(c)) {
      ++indent;
    } else if (c == 0xEF && peek(at + 1) == 0xBB && peek(at + 2) == 0xBF) {
      at += 2;
    } else {
      return {at, c, indent};
    }
  }
}

char RecordBounds::last_before(size_t at) const { return text_[text_.find_last_not_of(" \t\r\n", at - 1)]; }

// Whether JSON's grammar lets one value hold the end of a line and the start of the next.
bool RecordBounds::goes_on(size_t line_end, const Line& next) const {
  return is_one_of(last_before(line_end), ",:[{") || is_one_of(next.first, ",:]}");
}

bool RecordBounds::is_indented() {
  if (!is_opener(text_[0])) return false;
  const size_t end = line_end(0);
  if (around_.line_delimited && !is_opener(last_before(end))) return false;
  const Line second = next_line(end);
  return second.first != kEnd && second.indent > around_.indent;
}

bool RecordBounds::starts_with_key(const Line& line) {
  const std::optional<size_t> end = line.first == '"' ? scalar_end(line.start) : std::nullopt;
  return end && peek(find_any(":,\n", *end)) == ':';
}

bool RecordBounds::is_pretty_without_indent() {
  const size_t end = line_end(0);
  return trim(text_.substr(0, end)) == "{" && starts_with_key(next_line(end));
}

Extent RecordBounds::find() {
  const bool is_container = is_opener(text_[0]);
  const Extent extent = is_container ? container() : scalar();
  if (extent.flaw != Flaw::none || around_.in_root_array) return extent;
  // `404 not found` and `{"a":1},"b":2}` only begin like records.
  const bool may_be_fragment = around_.first_on_line || !is_container;
  return may_be_fragment && !rest_of_line_is_json(extent.size) ? bad_record(Flaw::junk) : extent;
}

Extent RecordBounds::container() {
  BracketScanner scanner(text_[0]);
  Line line{.start = 0, .first = text_[0], .indent = around_.indent};
  bool may_hold_records = false;
  for (size_t at = 1;; at = line.start) {
    const Stop stop = scanner.scan(text_, at);
    if (stop == Stop::end_of_text) return unfinished();
    if (stop == Stop::closed) {
      // Brackets can balance by chance. Where the layout suggests that they did, the parser decides.
      const bool closed_oddly = at == line.start + 1 && (line.indent > around_.indent || line.first != closer());
      if (closed_oddly && peek(at) == ',' && starts_with_key(next_line(at + 1))) return bad_record(Flaw::malformed);
      if ((may_hold_records || closed_oddly) && !is_json(text_.substr(0, at))) return bad_record(Flaw::malformed);
      return {.size = at, .is_one_line = line.start == 0};
    }
    // The limit on depth also limits how many unclosed records can scan the same bytes.
    if (scanner.depth() > limits::kNestingDepth) return bad_record(is_indented() ? Flaw::too_deep : Flaw::malformed);
    if (scanner.in_string()) return bad_record(Flaw::malformed);
    line = next_line(at);
    if (line.first == kEnd) return unfinished();
    if (line.first == kRecordSeparator || !goes_on(at, line)) return bad_record(Flaw::malformed);
    may_hold_records |= is_opener(line.first) && line.indent <= around_.indent;
  }
}

std::optional<size_t> RecordBounds::scalar_end(size_t at) {
  if (text_[at] == '"') {
    const Stop stop = BracketScanner('"').scan(text_, ++at);
    peek(at);
    return stop == Stop::closed ? std::optional(at) : std::nullopt;
  }
  const size_t end = find_any(" \t\r\n,[]{}\"\x1E", at);
  return is_unquoted_scalar(text_.substr(at, end - at)) ? std::optional(end) : std::nullopt;
}

Extent RecordBounds::scalar() {
  const std::optional<size_t> end = scalar_end(0);
  if (!end && text_[0] == '"') {
    return line_end(0) == text_.size() ? Extent{text_.size(), Flaw::cut_off} : bad_record(Flaw::malformed);
  }
  if (!around_.in_root_array) return end ? Extent{*end} : bad_record(Flaw::junk);

  const size_t element_end = find_any(",]{\n", end.value_or(1));
  if (end && trim(text_.substr(*end, element_end - *end)).empty()) return {*end};
  return {element_end, Flaw::junk};
}

bool RecordBounds::rest_of_line_is_json(size_t at) {
  for (int checked = 0; checked < kScalarsChecked; ++checked) {
    int c = peek(at);
    while (is_blank(c) || c == ',') c = peek(++at);
    if (c == '\n' || c == kEnd || c == kRecordSeparator || is_opener(c)) return true;
    if (next_line(at).start > at) return true;  // A byte-order mark.
    const std::optional<size_t> end = scalar_end(at);
    if (!end) return text_[at] == '"' && line_end(at) == text_.size();  // If so, it will be found to be cut off.
    at = *end;
  }
  return true;
}

// The text ends inside the record. Either it was cut off, or its first line is a bad one that took in those after it.
Extent RecordBounds::unfinished() {
  looked_past_end_ = true;
  const size_t end = line_end(0);
  const Extent cut_off{.size = text_.size(), .flaw = Flaw::cut_off, .is_one_line = end == text_.size()};
  if (cut_off.is_one_line) return cut_off;
  if (is_indented()) {
    // Its layout may show that it was meant to end, with another record after it.
    const Extent laid_out = bad_record(Flaw::malformed);
    const bool has_own_lines = trim(text_.substr(0, end)) == "{" && text_[laid_out.size - 1] == '}';
    const bool ends_at_margin = next_line(text_.rfind('\n', laid_out.size - 1)).indent <= around_.indent;
    return has_own_lines && ends_at_margin && next_line(line_end(laid_out.size)).first == '{' ? laid_out : cut_off;
  }
  if (is_pretty_without_indent()) return cut_off;

  const Line second = next_line(end);
  const std::string_view line = trim(text_.substr(second.start, line_end(second.start) - second.start));
  const bool is_element = !around_.comma_separated && line.ends_with(',') && is_json(line.substr(0, line.size() - 1));
  const bool lines_are_records = around_.line_delimited || second.first == '{';
  return lines_are_records && !is_element ? bad_record(Flaw::malformed) : cut_off;
}

Extent RecordBounds::bad_record(Flaw flaw) {
  size_t end = line_end(0);
  const bool indented = is_indented();
  if (!indented && !is_pretty_without_indent()) return {end, flaw};

  for (Line line = next_line(end); line.first != kEnd && line.first != kRecordSeparator; line = next_line(end)) {
    if (line.indent <= around_.indent) {
      if (indented && line.first == closer()) return {line.start + 1, flaw, false};
      if (is_one_of(line.first, indented ? "{[]" : "{")) break;
    }
    end = line_end(line.start);
  }
  return {end, flaw, false};
}

Extent RecordBounds::find_root_array() {
  BracketScanner scanner('[');
  size_t at = 1;
  const Stop stop = scanner.scan(text_, at);
  if (stop == Stop::closed) {
    const std::string_view array = text_.substr(0, at);
    const bool holds_records =
        array.contains('{') || (rest_of_line_is_json(at) && (array.contains(',') || is_json(array)));
    return holds_records ? Extent{at} : Extent{line_end(at), Flaw::junk};
  }

  bool is_bad_line = false;
  if (stop == Stop::end_of_text) {
    looked_past_end_ = true;
  } else if (around_.line_delimited) {
    is_bad_line = !is_indented() && container().flaw == Flaw::malformed;
  } else {
    const Line second = next_line(at);
    is_bad_line = second.first != kEnd && second.indent <= around_.indent && !goes_on(at, second);
  }
  return {at, is_bad_line ? Flaw::malformed : Flaw::none, is_bad_line};
}

}  // namespace freshet::json
