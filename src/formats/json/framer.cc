#include "formats/json/framer.h"

#include "base/byte_order_mark.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/limits.h"

namespace freshet::json {
namespace {

using Stop = BracketScanner::Stop;

// How far past an opening `[`, or past the largest record, framing may look.
constexpr size_t kLookaheadBytes = 64 << 10;
constexpr size_t kOversizedRawBytes = 1 << 10;
// Deeper lines count as this deep, so that no rule has to hold a longer indent.
constexpr size_t kDeepestIndent = 1 << 10;

int64_t line_at(const TextWindow& window, size_t at) {
  return window.line() + count_newlines(window.text().substr(0, at));
}

[[noreturn]] void refuse_cut_off(int64_t line) {
  refuse("The file ends inside the JSON value that starts on line {}, so it is cut off. Write the whole file again.",
         format_count(line));
}

// The size of an object that starts at `at` and ends with its line, or 0.
size_t object_line_size(std::string_view text, size_t at) {
  if (at >= text.size() || text[at] != '{') return 0;
  size_t end = at + 1;
  const Stop stop = BracketScanner('{').scan(text.substr(0, at + limits::kRecordBytes), end);
  const std::string_view rest = text.substr(end);
  return stop == Stop::closed && (rest.starts_with('\n') || rest.starts_with("\r\n")) ? end - at : 0;
}

}  // namespace

size_t Framer::frame(const TextWindow& window, std::vector<Frame>& frames) {
  size_t at = 0;
  while (skip_oversized(window, at) && skip_separators(window, at) &&
         (frame_lines(window.text(), at, frames) || frame_value(window, at, frames))) {
  }
  if (window.is_last() && around_.in_root_array) {
    refuse("The file ends before its JSON array is closed, so it is cut off. Write the whole file again.");
  }
  return at;
}

bool Framer::skip_separators(const TextWindow& window, size_t& at) {
  const std::string_view text = window.text();
  for (; at < text.size(); ++at) {
    switch (text[at]) {
      case '\n':
      case kRecordSeparator:
        around_.indent = 0;
        around_.first_on_line = true;
        break;
      case ',':
        around_.comma_separated |= !around_.in_root_array;
        [[fallthrough]];
      case ' ':
      case '\t':
      case '\r':
        if (around_.first_on_line && around_.indent < kDeepestIndent) ++around_.indent;
        break;
      case ']':
        if (!around_.in_root_array) return true;
        around_.in_root_array = false;
        around_.first_on_line = false;
        break;
      case kByteOrderMark[0]:
        if (text.size() - at < kByteOrderMark.size()) return window.is_last();
        if (!text.substr(at).starts_with(kByteOrderMark)) return true;
        at += kByteOrderMark.size() - 1;
        break;
      default:
        return true;
    }
  }
  return false;
}

// A short cut through JSON Lines, which leaves all as `frame_value` and `skip_separators` would.
[[gnu::flatten]] bool Framer::frame_lines(std::string_view text, size_t& at, std::vector<Frame>& frames) {
  if (!around_.first_on_line || around_.in_root_array) return false;
  const size_t first = at;
  for (size_t size = 0; (size = object_line_size(text, at)) > 0; at += size + (text[at + size] == '\r' ? 2 : 1))
    frames.emplace_back(text.substr(at, size), Flaw::none);
  if (at == first) return false;
  around_.indent = 0;
  around_.line_delimited = true;
  return true;
}

bool Framer::frame_value(const TextWindow& window, size_t& at, std::vector<Frame>& frames) {
  const std::string_view rest = window.text().substr(at);
  const bool may_open_array = rest[0] == '[' && split_root_array_ && !around_.in_root_array;
  const size_t sight = kLookaheadBytes + (may_open_array ? 0 : limits::kRecordBytes);
  RecordBounds bounds(rest.substr(0, sight), around_);
  const Extent extent = may_open_array ? bounds.find_root_array() : bounds.find();
  const bool goes_out_of_sight = bounds.looked_past_end() && rest.size() >= sight;
  if (bounds.looked_past_end() && !goes_out_of_sight && !window.is_last()) return false;

  if (may_open_array && (extent.flaw == Flaw::none || goes_out_of_sight)) {
    around_.in_root_array = true;
    around_.line_delimited = around_.first_on_line && extent.is_one_line;
    if (around_.first_on_line) ++around_.indent;
    ++at;
    return true;
  }

  if (extent.size == sight) {
    oversized_ = {.scanner = BracketScanner(extent.flaw == Flaw::cut_off ? rest[0] : ' '),
                  .is_junk = extent.flaw != Flaw::cut_off,
                  .is_one_line = extent.is_one_line,
                  .is_indented = bounds.is_indented(),
                  .line = line_at(window, at)};
  } else if (extent.flaw == Flaw::cut_off) {
    refuse_cut_off(line_at(window, at));
  }

  if (extent.size > limits::kRecordBytes) {
    frames.push_back({utf8_prefix(rest, kOversizedRawBytes), Flaw::too_large});
  } else {
    const std::string_view text = rest.substr(0, extent.size);
    frames.push_back({text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)), extent.flaw});
  }
  at += oversized_ ? 1 : extent.size;
  if (around_.first_on_line && !around_.in_root_array) around_.line_delimited = extent.is_one_line;
  around_.first_on_line = false;
  return true;
}

bool Framer::skip_oversized(const TextWindow& window, size_t& at) {
  if (!oversized_) return true;
  const std::string_view text = window.text();
  for (;; ++at) {
    const Stop stop = oversized_->scanner.scan(text, at);
    if (stop == Stop::closed) break;
    if (stop == Stop::end_of_text) {
      if (window.is_last() && !oversized_->is_junk) refuse_cut_off(oversized_->line);
      return false;
    }
    if (oversized_->is_one_line || text[at] == kRecordSeparator) break;

    const std::string_view margin = text.substr(at + 1, around_.indent + 1);
    if (margin.size() <= around_.indent && !window.is_last()) return false;
    const size_t first = margin.find_first_not_of(" \t");
    const bool starts_record = first != std::string_view::npos && margin[first] == '{';
    if (starts_record && (oversized_->is_indented || oversized_->is_junk)) break;
    oversized_->scanner.leave_string();
  }
  oversized_.reset();
  return true;
}

}  // namespace freshet::json
