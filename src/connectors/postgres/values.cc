#include "connectors/postgres/values.h"

#include <re2/re2.h>

#include <map>

#include "base/text.h"
#include "formats/json/json_writer.h"
#include "sql/printer.h"

namespace freshet::connectors::postgres {
namespace {

constexpr int kMostDecimalDigits = 38;

void append_unhexed(std::string& out, std::string_view text) {
  const auto nibble = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  for (size_t at = 2; at + 1 < text.size(); at += 2)
    out += static_cast<char>(nibble(text[at]) << 4 | nibble(text[at + 1]));
}

void append_element(std::string& out, std::string_view type, std::string_view text) {
  const auto is_of = [&](std::string_view start) { return type.starts_with(start); };
  const bool is_number = std::ranges::any_of(
      std::array{"smallint[", "integer[", "bigint[", "real[", "double precision[", "numeric[", "numeric("}, is_of);
  if (type == "boolean[]") {
    out += text == "t" ? "true" : "false";
  } else if (type == "json[]" || type == "jsonb[]" || (is_number && !text.empty() && is_digit(text.back()))) {
    out += text;
  } else {
    append_json_string(out, text);
  }
}

// `{{1,NULL},{"a b",c}}`. Lower bounds, as in `[0:1]={7,8}`, are not kept.
void append_array_as_json(std::string& out, std::string_view type, std::string_view text) {
  const std::string_view ends = type == "box[]" ? ";}" : ",}";
  for (size_t at = text.find('{'); at < text.size();) {
    const char c = text[at];
    if (c == '{' || ends.contains(c)) {
      out += c == '{' ? '[' : c == '}' ? ']' : ',';
      ++at;
    } else if (c == '"') {
      std::string element;
      for (++at; at + 1 < text.size() && text[at] != '"'; ++at) element += text[at] == '\\' ? text[++at] : text[at];
      ++at;
      append_element(out, type, element);
    } else {
      const std::string_view element = text.substr(at, text.find_first_of(ends, at) - at);
      at += element.size();
      element == "NULL" ? void(out += "null") : append_element(out, type, element);
    }
  }
}

}  // namespace

std::string base_type_sql(std::string_view oid, std::string_view modifier) {
  return std::format(
      "(WITH RECURSIVE chain(id, modifier) AS (SELECT {}, {} UNION ALL SELECT typbasetype, typtypmod "
      "FROM pg_catalog.pg_type y JOIN chain ON y.oid = id WHERE typtype = 'd') "
      "SELECT pg_catalog.format_type(id, modifier) FROM chain LEFT JOIN pg_catalog.pg_type y ON y.oid = id "
      "WHERE typtype IS DISTINCT FROM 'd')",
      oid, modifier);
}

SourceColumn column_of(const std::string& name, const std::string& type) {
  static const std::map<std::string, Type> types = {{"boolean", Type::boolean},
                                                    {"smallint", Type::int32},
                                                    {"integer", Type::int32},
                                                    {"bigint", Type::int64},
                                                    {"oid", Type::int64},
                                                    {"real", Type::float32},
                                                    {"double precision", Type::float64},
                                                    {"date", Type::date},
                                                    {"time without time zone", Type::time},
                                                    {"timestamp without time zone", Type::timestamp},
                                                    {"timestamp with time zone", Type::timestamptz},
                                                    {"bytea", Type::binary}};
  static const RE2 numeric(R"(numeric\((\d+),(\d+)\))");
  static const RE2 digits(R"(\(\d+\))");
  SourceColumn column{.field = {.name = name},
                      .native_type = type,
                      .expression = sql::quote_name(name),
                      .holds_json = type == "json" || type == "jsonb" || type.ends_with("[]")};
  std::string bare = type;
  RE2::Replace(&bare, digits, "");
  int precision = 0;
  int scale = 0;
  if (const auto found = types.find(bare); found != types.end()) {
    column.field.type = found->second;
  } else if (RE2::FullMatch(type, numeric, &precision, &scale) && precision <= kMostDecimalDigits &&
             scale <= precision) {
    column.field = {.name = name, .type = Type::decimal, .precision = precision, .scale = scale};
  }
  return column;
}

void add_cell(RowBlock& block, const SourceColumn& column, std::string_view text) {
  if (is_spelt_plainly(column)) return block.add(text);
  const size_t start = block.bytes.size();
  column.holds_json ? append_array_as_json(block.bytes, column.native_type, text) : append_unhexed(block.bytes, text);
  block.add_from(start);
}

}  // namespace freshet::connectors::postgres
