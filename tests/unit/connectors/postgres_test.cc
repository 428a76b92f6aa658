#include "connectors/databases/value_text.h"
#include "connectors/postgres/pgoutput.h"
#include "connectors/postgres/values.h"
#include "formats/json/json_writer.h"
#include "support/testing.h"

namespace freshet::connectors::postgres {
namespace {

TEST(Pgoutput, AnUnknownTableOrAnImpossibleTimeIsAnError) {
  using namespace std::string_view_literals;
  const LogSetup setup;
  const KnownTables known;
  for (const std::string_view message :
       {"I\0\0\0\1N"sv, "T\0\0\0\1\0\0\0\0\1"sv, "B\0\0\0\0\0\0\0\1\x7f\xff\0\0\0\0\0\0\0\0\0\1"sv}) {
    EXPECT_THAT([&] { Decoder({}, {}, setup, known).decode(Wire(message)); },
                fails_with(ErrorKind::internal, "PostgreSQL sent"));
  }
}

TEST(PostgresValues, AnEmptyElementIsNoNumber) {
  RowBlock block;
  add_cell(block, column_of("c", "integer[]"), R"({1,""})");
  EXPECT_EQ(block.bytes, R"([1,""])");
}

TEST(PostgresValues, ATimeBeyondMicrosecondsBecomesTheNearestCommonOne) {
  for (const auto& [text, nearest] : {std::pair("9999999-01-01 00:00:00 BC", "0001-01-01 00:00:00"),
                                      std::pair("294247-01-09 00:00:00-99", "9999-12-31 23:59:59.999999")}) {
    Tape tape;
    int64_t substituted = 0;
    EXPECT_EQ(add_value(tape, "", {.type = Type::timestamp}, text, substituted), "");
    EXPECT_EQ(to_text(tape[0]), nearest);
    EXPECT_EQ(substituted, 1);
  }
}

}  // namespace
}  // namespace freshet::connectors::postgres
