// Rows that go from a Parquet file to a table as columns must come out as they do by the tape.
#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <random>
#include <ranges>

#include "formats/arrow_schema.h"
#include "formats/arrow_tape.h"
#include "formats/schema/column_match.h"
#include "formats/schema/evolve.h"
#include "formats/schema/shredder.h"
#include "reading.h"

namespace freshet {
namespace {

using ArrowType = std::shared_ptr<arrow::DataType>;

class RandomColumns {
 public:
  explicit RandomColumns(unsigned seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }

  Batch batch(size_t rows) {
    const ArrowType type = record(0);
    std::string json = "[";
    for (size_t row = 0; row < rows; ++row) json += (row > 0 ? "," : "") + value(*type, /*may_be_null=*/false);
    return unwrap(arrow::RecordBatch::FromStructArray(unwrap(arrow::json::ArrayFromJSONString(type, json + "]"))));
  }

 private:
  ArrowType record(int depth) {
    arrow::FieldVector fields;
    for (char name = 'a', end = static_cast<char>('b' + below(3)); name < end; ++name)
      fields.push_back(arrow::field({name}, any_type(depth + 1), below(4) > 0));
    return arrow::struct_(fields);
  }

  ArrowType any_type(int depth) {
    const size_t choice = below(depth < 4 ? 6 : 3);
    if (choice == 3) return record(depth);
    if (choice == 4) return arrow::list(arrow::field("element", any_type(depth + 1), below(4) > 0));
    if (choice == 5) return arrow::map(arrow::utf8(), any_type(depth + 1));
    const arrow::DataTypeVector scalars = {arrow::boolean(),
                                           arrow::int32(),
                                           arrow::int64(),
                                           arrow::float32(),
                                           arrow::float64(),
                                           arrow::utf8(),
                                           arrow::utf8(),
                                           arrow::binary(),
                                           arrow::date32(),
                                           arrow::decimal128(9, 2),
                                           arrow::timestamp(arrow::TimeUnit::MILLI),
                                           arrow::timestamp(arrow::TimeUnit::MICRO),
                                           arrow::timestamp(arrow::TimeUnit::NANO, "UTC")};
    return scalars[below(scalars.size())];
  }

  std::string several(size_t count, const auto& item) {
    std::string json = "[";
    for (size_t i = 0; i < count; ++i) json += (i > 0 ? "," : "") + item(i);
    return json + "]";
  }

  std::string value(const arrow::DataType& type, bool may_be_null) {
    if (may_be_null && below(4) == 0) return "null";
    const auto of_field = [&](const auto& field) { return value(*field->type(), field->nullable()); };
    switch (type.id()) {
      case arrow::Type::STRUCT:
        return several(type.fields().size(), [&](size_t i) { return of_field(type.fields()[i]); });
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        return several(below(100) == 0 ? 40 : below(3), [&](size_t) { return of_field(type.field(0)); });
      case arrow::Type::BOOL:
        return below(2) == 0 ? "true" : "false";
      case arrow::Type::STRING:
      case arrow::Type::BINARY:
        return '"' + std::string(below(3) * below(30), static_cast<char>('a' + below(26))) +
               (below(9) == 0 ? "é\"" : "\"");
      case arrow::Type::DECIMAL128:
        return std::format("\"{}.25\"", below(1000));
      default:
        return std::to_string(static_cast<int>(below(5000)) - 2500);
    }
  }

  std::mt19937 random_;
};

// A record for each row. The tokens point into `records`.
std::vector<size_t> transcribe(const std::shared_ptr<arrow::Array>& records, Tape& tape) {
  const ArrowValues values(records, 0);
  std::vector<size_t> roots;
  for (int64_t row = 0; row < records->length(); ++row) {
    roots.push_back(tape.size());
    EXPECT_EQ(values.append(tape, {}, row), "");
  }
  return roots;
}

Layout inferred_layout(const arrow::RecordBatch& batch) {
  const ArrowType type = arrow::struct_(batch.schema()->fields());
  Tape prototype;
  append_prototype(prototype, {}, *type, 0);
  Shape shape;
  shape.observe(prototype[0], {});
  return evolve({}, shape).layout;
}

Batch batch_of(const arrow::FieldVector& fields, const std::string& json) {
  return unwrap(
      arrow::RecordBatch::FromStructArray(unwrap(arrow::json::ArrayFromJSONString(arrow::struct_(fields), json))));
}

TEST(ColumnPath, AnyNestingIsReadAcrossSmallPages) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomColumns random(seed);
    const Batch batch = random.batch(1 + random.below(300));
    parquet::WriterProperties::Builder pages;
    pages.data_pagesize(64)->write_batch_size(7)->dictionary_pagesize_limit(seed % 3 == 0 ? 100 : 1 << 20);
    if (seed % 2 == 0) pages.data_page_version(parquet::ParquetDataPageVersion::V2);
    const auto sink = unwrap(arrow::io::BufferOutputStream::Create());
    check(parquet::arrow::WriteTable(*unwrap(arrow::Table::FromRecordBatches({batch})), arrow::default_memory_pool(),
                                     sink, 200, pages.build()));

