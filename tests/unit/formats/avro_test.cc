#include <snappy.h>
#include <zlib.h>

#include <bit>

#include "formats/avro/container.h"
#include "reading.h"

namespace freshet::avro {
namespace {

using namespace std::literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string longs(std::initializer_list<int64_t> values) {
  Encoder out;
  for (const int64_t value : values) out.write_long(value);
  return out.bytes();
}

std::string sized(std::string_view bytes) { return longs({std::ssize(bytes)}) + std::string(bytes); }

std::string container(std::string_view schema, int64_t records, std::string_view block,
                      std::string_view codec = "null") {
  const std::string sync = "0123456789abcdef";
  return "Obj\x01" + longs({2}) + sized("avro.schema") + sized(schema) + sized("avro.codec") + sized(codec) +
         longs({0}) + sync + longs({records}) + sized(block) + sync;
}

// What one datum reads as, without the record that it is wrapped in; or its problem.
std::string value_of(std::string_view type, std::string_view datum) {
  const ReadResult result = read_file(container(type, 1, datum));
  if (!result.problems.empty()) return result.problems[0];
  return result.rows[0].substr(9, result.rows[0].size() - 10);
}

std::string logical(std::string_view base, std::string_view name, std::string_view more = "") {
  return std::format(R"({{"type":"{}","logicalType":"{}"{}}})", base, name, more);
}

constexpr std::string_view kOrder = R"({"type":"record","name":"Order","namespace":"shop","fields":[
  {"name":"id","type":"long","field-id":7},
  {"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","PAID"]}},
  {"name":"was","type":["null","shop.State"]},
  {"name":"tags","type":{"type":"map","values":{"type":"array","items":"double"}}},
  {"name":"next","type":["null","Order"]}]})";

void write_order(Encoder& out, int64_t id) {
  out.write_long(id);
  out.write_fixed(longs({1, 1, 0}));
  out.write_items(std::vector{"k"}, [&](std::string_view key) {
    out.write_bytes(key);
    out.write_items(std::vector{0.5, 2.0}, [&](double value) { out.write_double(value); });
  });
  out.write_long(0);
}

std::string orders(int count) {
  ContainerWriter writer(kOrder, {{"origin", "till"}});
  for (int id = 0; id < count; ++id) write_order(writer.next_record(), id);
  return writer.finish();
}

TEST(Avro, EncodesNumbersAsTheSpecificationDoes) {
  EXPECT_EQ(longs({0, -1, 1, -64, 64}), "\x00\x01\x02\x7f\x80\x01"s);
  for (const int64_t value : {INT64_MIN, INT64_MAX}) EXPECT_EQ(Decoder(longs({value})).read_long(), value);
  EXPECT_THAT([] { Decoder(std::string(11, '\xff')).read_long(); }, is_refused("too long"));
  EXPECT_THAT([] { Decoder(longs({-1})).read_bytes(); }, is_refused("past the end"));
}

TEST(Avro, ResolvesNamesAndKeepsFieldIds) {
  const Schema schema(kOrder);
  const Node& order = schema.root();
  EXPECT_EQ(order.name, "shop.Order");
  EXPECT_EQ(order.members[0].field_id, 7);
  EXPECT_EQ(order.members[2].type->branches[1], order.members[1].type);
  EXPECT_EQ(order.members[4].type->branches[1], &order);
  for (const std::string text :
       {"{", "3", R"("Missing")", R"({"type":"array"})", R"([["int"]])", R"({"type":"fixed"})",
        R"({"type":"record","name":"r","fields":[{"name":"a","type":"int"},{"name":"a","type":"int"}]})"}) {
    EXPECT_THAT([&] { return Schema(text); }, is_refused("schema is not valid")) << text;
  }
}

