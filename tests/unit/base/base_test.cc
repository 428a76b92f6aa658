#include <atomic>
#include <thread>

#include "base/core_share.h"
#include "base/parallel.h"
#include "base/sqlite.h"
#include "base/text.h"
#include "base/time.h"
#include "base/whole_number.h"
#include "support/testing.h"

namespace freshet {
namespace {

std::string reformatted(std::string_view text) {
  return parse_timestamp(text).transform(format_timestamp).value_or("unreadable");
}

TEST(Time, ReadsYearFirstSpellings) {
  EXPECT_EQ(reformatted("2026-01-05"), "2026-01-05 00:00:00");
  EXPECT_EQ(reformatted(" 2026/1/5 8:30 "), "2026-01-05 08:30:00");
  EXPECT_EQ(reformatted("2026-01-05T08:30:00.25+02:00"), "2026-01-05 06:30:00.250");
  EXPECT_EQ(reformatted("1969-12-31T23:20:00.004005006Z"), "1969-12-31 23:20:00.004005");
}

TEST(Time, RefusesAFaultInAnyPart) {
  for (const char* text : {"", "26-01-05", "2026-02-30", "2026-01-05_08:30", "2026-01-05 24:00", "2026-01-05 08:60",
                           "2026-01-05 08:30:60", "2026-01-05 08:30+19", "2026-01-05 08:30 CET"})
    EXPECT_EQ(reformatted(text), "unreadable") << text;
}

TEST(WholeNumber, TakesOnlyAllOfATextThatFits) {
  EXPECT_EQ(parse_whole_number<int64_t>("-12"), -12);
  for (const char* text : {"", "1x", " 1", "+1", "-1", "65536"})
    EXPECT_FALSE(parse_whole_number<uint16_t>(text)) << text;
}

TEST(CoreShare, BoundsTheThreadsThatWorkAtOnce) {
  limit_cores(2);
  std::atomic<int> working = 0;
  std::atomic<int> done = 0;
  parallel_for(64, 8, [&](size_t) {
    const CoreShare share;
    EXPECT_LE(++working, 2);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    --working;
    ++done;
  });
  limit_cores(0);
  EXPECT_EQ(done, 64);
}

TEST(Time, DoesNotGuess) {
  for (const char* text : {"01/02/2026", "2026-02-30", "2026-01-05 25:00", "2026-01-05 08:30 PM", "20260105", ""}) {
    EXPECT_EQ(reformatted(text), "unreadable") << text;
  }
}

TEST(Time, DaysRoundDownBefore1970) { EXPECT_EQ(to_days(*parse_timestamp("1969-12-31 23:20")), -1); }

TEST(Text, HandlesUnicode) {
  EXPECT_EQ(to_lower("ÉTag\xFF"), "étag\xFF");
  EXPECT_EQ(utf8_prefix("aé", 2), "a");
  EXPECT_EQ(escape_invalid_utf8("é\xE9!"), "é\\xE9!");
}

TEST(Text, SuggestsOnlyNearNames) {
  const std::vector<std::string> names = {"CONTENT_TYPE", "COMPRESSION"};
  EXPECT_EQ(did_you_mean("content_typ", names), " Did you mean CONTENT_TYPE?");
  EXPECT_EQ(did_you_mean("region", names), "");
}

TEST(Text, FormatsAmounts) {
  EXPECT_EQ(format_count(-123456), "-123,456");
  EXPECT_EQ(count_of(1, "row"), "1 row");
  EXPECT_EQ(format_bytes(724'100'000), "724.1 MB");
}

TEST(Parallel, RethrowsAFailure) {
  const auto work = [](size_t index) {
    if (index == 7) refuse("seven");
  };
  EXPECT_THAT([&] { parallel_for(100, 4, work); }, is_refused("seven"));
}

TEST(Sqlite, UndoesAFailedTransaction) {
  auto database = sqlite::Database::open(":memory:");
  database.execute("CREATE TABLE t (v)");
  database.execute("INSERT INTO t VALUES (?)", std::string_view());
  const auto insert_then_fail = [&] {
    database.execute("INSERT INTO t VALUES (?)", 1);
    refuse("stop");
  };
  EXPECT_THAT([&] { database.transaction(insert_then_fail); }, is_refused("stop"));
  auto count = database.query("SELECT count(v) FROM t");
  ASSERT_TRUE(count.step());
  EXPECT_EQ(count.integer(0), 1);
}

TEST(Sqlite, AQueryKeepsNothingOfItsLastUse) {
  auto database = sqlite::Database::open(":memory:");
  database.execute_script("CREATE TABLE t (v); INSERT INTO t VALUES (1), (2)");
  const auto first = [&](const auto&... least) {
    auto query = database.query("SELECT * FROM t WHERE v >= ? ORDER BY v", least...);
    return query.step() ? query.integer(0) : -1;
  };
  auto open = database.query("SELECT * FROM t WHERE v >= ? ORDER BY v", 1);
  ASSERT_TRUE(open.step());
  EXPECT_EQ(first(2), 2);
  EXPECT_EQ(first(), -1);
  ASSERT_TRUE(open.step());
  EXPECT_EQ(open.integer(0), 2);
  ASSERT_FALSE(open.step());

  EXPECT_EQ(first(1), 1);
  // A query that was left on a row would lock the table.
  database.execute_script("DROP TABLE t; CREATE TABLE t (w, v); INSERT INTO t VALUES (7, 1)");
  EXPECT_EQ(first(1), 7);
}

TEST(Sqlite, RecordsAWriteThatRanUnrecordedBefore) {
  auto database = sqlite::Database::open(":memory:");
  database.execute("CREATE TABLE t (v PRIMARY KEY)");
  database.execute("DELETE FROM t");
  database.execute("INSERT INTO t VALUES (1)");
  auto copy = database.copy_to_memory();
  const auto changes = database.record_changes([&] { database.execute("DELETE FROM t"); }, 1000);
  ASSERT_TRUE(copy.apply_changes(changes.value()));
  EXPECT_FALSE(copy.query("SELECT v FROM t").step());
}

}  // namespace
}  // namespace freshet
