// CSV, TSV and lines; and single values as text: times, their patterns, and values for declared columns.
#include <array>

#include "../records.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/functions/time_pattern.h"
#include "formats/json/json_writer.h"
#include "formats/schema/convert.h"
#include "formats/typed_values.h"

namespace freshet::fuzz {
namespace {

void check_delimited_file(Input input) {
  ReadOptions options{.content_type = input.flag() ? ContentType::tsv : ContentType::csv,
                      .encoding = input.one_of(std::array{"", "", "", "UTF-16", "ISO-8859-1"})};
  if (const uint8_t delimiter = input.byte(); delimiter != 0) options.delimiter = static_cast<char>(delimiter);
  options.quote_escape = input.flag() ? '\\' : '"';
  options.allow_duplicate_headers = input.flag();
  options.skip_rows = input.byte() % 4;
  options.infer_types = input.flag();
  if (input.flag()) options.null_value = "NULL";
  const size_t few_bytes = 1 + input.byte();
  options.header_line = input.part();
  read_in_any_chunks(input.rest(), options, few_bytes);
}

void check_file_of_lines(Input input) {
  const ReadOptions options{
      .content_type = input.flag() ? ContentType::regex : ContentType::split_lines,
      .infer_types = input.flag(),
      .pattern = input.one_of(std::array{R"((?P<level>\w+) (?P<text>.*))", R"(^(\d+)(?:,(\S*))?)", R"(\n\n)", ";+"}),
      .multi_line = input.flag()};
  const size_t few_bytes = 1 + input.byte();
  read_in_any_chunks(input.rest(), options, few_bytes);
}

void check_quoted_field(Input input) {
  const std::string_view value = input.rest();
  if (!is_utf8(value) || value.contains('\0')) return;
  std::string file = "before,field,after\n1,\"";
  for (const char c : value) file.append(c == '"' ? 2 : 1, c);
  std::string expected = R"({"before":"1","field":)";
  append_json_string(expected, value);
  const Reading reading = read_file(file + "\",2\n", {.content_type = ContentType::csv, .delimiter = ','});
  require(reading.records.size() == 1, "A quoted field divides no record.");
  require_same(reading.records[0].json, expected + R"(,"after":"2"})", "A quoted field keeps its text.");
}

void check_timestamp(Input input) {
  using namespace std::chrono;
  const std::optional<Timestamp> time = parse_timestamp(input.rest());
  if (!time || *time < sys_days(1y / 1 / 1) || *time >= sys_days(10000y / 1 / 1)) return;
  require(parse_timestamp(format_timestamp(*time)) == time, "A printed time reads back the same.");
}

void check_time_pattern(Input input) {
  refusal_of([&] {
    const engine::TimePattern pattern(input.part());
    const std::string printed = pattern.format(from_micros(1'767'601'800'123'456));
    pattern.check_readable();
    pattern.parse(printed);
    pattern.parse(input.rest());
  });
}

void check_declared_value(Input input) {
  Field field{.type = static_cast<Type>(input.byte() % std::to_underlying(Type::record))};
  field.precision = 1 + (input.byte() % 38);
  field.scale = input.byte() % (field.precision + 1);
  Tape tape;
  if (!add_string(tape, {}, input.rest()).empty()) return;
  Tape scratch;
  const std::optional<Token> value = convert(tape[0], field, scratch);
  if (!value) return;
  check_value(*value);
  if (field.type > Type::decimal || value->kind == Kind::null) return;
  const std::string printed = to_text(*value);
  add_string(tape, {}, printed);
  const std::optional<Token> again = convert(tape[1], field, scratch);
  require_same(printed, again ? to_text(*again) : "nothing", "A column takes back the text of its own value.");
}

const Target kText([](Input input) {
  const auto check = input.one_of(std::array{check_delimited_file, check_file_of_lines, check_quoted_field,
                                             check_timestamp, check_time_pattern, check_declared_value});
  check(input);
});

}  // namespace
}  // namespace freshet::fuzz
