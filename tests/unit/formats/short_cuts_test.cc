// The quick ways give what the plain ones give.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <charconv>
#include <random>

#include "formats/csv/syntax.h"
#include "formats/json/json_writer.h"
#include "formats/json/record_parser.h"
#include "formats/json/unescaped.h"
#include "formats/plain_number.h"
#include "formats/short_bytes.h"
#include "formats/text_window.h"

namespace freshet {
namespace {

std::string text_over(const std::string& alphabet, size_t longest) {
  return *rc::gen::container<std::string>(*rc::gen::resize(100, rc::gen::inRange<size_t>(0, longest + 1)),
                                          rc::gen::elementOf(alphabet));
}

RC_GTEST_PROP(PlainNumber, IsTheNearestDouble, ()) {
  for (int i = 0; i < 20; ++i) {
    const std::string text = text_over("-", 1) + "1" + text_over("0123456789", 6) + ".0" + text_over("0123456789", 7);
    Token token;
    double nearest = 0;
    std::from_chars(text.data(), text.data() + text.size(), nearest);
    RC_ASSERT(read_plain_number(text, token));
    RC_ASSERT(std::bit_cast<uint64_t>(token.real) == std::bit_cast<uint64_t>(nearest));
  }
}

TEST(PlainNumber, LeavesAllElseToAFullParser) {
  Token token;
  for (const char* text : {"", "-", "-0", "-0.0", "01", "1.", ".5", "1e3", "1.5e3", "+1", "1 ", "1.2.3",
                           "1234567890123456", "0.123456789012345", "18446744073709551617"})
    EXPECT_FALSE(read_plain_number(text, token)) << text;
  ASSERT_TRUE(read_plain_number("-999999999999999", token));
  EXPECT_EQ(token.kind, Kind::integer);
  EXPECT_EQ(token.integer, -999'999'999'999'999);
}

// Empty if the text is refused. What follows it in memory could close any string or bracket.
std::string members_of(const std::string& text, bool by_short_cut) {
  std::string padded = text;
  while (padded.size() < text.size() + kTextPadding) padded += by_short_cut ? "\"}]}1" : " ";
  const std::string_view record(padded.data(), text.size());
  Tape tape;
  if (!by_short_cut) return json::parse_record(record, false, tape).root ? to_text(tape[0]) : "";
  tape.open(Kind::record, {});
  if (!json::add_unescaped_members(record, tape)) return "";
  tape.close(0);
  return to_text(tape[0]);
}

TEST(UnescapedJson, TakesAndRefusesWhatSimdjsonDoes) {
  const std::vector<std::string> pieces = {"{",
                                           "}",
                                           "[",
                                           "]",
                                           ",",
                                           ":",
                                           "\"",
                                           " ",
                                           "\n",
                                           "\t",
                                           "\x01",
                                           "é",
                                           "\xC3",
                                           "\x7F",
                                           "0",
                                           "1",
                                           "-",
                                           ".",
                                           "e",
                                           "E5",
                                           "+",
                                           "true",
                                           "null",
                                           "NaN",
                                           "12345678901234567890",
                                           "1e-400",
                                           "0.30000000000000004",
                                           std::string(31, 'x')};
  const std::string sound =
      R"(, "b":[1,-2.50,{"":"naïve text that is longer than two vectors are"},[],{}] ,"c" : null,)"
      R"("a key of over fifteen bytes":false,"d":{"e":1e3,"f":true}})";
  std::mt19937 random(1);
  int taken = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string rest = sound;
    for (size_t edits = random() % 3; edits > 0; --edits)
      rest.replace(random() % rest.size(), random() % 3, pieces[random() % pieces.size()]);
    // The escape sends the same record to simdjson.
    const std::string quick = members_of(R"({"a":0)" + rest, true);
    ASSERT_EQ(quick, members_of(R"({"\u0061":0)" + rest, false)) << rest;
    taken += quick.empty() ? 0 : 1;
  }
  EXPECT_GT(taken, 8'000);
  EXPECT_LT(taken, 16'000);
}

TEST(UnescapedJson, NeverEndsInThePadding) {
  const std::string text = R"({"a":["b",{"c":12}]})";
  EXPECT_EQ(members_of(text, true), text);
  for (size_t size = 0; size < text.size(); ++size) EXPECT_EQ(members_of(text.substr(0, size), true), "") << size;
}

TEST(ShortBytes, AnyOneByteMakesADifference) {
  for (size_t size = 0; size < 40; ++size) {
    const std::string text(size, 'a');
    EXPECT_TRUE(are_same_bytes(text, std::string(text)));
    EXPECT_FALSE(are_same_bytes(text, text + 'a'));
    for (size_t at = 0; at < size; ++at) EXPECT_FALSE(are_same_bytes(text, std::string(text).replace(at, 1, "b")));
  }
}

RC_GTEST_PROP(DelimiterScanner, FindsWhatFindFinds, ()) {
  const std::string row = text_over("," + text_over("a", 90), 300);
  csv::DelimiterScanner scanner(row, ',');
  for (size_t at = 0; at <= row.size(); at += 1 + text_over("a", 1).size() * text_over("a", 80).size())
    RC_ASSERT(scanner.find(at) == std::min(row.find(',', at), row.size()));
}

}  // namespace
}  // namespace freshet
