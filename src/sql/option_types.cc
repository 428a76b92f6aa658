#include "sql/option_types.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <utility>

#include "base/text.h"
#include "sql/option_parser.h"
#include "sql/printer.h"
#include "sql/wording.h"

namespace freshet::sql {
namespace {

constexpr int64_t kNoMaximum = std::numeric_limits<int64_t>::max();

// Values that SQLake has for an option, which are therefore no slips of the pen.
constexpr auto kUnsupported = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"COMPRESSION", "LZO"},
    {"CONTENT_TYPE", "FIXED_WIDTH"},
    {"CONTENT_TYPE", "ORC"},
    {"CONTENT_TYPE", "XML"},
    {"FILE_FORMAT", "AVRO"},
});

std::vector<std::string> variant_names(const OptionSpec& spec) {
  return spec.variants | std::views::transform(&GroupVariant::type) | std::ranges::to<std::vector>();
}

// The text of a word in any kind of quotes, or none.
std::optional<std::string> word_of(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value.data)) return *text;
  if (const auto* keyword = std::get_if<Keyword>(&value.data)) return to_lower(keyword->word);
  if (const auto* path = std::get_if<Path>(&value.data); path && path->size() == 1) return path->front();
  return std::nullopt;
}

bool is_empty_brackets(const Value& value) { return value == Value{List{}}; }

std::string range_of(const OptionSpec& spec) {
  const auto bound = [&](int64_t number) {
    return to_sql(spec.type == OptionType::duration ? Value{Duration(number)} : Value{number});
  };
  if (spec.maximum != kNoMaximum) return std::format(" from {} to {}", bound(spec.minimum), bound(spec.maximum));
  return spec.minimum > 0 ? " of at least " + bound(spec.minimum) : "";
}

// Messages never show the value, which may be a secret.
class Converter {
 public:
  Converter(const OptionSpec& spec, const Location& location) : spec_(spec), location_(location) {}

  Value convert(const Value& value) const {
    switch (spec_.type) {
      case OptionType::string:
        return text(value);
      case OptionType::integer:
        return {within_range(number_or_duration<int64_t>(value))};
      case OptionType::boolean:
        return boolean(value);
      case OptionType::keyword:
        return {Keyword{keyword(value)}};
      case OptionType::identifier:
        return identifier(value);
      case OptionType::timestamp:
        return timestamp(value);
      case OptionType::duration:
        return {Duration(within_range(number_or_duration<Duration>(value).count()))};
      case OptionType::strings:
        return each(value, spec_.keywords.empty() ? &Converter::text : &Converter::quoted_keyword);
      case OptionType::paths:
        return each(value, &Converter::path);
      case OptionType::group:
        return group(value);
      case OptionType::groups:
        return each(value, &Converter::group);
      case OptionType::map:
        return is_empty_brackets(value) ? value : map(as<Map>(value));
      case OptionType::expression:
        return {as<Assignments>(value)};
      case OptionType::assignments:
        return is_empty_brackets(value) ? value : assignments(as<Assignments>(value));
    }
    std::unreachable();
  }

  [[noreturn]] void mismatch(std::string_view hint = "") const {
    refuse_at(location_, "{} takes {}.{}", spec_.name, accepted_values(spec_), hint);
  }

  [[noreturn]] void unknown_word(const std::string& word, std::span<const std::string> known) const {
    if (std::ranges::contains(kUnsupported, std::pair<std::string_view, std::string_view>(spec_.name, word)))
      refuse_at(location_, "{} is not supported. {} takes {}.", word, spec_.name, accepted_values(spec_));
    mismatch(did_you_mean(word, known));
  }

 private:
  template <class T>
  const T& as(const Value& value) const {
    if (!std::holds_alternative<T>(value.data)) mismatch();
    return std::get<T>(value.data);
  }

  // Also in quotes: '4', '5 minutes'.
  template <class T>
  T number_or_duration(const Value& value) const {
    const auto* quoted = std::get_if<std::string>(&value.data);
    try {
      return as<T>(quoted ? parse_value(*quoted) : value);
    } catch (const Error&) {
      mismatch();
    }
  }

  int64_t within_range(int64_t number) const {
    if (number < spec_.minimum || number > spec_.maximum) mismatch(number < 0 ? " It cannot be negative." : "");
    return number;
  }

  Value text(const Value& value) const {
    return std::holds_alternative<Reference>(value.data) ? value : Value{as<std::string>(value)};
  }

  Value boolean(const Value& value) const {
    const std::string word = to_upper(word_of(value).value_or(""));
    return {word == "TRUE" || (word != "FALSE" && as<bool>(value))};
  }

  std::string keyword(const Value& value) const {
    std::string word = to_upper(word_of(value).value_or(""));
    if (!std::ranges::contains(spec_.keywords, word)) unknown_word(word, spec_.keywords);
    return word;
  }

  Value quoted_keyword(const Value& value) const { return {keyword(value)}; }

  Value identifier(const Value& value) const {
    const std::string name = word_of(value).value_or("");
    if (name.empty()) mismatch();
    return {Path{name}};
  }

  Value timestamp(const Value& value) const {
    if (std::holds_alternative<Timestamp>(value.data)) return value;
    if (const std::optional<Timestamp> time = parse_timestamp(word_of(value).value_or(""))) return {*time};
    return {Keyword{keyword(value)}};
  }

