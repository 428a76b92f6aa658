#include "server/postgres/parameters.h"

#include <re2/re2.h>

#include <map>

#include "base/text.h"
#include "base/time.h"
#include "server/digests.h"
#include "server/postgres/messages.h"
#include "sql/lexer.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kMostFilledBytes = 4 << 20;
constexpr Oid kTextArray{1009};
constexpr const char* kSampleText = "0";

struct Use {
  size_t begin = 0;
  size_t end = 0;
  uint16_t number = 0;
};

std::vector<Use> uses_in(std::string_view statement) {
  static const RE2 form(R"(\$(\d+))");
  std::vector<Use> uses;
  bool follows_literal = false;
  for (size_t at = 0, end = 1; at < statement.size(); at = end++) {
    if (const std::optional<sql::Enclosure> enclosure = sql::enclosure_at(statement, at)) {
      end = std::max(end, enclosure->end);
      if (!enclosure->is_comment()) follows_literal = enclosure->opening != "\"";
      continue;
    }
    // DuckDB takes some other characters than ASCII for spaces too.
    if (is_space(statement[at]) || (follows_literal && (statement[at] & 0x80) != 0)) continue;
    while (sql::is_name_byte(statement[at]) && end < statement.size() && sql::is_name_byte(statement[end])) ++end;
    uint16_t number = 0;
    const bool is_use = RE2::FullMatch(statement.substr(at, end - at), form, &number) && number > 0;
    // The two would be read as one string, by the rules of the first.
    if (is_use && follows_literal) refuse_as(kSyntaxError, "${} cannot come right after a string.", number);
    if (is_use) uses.push_back({at, end, number});
    follows_literal = is_use;
  }
  return uses;
}

std::optional<Oid> element_of(Oid array) {
  static const std::map<uint32_t, Oid> kElements = {
      {1000, Oid::boolean}, {1001, Oid::bytea},       {1003, Oid::name},    {1005, Oid::int2},
      {1007, Oid::int4},    {1009, Oid::text},        {1015, Oid::varchar}, {1016, Oid::int8},
      {1021, Oid::float4},  {1022, Oid::float8},      {1028, Oid::oid},     {1115, Oid::timestamp},
      {1182, Oid::date},    {1185, Oid::timestamptz}, {1231, Oid::numeric}, {2951, Oid::uuid}};
  const auto known = kElements.find(std::to_underlying(array));
  return known == kElements.end() ? std::nullopt : std::optional(known->second);
}

// Null for those that are written bare or as strings.
const char* cast_for(Oid type) {
  static const std::map<Oid, const char*> kNames = {{Oid::float4, "FLOAT"},        {Oid::float8, "DOUBLE"},
                                                    {Oid::date, "DATE"},           {Oid::time, "TIME"},
                                                    {Oid::timestamp, "TIMESTAMP"}, {Oid::timestamptz, "TIMESTAMPTZ"},
                                                    {Oid::uuid, "UUID"},           {Oid::interval, "INTERVAL"}};
  const auto known = kNames.find(type);
  return known == kNames.end() ? nullptr : known->second;
}

bool is_exact_number(Oid type) {
  return std::ranges::contains(std::array{Oid::int2, Oid::int4, Oid::int8, Oid::oid, Oid::numeric}, type);
}

std::string numeric_text(FieldReader& fields) {
  constexpr int kMostGroups = 20;
  const auto count = fields.number<uint16_t>();
  const auto weight = fields.number<int16_t>();
  const auto sign = fields.number<uint16_t>();
  const auto scale = fields.number<uint16_t>();
  if ((sign != 0 && sign != 0x4000) || std::abs(weight) > kMostGroups || scale > 4 * kMostGroups) return "";
  std::map<int, uint16_t> groups;
  for (int i = 0; i < count; ++i) groups[weight - i] = fields.number<uint16_t>();
  std::string whole = std::to_string(groups[std::max<int>(weight, 0)]);
  for (int place = weight - 1; place >= 0; --place) whole += std::format("{:04}", groups[place]);
  std::string fraction;
  for (int place = -1; fraction.size() < scale; --place) fraction += std::format("{:04}", groups[place]);
  return std::format("{}{}{}{}", sign == 0 ? "" : "-", whole, scale > 0 ? "." : "", fraction.substr(0, scale));
}

std::string time_text(int64_t count, int64_t unit, int64_t infinity) {
  constexpr int64_t kMostDays = 3'000'000;
  if (count == infinity) return "infinity";
  if (count == -infinity - 1) return "-infinity";
  if (std::abs(count / (kMicrosPerDay / unit)) > kMostDays) refuse_as(kBadValue, "A parameter's time is out of range.");
  return format_timestamp(from_micros((count * unit) + (kEpochDays * kMicrosPerDay)));
}

