// The quick ways give what the plain ones give.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <charconv>

#include "formats/csv/syntax.h"
#include "formats/plain_number.h"
#include "formats/short_bytes.h"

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
