#include "formats/lines/line_reader.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/buffered_stream.h"
#include "formats/limits.h"
#include "formats/text_reader.h"

namespace freshet {
namespace {

// RE2 cannot say whether more text would have changed a match. So a match across lines counts only with this much text
// after it, and the window has a size of its own: results cannot depend on `chunk_bytes`.
constexpr size_t kMatchLookahead = 1 << 20;
constexpr size_t kMatchWindow = 4 * kMatchLookahead;

bool spans_lines(const ReadOptions& options) {
  return options.content_type == ContentType::regex ? options.multi_line : !options.pattern.empty();
}

std::unique_ptr<RE2> compile(const ReadOptions& options) {
  auto pattern = std::make_unique<RE2>(options.pattern, RE2::Quiet);
  if (!pattern->ok()) {
    refuse("PATTERN is not valid: {}. Look-around and back-references are not supported.", pattern->error());
  }
  if (options.content_type == ContentType::regex && pattern->NamedCapturingGroups().empty()) {
    refuse("REGEX needs a PATTERN with named groups, such as `(?<level>\\w+) (?<message>.*)`.");
  }
  return spans_lines(options) ? std::make_unique<RE2>("(?m)" + options.pattern, RE2::Quiet) : std::move(pattern);
}

// Turns CRLF and CR into LF, the only line break that RE2's `$` and `.` know.
class UnixLineBreaks final : public ByteStream {
 public:
  explicit UnixLineBreaks(std::unique_ptr<ByteStream> input) : input_(std::move(input)) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && !input_.at_end()) {
      const std::string_view ahead = input_.peek(out.size() - filled + 1);
      const size_t size = std::min(ahead.size(), out.size() - filled);
      for (size_t i = 0; i < size; ++i) {
        if (ahead[i] != '\r') {
          out[filled++] = ahead[i];
        } else if (ahead.substr(i, 2) != "\r\n") {
          out[filled++] = '\n';
        }
      }
      input_.skip(size);
    }
    return filled;
  }

 private:
  BufferedStream input_;
};

// DOS programs end a file with Ctrl-Z.
bool is_blank(std::string_view text) { return trim(text).empty() || text == "\x1a"; }

bool starts_with_broken_character(std::string_view text) {
  for (size_t size = 1; size <= 4; ++size) {
    if (is_utf8(text.substr(0, size))) return false;
  }
  return true;
}

class LineReader final : public TextReader {
 public:
  LineReader(std::unique_ptr<ByteStream> input, const ReadOptions& options)
      : TextReader(std::move(input), spans_lines(options) ? kMatchWindow : options.chunk_bytes,
                   spans_lines(options) ? 1 : 0),
        pattern_(compile(options)),
        is_regex_(options.content_type == ContentType::regex),
        spans_lines_(spans_lines(options)),
        infer_types_(options.infer_types) {
    if (!is_regex_ || infer_types_) return;
    const std::vector<std::string_view> groups(group_count(), "");
    prototype_.open(Kind::record, {});
    prototype_.open(Kind::list, "matches");
    add_match(prototype_, groups);
    prototype_.close(1);
    prototype_.close(0);
  }

 private:
  size_t group_count() const { return pattern_->NumberOfCapturingGroups() + 1; }

  // Finds the first match from `at` that is not empty.
  bool find(std::string_view text, size_t at, std::span<std::string_view> groups) const {
    while (at < text.size()) {
      if (!pattern_->Match(text, at, text.size(), RE2::UNANCHORED, groups.data(), static_cast<int>(groups.size()))) {
        return false;
      }
      if (!groups[0].empty()) return true;
      at = groups[0].end() - text.begin() + 1;
    }
    return false;
  }

  size_t frame(Stretch input, size_t at, std::vector<TextRow>& rows) override {
    if (spans_lines_) return frame_by_pattern(input, at, rows);
    const size_t end = find_line_end(input.text, at);
    if (end == at) return skip_line_breaks(input.text, at);
    if (end == input.text.size() && !input.is_last) return at;
    rows.push_back({input.text.substr(at, end - at)});
    return end;
  }

