// A JSON file, plain or compressed. Another parser judges the records.
#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "../records.h"
#include "formats/typed_values.h"

namespace freshet::fuzz {
namespace {

void check_against_other_parser(const ReadRecord& record) {
  // That parser takes a zero byte for the end.
  if (!record.raw.starts_with('{') || record.raw.contains('\0')) return;
  const auto expected = nlohmann::json::parse(record.raw, nullptr, false);
  if (expected.is_discarded()) {
    // Beyond the standard, Freshet takes NaN, infinities and numbers too large for a double.
    static const RE2 lenient(R"(NaN|Infinity|[0-9][eE]\+?0*[1-9][0-9]{2}|[0-9]{200})", RE2::Latin1);
    if (record.json.empty() || RE2::PartialMatch(record.raw, lenient)) return;
    return require(false, "An invalid object is no good record: " + record.raw);
  }
  if (record.problem == nested_too_deeply()) return;
  // Junk spoils the record that it follows.
  if (record.problem.contains("more text follows")) return;
  require(record.problem.empty(), "A valid object is a good record: " + record.raw + "\n" + record.problem);
  require(nlohmann::json::parse(record.json, nullptr, false) == expected,
          "A record keeps its values: " + record.raw + "\n" + record.json);
}

const Target kJson([](Input input) {
  const ReadOptions options{.content_type = input.flag() ? ContentType::json : ContentType::automatic,
                            .split_root_array = input.flag(),
                            .store_json_as_string = input.flag()};
  const size_t few_bytes = 1 + input.byte();
  const Reading reading = read_in_any_chunks(input.rest(), options, few_bytes);
  if (!options.store_json_as_string) std::ranges::for_each(reading.records, check_against_other_parser);
});

}  // namespace
}  // namespace freshet::fuzz