TEST(Avro, ReadsBackWhatItWrites) {
  ContainerReader reader(orders(9'000));
  EXPECT_EQ(reader.metadata().at("origin"), "till");
  int64_t count = 0;
  reader.for_each_record([&](const Token& order) {
    EXPECT_EQ(order.first()->key(), "id");
    EXPECT_EQ(order.first()->integer, count++);
  });
  EXPECT_EQ(count, 9'000);
}

TEST(Avro, ReadsFilesInChunksOfBlocks) {
  const ReadResult whole = read_file(orders(9'000));
  const ReadResult blocks = read_file(orders(9'000), {.chunk_bytes = 1});
  EXPECT_GT(blocks.chunks, whole.chunks);
  EXPECT_TRUE(blocks.rows == whole.rows);
  EXPECT_EQ(whole.rows.back(), R"({"id":8999,"state":"PAID","was":"NEW","tags":{"k":[0.5,2.0]},"next":null})");
  EXPECT_EQ(whole.prototype, R"({"id":0,"state":"","was":"","tags":{"":[0.0]},"next":null})");
  EXPECT_THAT(read_file(orders(0)).rows, testing::IsEmpty());
}

TEST(Avro, MapsLogicalTypes) {
  EXPECT_EQ(value_of(logical("int", "date"), longs({-1})), R"("1969-12-31")");
  EXPECT_EQ(value_of(logical("int", "time-millis"), longs({1'500})), R"("00:00:01.500000")");
  EXPECT_EQ(value_of(logical("long", "timestamp-nanos"), longs({-1})), R"("1969-12-31 23:59:59.999999Z")");
  EXPECT_EQ(value_of(logical("long", "local-timestamp-millis"), longs({1'000})), R"("1970-01-01 00:00:01")");
  EXPECT_EQ(value_of(logical("long", "made-up"), longs({5})), "5");
  EXPECT_EQ(value_of(logical("fixed", "uuid", R"(,"size":16)"), "0123456789:;<=>\xff"),
            R"("30313233-3435-3637-3839-3a3b3c3d3eff")");
  EXPECT_EQ(value_of(logical("bytes", "decimal", R"(,"precision":5,"scale":3)"), sized("\xff\x00"s)), "-0.256");
  EXPECT_EQ(
      value_of(logical("bytes", "decimal", R"(,"precision":50,"scale":2)"), sized("\xff" + std::string(16, '\0'))),
      "-3402823669209384634633746074317682114.56");
  EXPECT_EQ(value_of(R"({"type":"array","items":["int","string"]})", longs({-2, 5, 0, 4, 1}) + sized("x") + longs({0})),
            R"([4,"x"])");
}

TEST(Avro, AValueThatCannotBeKeptMakesOneBadRecord) {
  EXPECT_THAT(read_file(container(R"("string")", 3, sized("a") + sized("\xff") + sized("b"))).rows,
              ElementsAre(R"({"value":"a"})", "!", R"({"value":"b"})"));
  EXPECT_THAT(value_of(logical("long", "timestamp-millis"), longs({INT64_MAX})), HasSubstr("too far"));
  EXPECT_THAT(value_of(logical("long", "time-micros"), longs({-1})), HasSubstr("outside the day"));
  EXPECT_THAT(value_of(logical("bytes", "decimal", R"(,"precision":2)"), sized("d")), HasSubstr("more digits"));

  const std::string chain = R"({"type":"record","name":"L","fields":[{"name":"n","type":["null","L"]}]})";
  const auto nested = [](size_t depth) { return repeated(longs({1}), depth - 1) + longs({0}); };
  const ReadResult result = read_file(container(chain, 3, nested(48) + nested(49) + nested(1)));
  EXPECT_THAT(result.rows, ElementsAre(HasSubstr("null"), "!", R"({"n":null})"));
  EXPECT_THAT(result.problems, ElementsAre(HasSubstr("nested more than 48")));
  EXPECT_THAT(reading(container(chain, 1, nested(500'000))), is_refused("nested"));
}

TEST(Avro, ChecksSnappyBlocks) {
  const std::string datum = sized("hello");
  std::string block;
  snappy::Compress(datum.data(), datum.size(), &block);
  const auto checksum =
      std::byteswap(static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(datum.data()), datum.size())));
  block.append(reinterpret_cast<const char*>(&checksum), 4);
  EXPECT_THAT(read_file(container(R"("string")", 1, block, "snappy")).rows, ElementsAre(R"({"value":"hello"})"));
  block[4] = 'u';
  EXPECT_THAT(reading(container(R"("string")", 1, block, "snappy")), is_refused("checksum"));
  EXPECT_THAT(reading(container(R"("string")", 1, block, "xz")), is_refused("`xz` is not supported"));
}

TEST(Avro, RefusesFalseCounts) {
  for (const int64_t count : {int64_t{-1}, int64_t{0}, int64_t{1}, int64_t{3}, INT64_MAX}) {
    EXPECT_THAT(reading(container(R"("int")", count, longs({1, 2}))), is_refused("damaged")) << count;
  }
  EXPECT_THAT(reading(container(R"({"type":"array","items":"null"})", 1, longs({INT64_MAX, 0}))), is_refused("limit"));
}

TEST(Avro, ACutInsideAHeaderOrBlockIsDamage) {
  const std::string file = orders(3);
  for (size_t size = kMagic.size(); size < file.size(); ++size) {
    if (size != orders(0).size()) {
      EXPECT_THAT(reading(file.substr(0, size)), is_refused("cut off")) << size;
    }
  }
}

TEST(Avro, SurvivesMutations) {
  Encoder block;
  for (int id = 0; id < 30; ++id) write_order(block, id);
  expect_mutations_are_survived(container(kOrder, 30, block.bytes()), 3'000);
}

}  // namespace
}  // namespace freshet::avro