  size_t frame_by_pattern(Stretch input, size_t at, std::vector<TextRow>& rows) const {
    std::string_view match = input.text.substr(input.text.size());
    if (std::string_view found; find(input.text, at, {&found, 1})) match = found;
    const size_t end = match.end() - input.text.begin();
    if (!input.is_last && end + kMatchLookahead > input.text.size()) return at;

    std::string_view before(input.text.begin() + at, match.begin());
    if (before.size() > limits::kRecordBytes) refuse_large_record();
    if (is_regex_) {
      if (!trim(before).empty()) rows.push_back({trim(before), /*flawed=*/true});
      if (!match.empty()) rows.push_back({match});
    } else {
      if (match.empty() && before.ends_with('\n')) before.remove_suffix(1);  // The file's last line break.
      if (!before.empty()) rows.push_back({before});
    }
    return end;
  }

  std::string decode(const TextRow& row, std::string_view context, Tape& tape) const override {
    if (is_blank(row.raw)) return {};
    if (row.flawed) return "The text does not match PATTERN.";
    const size_t record = tape.open(Kind::record, {});
    if (!is_regex_) {
      tape.add_text(Kind::string, "value", row.raw);
    } else {
      const size_t list = tape.open(Kind::list, "matches");
      if (!spans_lines_) {
        add_matches_in_line(tape, row.raw);
      } else if (!add_framed_match(tape, row.raw, context)) {
        return std::string(kNotUtf8);
      }
      if (tape.size() == list + 1) return "The line does not match PATTERN.";
      tape.close(list);
    }
    tape.close(record);
    return {};
  }

  void add_matches_in_line(Tape& tape, std::string_view line) const {
    std::vector<std::string_view> groups(group_count());
    const size_t start = tape.size();
    for (size_t at = 0; find(line, at, groups); at = groups[0].end() - line.begin()) {
      if (tape.size() - start > limits::kRecordValues) refuse_too_many_values();
      add_match(tape, groups);
    }
  }

  // Fails if the match stopped short at a byte that is not UTF-8, which nothing in a pattern matches.
  bool add_framed_match(Tape& tape, std::string_view match, std::string_view context) const {
    const size_t end = match.end() - context.begin();
    if (!match.ends_with('\n') && starts_with_broken_character(context.substr(end))) return false;
    std::vector<std::string_view> groups(group_count());
    const int count = static_cast<int>(groups.size());
    if (pattern_->Match(context, end - match.size(), end, RE2::ANCHOR_BOTH, groups.data(), count)) {
      add_match(tape, groups);
    }
    return true;
  }

  void add_match(Tape& tape, std::span<const std::string_view> groups) const {
    const size_t opened = tape.open(Kind::record, {});
    for (const auto& [index, name] : pattern_->CapturingGroupNames()) {
      const std::string_view text = groups[index];
      if (text.data() == nullptr || (infer_types_ && text.empty())) {
        tape.add(Kind::null, name);
      } else if (infer_types_) {
        add_inferred(tape, name, text);
      } else {
        tape.add_text(Kind::string, name, text);
      }
    }
    tape.close(opened);
  }

  std::unique_ptr<RE2> pattern_;
  bool is_regex_;
  bool spans_lines_;
  bool infer_types_;
};

bool has_escape(std::string_view pattern, char letter) {
  for (size_t at = 0; at + 1 < pattern.size(); ++at) {
    if (pattern[at] != '\\') continue;
    if (pattern[++at] == letter) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<FileReader> open_lines(std::unique_ptr<ByteStream> input, const ReadOptions& options) {
  const bool mentions_return = has_escape(options.pattern, 'r') || options.pattern.contains('\r');
  if (spans_lines(options) && !mentions_return) input = std::make_unique<UnixLineBreaks>(std::move(input));
  return std::make_unique<LineReader>(std::move(input), options);
}

void validate_pattern(const ReadOptions& options) {
  compile(options);
  if (has_escape(options.pattern, 'C')) refuse("PATTERN must not use \\C, which can split a character.");
}

}  // namespace freshet