// As the client would have sent it in text.
std::string text_of_binary(Oid type, std::string_view bytes) {
  FieldReader fields(bytes);
  // clang-format off
  switch (type) {
    case Oid::boolean: return fields.number<uint8_t>() == 0 ? "f" : "t";
    case Oid::int2: return std::to_string(fields.number<int16_t>());
    case Oid::int4: return std::to_string(fields.number<int32_t>());
    case Oid::int8: return std::to_string(fields.number<int64_t>());
    case Oid::oid: return std::to_string(fields.number<uint32_t>());
    case Oid::float4: return std::format("{}", std::bit_cast<float>(fields.number<uint32_t>()));
    case Oid::float8: return std::format("{}", std::bit_cast<double>(fields.number<uint64_t>()));
    case Oid::numeric: return numeric_text(fields);
    case Oid::date: return time_text(fields.number<int32_t>(), kMicrosPerDay, INT32_MAX).substr(0, 10);
    case Oid::time: return format_timestamp(from_micros(fields.number<int64_t>() % kMicrosPerDay)).substr(11);
    case Oid::timestamp:
    case Oid::timestamptz: return time_text(fields.number<int64_t>(), 1, INT64_MAX);
    case Oid::interval: {
      const auto micros = fields.number<int64_t>();
      const auto days = fields.number<int32_t>();
      return std::format("{} months {} days {} microseconds", fields.number<int32_t>(), days, micros);
    }
    case Oid::uuid: return to_hex(bytes);
    case Oid::jsonb: return fields.bytes(1), std::string(fields.rest());
    case Oid::unspecified: case Oid::unknown: case Oid::text: case Oid::varchar: case Oid::bpchar: case Oid::name:
    case Oid::json: return std::string(bytes);
    case Oid::bytea: return "\\x" + to_hex(bytes);
  }
  // clang-format on
  refuse_as(kNotSupported, "A parameter of the type {} must be sent as text.", std::to_underlying(type));
}

[[noreturn]] void refuse_array() { refuse_as(kBadValue, "An array as a parameter must have one dimension."); }

std::vector<Parameter> binary_elements(Oid type, std::string_view bytes) {
  FieldReader fields(bytes);
  const auto dimensions = fields.number<int32_t>();
  if (dimensions == 0) return {};
  if (dimensions != 1) refuse_array();
  fields.bytes(8);  // Whether there are nulls, and the type.
  auto count = fields.number<uint32_t>();
  fields.bytes(4);  // The first index.
  std::vector<Parameter> elements;
  while (count-- > 0) elements.push_back({type, std::optional<std::string>(fields.value()), true});
  return elements;
}