    const auto records = unwrap(batch->ToStructArray());
    Tape tape;
    std::vector<std::string> expected;
    for (const size_t root : transcribe(records, tape)) expected.push_back(to_text(tape[root]));
    const std::string file = unwrap(sink->Finish())->ToString();
    ASSERT_EQ(read_file(file).rows, expected) << "seed " << seed;
  }
}

TEST(ColumnPath, MatchedColumnsAreWhatAShredderMakes) {
  int matched = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Batch batch = RandomColumns(seed).batch(20);
    const Layout layout = inferred_layout(*batch);
    const std::optional<arrow::ArrayVector> columns = match_columns(*batch, layout);
    if (!columns) continue;
    ++matched;
    const auto records = unwrap(batch->ToStructArray());
    Tape tape;
    Shredder shredder(layout, OnCastError::reject);
    for (const size_t root : transcribe(records, tape)) ASSERT_EQ(shredder.add(tape[root]), Fit::added) << seed;
    const arrow::ArrayVector shredded = shredder.columns();
    ASSERT_EQ(columns->size(), shredded.size());
    for (const auto& [ours, theirs] : std::views::zip(*columns, shredded)) {
      ASSERT_EQ(ours->ValidateFull().ToString(), "OK") << seed;
      ASSERT_TRUE(ours->Equals(theirs)) << seed << ours->Diff(*theirs);
    }
  }
  EXPECT_GT(matched, 100);
}

TEST(ColumnPath, ColumnsAreFoundInAnyCaseAndOrderAndMayBeMissing) {
  const auto number = [](const char* name) { return arrow::field(name, arrow::int64()); };
  const Layout layout = inferred_layout(*batch_of({number("a"), number("b"), number("c")}, "[]"));
  const auto columns = match_columns(*batch_of({number("C"), number("a")}, "[[3, 1]]"), layout);
  ASSERT_TRUE(columns);
  const auto row = unwrap(arrow::StructArray::Make(*columns, std::vector<std::string>{"a", "b", "c"}));
  Tape tape;
  transcribe(row, tape);
  EXPECT_EQ(to_text(tape[0]), R"({"a":1,"b":null,"c":3})");
}

TEST(ColumnPath, ManyMissingColumnsAreNotFilledForManyRowsAtOnce) {
  const auto id = arrow::field("id", arrow::int64());
  arrow::FieldVector members(400);
  for (size_t i = 0; i < members.size(); ++i) members[i] = id->WithName(std::format("m{}", i));
  const Layout layout = inferred_layout(*batch_of({id, arrow::field("wide", arrow::struct_(members))}, "[]"));
  const auto matches = [&](int rows) {
    std::string json = "[[0]";
    for (int row = 1; row < rows; ++row) json += ",[0]";
    return match_columns(*batch_of({id}, json + "]"), layout).has_value();
  };
  EXPECT_TRUE(matches(200));
  EXPECT_FALSE(matches(8000));
}

TEST(ColumnPath, AnythingUnusualIsLeftToTheShredder) {
  const auto number = arrow::field("n", arrow::int64());
  const auto text = arrow::field("t", arrow::utf8());
  const auto time = arrow::field("w", arrow::timestamp(arrow::TimeUnit::MILLI));
  Layout layout = inferred_layout(*batch_of({number, text, time}, "[]"));
  const auto matches = [&](const arrow::FieldVector& fields, const std::string& json) {
    return match_columns(*batch_of(fields, json), layout).has_value();
  };
  EXPECT_TRUE(matches({number, text, time}, R"([[1, "é", 5], [null, null, null]])"));
  EXPECT_FALSE(matches({number}, "[[9007199254740993]]"));
  EXPECT_FALSE(matches({time}, "[[9223372036854775807]]"));
  EXPECT_FALSE(matches({number->WithName("other")}, "[[1]]"));
  EXPECT_FALSE(matches({number->WithName("t")}, "[[1]]"));
  EXPECT_FALSE(matches({number, number->WithName("N")}, "[[1, 2]]"));

  // Together the two values are UTF-8, but neither is.
  const std::vector<int32_t> offsets = {0, 1, 2};
  const auto halves =
      std::make_shared<arrow::StringArray>(2, arrow::Buffer::Wrap(offsets), arrow::Buffer::FromString("é"));
  EXPECT_FALSE(match_columns(*arrow::RecordBatch::Make(arrow::schema({text}), 2, {halves}), layout));

  layout.columns[0].field.required = true;
  EXPECT_TRUE(matches({number}, "[[1]]"));
  EXPECT_FALSE(matches({number}, "[[1], [null]]"));
  EXPECT_FALSE(matches({text}, R"([["a"]])"));
}

}  // namespace
}  // namespace freshet