  Path column(Path parts) const {
    if (parts.empty() || std::ranges::contains(parts, "")) mismatch(" A name cannot be empty.");
    for (std::string& part : parts) part = to_lower(part);
    return parts;
  }

  Value path(const Value& value) const {
    if (const auto* parts = std::get_if<Path>(&value.data)) return {column(*parts)};
    const std::optional<std::string> word = word_of(value);
    if (!word) mismatch();
    return {column(split_column_path(*word))};
  }

  // A lone item needs no brackets.
  Value each(const Value& value, Value (Converter::*convert_item)(const Value&) const) const {
    List items = std::holds_alternative<List>(value.data) ? as<List>(value) : List{value};
    for (Value& item : items) item = (this->*convert_item)(item);
    return {std::move(items)};
  }

  Value group(const Value& value) const {
    const Group written = as_group(spec_, value, location_);
    const OptionList members = written.table.check(written.members, written.owner, location_).list();
    if (members.empty()) return {List{}};
    return !spec_.variants.empty() && members.size() == 1 ? members.front().value : Value{members};
  }

  Value map(Map entries) const {
    for (auto& [key, value] : entries) {
      const bool is_plain = std::holds_alternative<int64_t>(value.data) || std::holds_alternative<bool>(value.data);
      value = is_plain ? Value{to_lower(to_sql(value))} : text(value);
    }
    std::ranges::sort(entries, {}, &MapEntry::key);
    if (std::ranges::adjacent_find(entries, {}, &MapEntry::key) != entries.end()) {
      refuse_at(location_, "{} has the same key twice.", spec_.name);
    }
    return {std::move(entries)};
  }

  Value assignments(Assignments all) const {
    std::set<Path> assigned;
    for (Assignment& assignment : all) {
      assignment.column = column(assignment.column);
      if (!assigned.insert(assignment.column).second) {
        refuse_at(assignment.location, "{} sets {} twice.", spec_.name, to_sql(assignment.column));
      }
    }
    return {std::move(all)};
  }

  const OptionSpec& spec_;
  const Location& location_;
};

}  // namespace

Value canonical_value(const OptionSpec& spec, const Value& value, const Location& location) {
  return Converter(spec, location).convert(value);
}

std::optional<Value> default_of(const OptionSpec& spec) {
  if (!spec.default_value.empty()) return canonical_value(spec, parse_value(spec.default_value), {});
  return spec.type == OptionType::boolean ? std::optional(Value{false}) : std::nullopt;
}

std::string accepted_values(const OptionSpec& spec) {
  switch (spec.type) {
    case OptionType::string:
      return "text in single quotes";
    case OptionType::integer:
      return "a whole number" + range_of(spec);
    case OptionType::boolean:
      return "TRUE or FALSE";
    case OptionType::keyword:
      return one_of(spec.keywords);
    case OptionType::identifier:
      return "a name";
    case OptionType::timestamp: {
      std::vector<std::string> choices = spec.keywords;
      choices.emplace_back("TIMESTAMP '2026-01-31 08:30:00'");
      return one_of(choices);
    }
    case OptionType::duration:
      return "a duration" + (range_of(spec).empty() ? " such as 5 MINUTES" : range_of(spec) + ", with its unit");
    case OptionType::strings:
      return spec.keywords.empty() ? "a list such as ('a', 'b')" : "a list of " + one_of(spec.keywords);
    case OptionType::paths:
      return "a list of columns such as (a, b.c)";
    case OptionType::group:
      return spec.variants.empty() ? "options in brackets"
                                   : one_of(variant_names(spec)) + ", alone or as (TYPE = ... option = value ...)";
    case OptionType::groups:
      return "a list of options in brackets";
    case OptionType::map:
      return "pairs such as ('key' = 'value')";
    case OptionType::expression:
      return "an expression";
    case OptionType::assignments:
      return "a list such as (column = expression)";
  }
  std::unreachable();
}

Group as_group(const OptionSpec& spec, const Value& value, const Location& location) {
  Group group{.table = spec.members, .owner = spec.name};
  const auto* list = std::get_if<List>(&value.data);
  if (const auto* members = std::get_if<OptionList>(&value.data)) {
    group.members = *members;
  } else if (!spec.variants.empty()) {
    group.members = {{"TYPE", list && list->size() == 1 ? list->front() : value, location}};
  } else if (!is_empty_brackets(value)) {
    Converter(spec, location).mismatch();
  }
  if (spec.variants.empty()) return group;

  const auto type = std::ranges::find(group.members, "TYPE", &Option::name);
  const std::string chosen = type == group.members.end() ? "" : to_upper(word_of(type->value).value_or(""));
  const auto variant = std::ranges::find(spec.variants, chosen, &GroupVariant::type);
  if (variant == spec.variants.end()) Converter(spec, location).unknown_word(chosen, variant_names(spec));
  group.table = OptionTable{{.name = "TYPE", .type = OptionType::keyword, .keywords = {chosen}}} + spec.members +
                variant->members;
  group.owner = std::format("{} {}", spec.name, chosen);
  return group;
}

}  // namespace freshet::sql
