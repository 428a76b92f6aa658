#include "formats/avro/json_codec.h"
#include "hudi/avro_rows.h"
#include "hudi/ordering.h"
#include "hudi/schema.h"
#include "support/testing.h"

namespace freshet::hudi {
namespace {

std::string record_with(std::string_view type) {
  return std::format(R"({{"type":"record","name":"r","fields":[{{"name":"v","type":{}}}]}})", type);
}

// Each level holds the one below twice, and the last is empty.
std::string doubling_type(int levels) {
  if (levels == 0) return R"({"type":"record","name":"t0","fields":[]})";
  return std::format(
      R"({{"type":"record","name":"t{}","fields":[{{"name":"a","type":{}}},{{"name":"b","type":"t{}"}}]}})", levels,
      doubling_type(levels - 1), levels - 1);
}

std::string encoded_longs(std::initializer_list<int64_t> values) {
  avro::Encoder out;
  for (const int64_t value : values) out.write_long(value);
  return out.bytes();
}

auto decoding_row(const std::string& type, const Field& wanted, const std::string& datum) {
  return [=] {
    const avro::Schema written(record_with(type));
    RowDecoder decoder(written.root(), {wanted});
    decoder.add(datum);
    decoder.flush();
  };
}

constexpr const char* kMillisType = R"({"type":"long","logicalType":"timestamp-millis"})";

TEST(HudiLogRecords, RefuseValuesThatTheirTypesDoNotAllow) {
  EXPECT_NO_THROW(decoding_row(R"("string")", {.name = "v"}, "\2a")());
  EXPECT_THAT(decoding_row(R"("string")", {.name = "v"}, "\2\xff"), is_refused("damaged"));
  EXPECT_THAT(decoding_row(R"({"type":"bytes","logicalType":"decimal","precision":2})",
                           {.name = "v", .type = Type::decimal, .precision = 2}, "\2\x7f"),
              is_refused("damaged"));
  EXPECT_THAT(decoding_row(kMillisType, {.name = "v", .type = Type::timestamptz}, encoded_longs({INT64_MAX})),
              is_refused("too far from 1970"));
}

TEST(HudiLogRecords, RefuseADeleteWhoseTimeOverflows) {
  const Config config({{"hoodie.table.version", "9"}, {"hoodie.table.ordering.fields", "v"}}, "t");
  const std::string bytes = encoded_longs({3, INT64_MAX});
  avro::Decoder in(bytes);
  EXPECT_THAT([&] { read_delete_ordering(in, config, Schema(record_with(kMillisType))); },
              is_refused("too far from 1970"));
}

TEST(HudiAvro, ValuesThatTakeNoBytesAreBounded) {
  EXPECT_THAT(decoding_row(R"("r")", {.name = "other"}, ""), is_refused("nested too deeply"));
  EXPECT_THAT(decoding_row(doubling_type(18), {.name = "other"}, ""), is_refused("too many values"));
  EXPECT_THAT([] { Schema(record_with(doubling_type(18))); }, is_refused("more than 100,000 fields"));
  avro::Decoder nothing("");
  EXPECT_THAT([&] { avro::decode_json(avro::Schema(doubling_type(18)).root(), nothing); },
              is_refused("too many values"));
}

TEST(HudiSchema, RefusesWhatIsNoRecord) {
  for (const char* json : {R"({"type":"record","fields":[1]})", R"({"type":"record","fields":[{"name":1}]})",
                           R"({"type":"record","fields":"x"})", R"({"type":"int","fields":[]})"})
    EXPECT_THAT([&] { Schema{json}; }, is_refused("not that of an Avro record")) << json;
}

}  // namespace
}  // namespace freshet::hudi
