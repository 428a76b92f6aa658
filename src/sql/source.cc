#include "sql/source.h"

#include <algorithm>
#include <ranges>

#include "base/byte_order_mark.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace freshet::sql {
namespace {

// The name in a `${name}` that starts the text, or nothing.
std::string_view variable_at(std::string_view text) {
  if (!text.starts_with("${")) return {};
  size_t end = 2;
  while (end < text.size() && is_name_byte(text[end]) && text[end] != '$') ++end;
  return end < text.size() && text[end] == '}' && !is_digit(text[2]) ? text.substr(2, end - 2) : std::string_view();
}

// Names the script's variables that have no value, other than `first`, so that one error tells of them all.
std::string others_without_value(std::string_view script, const Variables& variables, const std::string& first) {
  std::vector<std::string> names;
  size_t quoted_until = 0;
  for (size_t offset = 0; offset < script.size(); ++offset) {
    if (const auto enclosure = offset < quoted_until ? std::nullopt : enclosure_at(script, offset)) {
      quoted_until = enclosure->end;
      offset += (enclosure->is_comment() ? enclosure->end - offset : enclosure->opening.size()) - 1;
      continue;
    }
    const std::string name(variable_at(script.substr(offset)));
    if (script.substr(offset).starts_with("$${")) ++offset;
    if (!name.empty() && name != first && !variables.contains(name) && !std::ranges::contains(names, name))
      names.push_back(name);
  }
  return names.empty() ? "" : std::format(" Also without a value: {}.", join(names, ", "));
}

// How a value is written after this opening quote so that it cannot end the quote, if there is a way.
std::optional<std::string> as_text(const std::string& value, std::string_view opening) {
  if (opening.empty()) {
    const auto is_plain = [](char c) { return (is_name_byte(c) && c != '$') || std::string_view(" .,-").contains(c); };
    return std::ranges::all_of(value, is_plain) && !value.contains("--") ? std::optional(value) : std::nullopt;
  }
  if (opening.starts_with('$')) return value.contains('$') ? std::nullopt : std::optional(value);
  std::string text;
  for (const char c : value) text.append(c == opening.back() || (c == '\\' && opening == "E'") ? 2 : 1, c);
  return text;
}

}  // namespace

Source::Source(std::string_view written, std::string file, const Variables& variables)
    : file_(std::move(file)),
      written_(written.substr(written.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0)),
      line_starts_{0},
      anchors_{Anchor{}} {
  if (written.starts_with("\xFF\xFE") || written.starts_with("\xFE\xFF") || written.substr(0, 2).contains('\0')) {
    refuse_at(locate_written(0), "The script is saved as UTF-16. Save it as UTF-8.");
  }
  size_t bare_from = 0;
  for (size_t offset = 0; offset < written_.size(); ++offset) {
    if (written_[offset] == '\n') line_starts_.push_back(offset + 1);
  }
  for (size_t offset = 0; offset < written_.size();) {
    const std::optional<Enclosure> enclosure = enclosure_at(written_, offset);
    if (!enclosure) {
      ++offset;
      continue;
    }
    fill(bare_from, offset, "", variables);
    const size_t inside = enclosure->is_comment() ? enclosure->end : offset + enclosure->opening.size();
    text_.append(written_, offset, inside - offset);
    fill(inside, enclosure->end, enclosure->opening, variables);
    offset = bare_from = enclosure->end;
  }
  fill(bare_from, written_.size(), "", variables);
}

void Source::fill(size_t begin, size_t end, std::string_view opening, const Variables& variables) {
  for (size_t offset = begin; offset < end;) {
    const std::string_view rest = std::string_view(written_).substr(offset, end - offset);
    const std::string name(variable_at(rest));
    if (rest.starts_with("$${")) {
      text_ += "${";
      offset += 3;
    } else if (name.empty()) {
      text_ += written_[offset++];
      continue;
    } else {
      const auto variable = variables.find(name);
      if (variable == variables.end()) {
        refuse_at(locate_written(offset),
                  "This variable has no value. Pass --var {}=..., or write $${{ for a plain ${{.{}{}", name,
                  did_you_mean(name, variables | std::views::keys | std::ranges::to<std::vector>()),
                  others_without_value(written_, variables, name));
      }
      const std::optional<std::string> value = as_text(variable->second, opening);
      if (!value) {
        refuse_at(locate_written(offset),
                  "The value of {0} has characters that cannot stand here. Write '${{{0}}}' for text, or "
                  "\"${{{0}}}\" for a name.",
                  name);
      }
      anchors_.push_back({text_.size(), offset, true});
      text_ += *value;
      offset += name.size() + 3;
    }
    anchors_.push_back({text_.size(), offset});
  }
}

Location Source::locate(size_t offset) const {
  const Anchor& anchor = *std::prev(std::ranges::upper_bound(anchors_, offset, {}, &Anchor::offset));
  return locate_written(anchor.written_offset + (anchor.is_value ? 0 : offset - anchor.offset));
}

Location Source::locate_written(size_t offset) const {
  const auto next_line = std::ranges::upper_bound(line_starts_, offset);
  const size_t line_start = *std::prev(next_line);
  const auto characters = std::ranges::count_if(std::string_view(written_).substr(line_start, offset - line_start),
                                                [](char c) { return (c & 0xC0) != 0x80; });
  return {file_, static_cast<int>(next_line - line_starts_.begin()), static_cast<int>(characters) + 1};
}

}  // namespace freshet::sql