std::vector<Parameter> text_elements(Oid type, std::string_view text) {
  static const RE2 element(R"re(\s*(?:"((?:[^"\\]|\\.)*)"|([^",{}]*[^",{}\s]))\s*[,}])re");
  static const RE2 escape(R"(\\(.))");
  if (text == "{}") return {};
  if (!text.starts_with('{') || !text.ends_with('}')) refuse_array();
  std::vector<Parameter> elements;
  for (text.remove_prefix(1); !text.empty();) {
    std::string quoted;
    std::string bare;
    if (!RE2::Consume(&text, element, &quoted, &bare)) refuse_array();
    RE2::GlobalReplace(&quoted, escape, "\\1");
    elements.push_back({type, equals_ignoring_case(bare, "NULL") ? std::nullopt : std::optional(quoted + bare)});
  }
  return elements;
}

// A client's own text has no variables.
std::string without_variables(std::string_view text) {
  static const RE2 opening(R"(\$\{)");
  std::string plain;
  for (size_t at = 0; at < text.size();) {
    const std::optional<sql::Enclosure> enclosure = sql::enclosure_at(text, at);
    const size_t inside = at + (enclosure ? enclosure->opening.size() : 1);
    const size_t end = enclosure ? std::clamp(enclosure->end, inside, text.size()) : inside;
    std::string content(text.substr(inside, end - inside));
    RE2::GlobalReplace(&content, opening, "$${");
    plain.append(text.substr(at, inside - at)).append(content);
    at = end;
  }
  return plain;
}

// With an exponent, DuckDB would take it for a double.
std::string plain_decimal(const std::string& text) {
  static const RE2 form(R"(([-+]?)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,2}))?)");
  std::string sign;
  std::string whole;
  std::string fraction;
  std::string exponent;
  if (!RE2::FullMatch(text, form, &sign, &whole, &fraction, &exponent) || (whole + fraction).empty())
    refuse_as(kBadValue, "A parameter of a numeric type is not a finite number that a decimal can hold.");
  std::string digits = whole + fraction;
  const int64_t point = std::ssize(whole) + (exponent.empty() ? 0 : std::stoi(exponent));
  if (point <= 0) {
    digits = "0." + std::string(-point, '0') + digits;
  } else if (point < std::ssize(digits)) {
    digits.insert(point, ".");
  } else {
    digits.resize(point, '0');
  }
  return sign == "-" ? "(-" + digits + ")" : digits;
}

std::string string_literal(std::string text, sql::Variables& variables) {
  if (text.contains('\0') || escape_invalid_utf8(text) != text)
    refuse_as(kBadValue, "A parameter's text must be UTF-8, with no zero byte.");
  const std::string name = std::format("parameter_{}", variables.size());
  variables[name] = std::move(text);
  return "'${" + name + "}'";
}

std::string literal(const Parameter& parameter, sql::Variables& variables) {
  const auto& [type, value, is_binary] = parameter;
  if (!value) return "NULL";
  if (const std::optional<Oid> element = element_of(type)) {
    std::vector<std::string> literals;
    for (const Parameter& each : is_binary ? binary_elements(*element, *value) : text_elements(*element, *value))
      literals.push_back(literal(each, variables));
    return "[" + join(literals, ", ") + "]";
  }
  const std::string text = is_binary ? text_of_binary(type, *value) : *value;
  if (is_exact_number(type)) return plain_decimal(text);
  if (type == Oid::boolean) {
    const std::string word = to_lower(text);
    if (std::ranges::contains(std::array<std::string, 4>{"t", "true", "1", "on"}, word)) return "TRUE";
    if (std::ranges::contains(std::array<std::string, 4>{"f", "false", "0", "off"}, word)) return "FALSE";
    refuse_as(kBadValue, "A boolean parameter is neither true nor false.");
  }
  if (type == Oid::bytea) {
    if (!text.starts_with("\\x")) refuse_as(kBadValue, "A bytea parameter in text must be in hexadecimal, after \\x.");
    return std::format("from_hex({})", string_literal(text.substr(2), variables));
  }
  const char* cast = cast_for(type);
  return std::format("{} {}", cast ? cast : "", string_literal(text, variables));
}

}  // namespace

size_t count_parameters(std::string_view statement) {
  size_t count = 0;
  for (const Use& use : uses_in(statement)) count = std::max<size_t>(count, use.number);
  return count;
}

Parameter sample_of(Oid type) {
  constexpr size_t kLongestValue = 16;
  if (const std::optional<Oid> element = element_of(type)) return {type, is_exact_number(*element) ? "{0}" : "{}"};
  if (type == Oid::numeric) return {type, "0.0"};
  if (cast_for(type) || type == Oid::bytea) return {type, std::string(kLongestValue, '\0'), true};
  return {type, kSampleText};
}

FilledStatement with_parameters(std::string_view statement, std::span<const Parameter> parameters) {
  FilledStatement filled;
  size_t done = 0;
  size_t bytes = 0;
  // Options take only bare numbers.
  static const RE2 definition(R"((?is)\A(\s|--[^\n]*|/\*.*?\*/)*(create|alter|set|optimize|vacuum|replay|verify)\b)");
  const bool may_cast = !parameters.empty() && !RE2::PartialMatch(statement, definition);
  for (const Use& use : uses_in(statement)) {
    if (use.number > parameters.size()) refuse_as("42P02", "There is no parameter ${}.", use.number);
    const std::string_view before = statement.substr(done, use.begin - done);
    Parameter parameter = parameters[use.number - 1];
    // Clients give a list of strings no type.
    static const RE2 takes_array(R"((?i)\b(any|all)\s*\(\s*$)");
    if (parameter.type == Oid::unspecified && parameter.value && RE2::PartialMatch(before, takes_array))
      parameter = {kTextArray, parameter.value == kSampleText ? "{}" : parameter.value};
    bytes += parameter.value ? parameter.value->size() : 0;
    if (bytes > kMostFilledBytes)
      refuse_as(kLimitExceeded, "The parameters, counted at each use, have more than 4 MiB.");
    const std::string value = literal(parameter, filled.variables);
    filled.text += without_variables(before);
    filled.text += may_cast && parameter.type == Oid::int8 ? std::format(" CAST({} AS BIGINT) ", value)
                                                           : std::format(" {} ", value);
    done = use.end;
  }
  filled.text += without_variables(statement.substr(done));
  return filled;
}

}  // namespace freshet::server::postgres
