#include "formats/json/json_reader.h"

#include <cmath>
#include <random>

#include "formats/json/json_writer.h"
#include "formats/limits.h"
#include "formats/text_window.h"
#include "support/testing.h"

namespace freshet {
namespace {

using Rows = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;

// Gives each piece of text a number of times, and notes the largest read.
class RepeatingStream final : public ByteStream {
 public:
  using Pieces = std::vector<std::pair<std::string, size_t>>;
  explicit RepeatingStream(Pieces pieces, size_t* largest_read = nullptr)
      : pieces_(std::move(pieces)), largest_read_(largest_read) {}

  size_t read(std::span<char> out) override {
    if (largest_read_ != nullptr) *largest_read_ = std::max(*largest_read_, out.size());
    size_t size = 0;
    while (size < out.size() && piece_ < pieces_.size()) {
      auto& [text, times] = pieces_[piece_];
      const size_t copied = text.copy(&out[size], out.size() - size, at_);
      size += copied;
      at_ += copied;
      if (at_ < text.size()) break;
      at_ = 0;
      if (--times == 0) ++piece_;
    }
    return size;
  }

 private:
  Pieces pieces_;
  size_t* largest_read_;
  size_t piece_ = 0;
  size_t at_ = 0;
};

using Visit = std::function<void(const Records&, const Record&)>;

void visit_records(std::unique_ptr<ByteStream> input, const ReadOptions& options, const Visit& visit) {
  const auto reader = open_json(std::move(input), options);
  Records records;
  int64_t framed = 0;
  int64_t delivered = 0;
  while (const auto chunk = reader->next()) {
    framed += chunk->record_count();
    chunk->decode(records, [&] {
      EXPECT_EQ(records.first_row, delivered + 1);
      delivered += std::ssize(records.rows);
      for (const Record& record : records.rows) visit(records, record);
    });
    EXPECT_EQ(delivered, framed);
  }
}

void visit_records(const std::string& text, const ReadOptions& options, const Visit& visit) {
  visit_records(std::make_unique<RepeatingStream>(RepeatingStream::Pieces{{text, 1}}), options, visit);
}

// A good record as compact JSON; a bad one as `!` and its bytes.
std::string show(const Records& records, const Record& record) {
  if (!record.root) return "!" + std::string(record.raw);
  std::string json;
  append_json(json, records.tape[*record.root]);
  return json;
}

Rows read_in_chunks(const std::string& text, const ReadOptions& options) {
  Rows rows;
  visit_records(text, options, [&](const Records& all, const Record& record) { rows.push_back(show(all, record)); });
  return rows;
}

Rows read(const std::string& text, ReadOptions options = {}) {
  const Rows rows = read_in_chunks(text, options);
  for (const size_t chunk_bytes : {3, 7, 64}) {
    options.chunk_bytes = chunk_bytes;
    EXPECT_EQ(read_in_chunks(text, options), rows) << "in chunks of " << chunk_bytes;
  }
  return rows;
}

std::string problem_of(const std::string& text) {
  std::string problems;
  visit_records(text, {}, [&](const Records&, const Record& record) { problems += record.problem; });
  return problems;
}

std::string repeat(const std::string& text, size_t times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

const std::string kOne = R"({"a":1})";
const std::string kTwo = R"({"a":2})";
const std::string kMark = "\xEF\xBB\xBF";

TEST(JsonReader, ReadsEveryFraming) {
  for (const std::string& text : Rows{
           kOne + "\n" + kTwo,
           "\r\n" + kOne + "\r\n \r\n" + kTwo + "\r\n",
           kOne + kTwo,
           kOne + " " + kTwo + "\n",
           kOne + ",\n" + kTwo + ",\n",
           "\x1E" + kOne + "\n\x1E" + kTwo + "\n",
           kMark + kOne + "\n" + kMark + kTwo,
           kMark + kOne + kMark + kTwo,
           "[" + kOne + "," + kTwo + "]",
           "[" + kOne + "][]\n[\n" + kTwo + "\n]\n",
           kOne + "\n[\n  " + kTwo + "\n]",
           "{\n  \"a\": 1\n}\n{\n\"a\"\n:\n2\n}",
           "[{\n  \"a\": 1\n}, {\n  \"a\": 2\n}]",
       }) {
    EXPECT_THAT(read(text), ElementsAre(kOne, kTwo)) << text;
  }
  EXPECT_THAT(read(""), ElementsAre());
  EXPECT_THAT(read(kMark + " \n[ ]\n"), ElementsAre());
}

TEST(JsonReader, WrapsRecordsThatAreNotObjects) {
  EXPECT_THAT(read("1 \"a\\\\\"\nnull,true\n[[2],\"]\"]"),
              ElementsAre(R"({"value":1})", R"({"value":"a\\"})", R"({"value":null})", R"({"value":true})",
                          R"({"value":[2]})", R"({"value":"]"})"));
  EXPECT_THAT(read("[1,2]\n[]", {.split_root_array = false}), ElementsAre(R"({"value":[1,2]})", R"({"value":[]})"));
}

TEST(JsonReader, StoresTheTextBesideTheFields) {
  EXPECT_THAT(read("[{\"a\": 1} , 2]", {.store_json_as_string = true}),
              ElementsAre(R"({"a":1,"json_string":"{\"a\": 1}"})", R"({"value":2,"json_string":"2"})"));
}

TEST(JsonReader, DeliversDuplicateAndEscapedKeys) {
  EXPECT_THAT(read(R"({"a":1,"\u0061" : "\ud83e\udd8a\\","":"}"})"), ElementsAre(R"({"a":1,"a":"🦊\\","":"}"})"));
}

TEST(JsonReader, KeepsEveryDigitOfNumbers) {
  const auto check = [](const std::string& number, const std::function<bool(const Token&)>& is_right) {
    int right = 0;
    visit_records("{\"n\":" + number + " }\n" + number, {}, [&](const Records& records, const Record& record) {
      if (record.root && is_right(*records.tape[*record.root].first())) ++right;
    });
    EXPECT_EQ(right, 2) << number;
  };
  for (const std::string& huge :
       Rows{"9223372036854775808", "-9223372036854775809", repeat("12", 200), "1.5e999", "-1E+400", "1e-999"}) {
    check(huge, [&](const Token& token) { return token.kind == Kind::huge_number && token.text() == huge; });
  }
  for (const int64_t integer : {INT64_MIN, INT64_MAX, int64_t{0}}) {
    check(std::to_string(integer),
          [&](const Token& token) { return token.kind == Kind::integer && token.integer == integer; });
  }
  for (const char* real : {"Infinity", "-Infinity", "0.0", "0e5", "5e-324", "0.1234567890123456789012345"}) {
    check(real,
          [&](const Token& token) { return token.kind == Kind::real && token.real == std::strtod(real, nullptr); });
  }
  check("NaN", [](const Token& token) { return token.kind == Kind::real && std::isnan(token.real); });
}

const Rows kBadLines = {
    R"({"a":)",
    R"({"a":[)",
    R"({"a":"open)",
    R"({"a":1,)",
    R"({"a":1)",
    R"({"a":[1})",
    R"({"a":1}})",
    R"({"a":1},"b":2})",
    R"({"a":1} junk)",
    R"({"a":tru})",
    R"({"a":01})",
    R"({"a":1.})",
    R"({"a":1,})",
    R"({"a":[1,]})",
    R"({"a" 1})",
    R"({a:1})",
    R"({"a":"b":1})",
    R"({"a":[1 2]})",
    R"({"a":nan})",
    R"({"a":})",
    R"({"a":"\x"})",
    R"({"a":"\ud83e"})",
    R"({"\udd8a":1})",
    R"({"a":"b\)",
    R"({"a":1]"},)",
    "{\"a\":\"\xE9\"}",
    "{\"a\":\"\t\"}",
    "oops",
    "404 not found",
    "[INFO] started",
    "[INFO] [main]",
    "[1,2",
    "[WARN low disk",
    "<html>",
    "{",
    R"("open)",
};

TEST(JsonReader, ABadLineIsOneRejectWhereverItStands) {
  for (const std::string& bad : kBadLines) {
    const std::string shown = "!" + bad;
    EXPECT_THAT(read(std::format("{}\n{}\n{}\n{}", bad, kOne, bad, kTwo)), ElementsAre(shown, kOne, shown, kTwo));
    EXPECT_THAT(read(std::format("{}\r\n{}\r\n{}\r\n", kOne, bad, bad)), ElementsAre(kOne, shown, shown));
    EXPECT_THAT(read(std::format("{}\n{}\n", bad, kOne)), ElementsAre(shown, kOne));
  }
  EXPECT_THAT(read("{\"a\":1,\n" + kTwo + "\n}\n"), ElementsAre("!{\"a\":1,", kTwo, "!}"));
  EXPECT_THAT(read(kOne + "\n{\"a\":\n[[\"a\"],\n"), ElementsAre(kOne, "!{\"a\":", "![[\"a\"],"));
  EXPECT_THAT(read("\x1E{\"a\":\x1E" + kTwo + "\n"), ElementsAre("!{\"a\":", kTwo));
  EXPECT_THAT(read(kOne + "{\"a\":}" + kTwo), ElementsAre(kOne, "!{\"a\":}", kTwo));
  EXPECT_THAT(read("[oops," + kOne + ",{\"a\":},1 2," + kTwo + "]"),
              ElementsAre("!oops", kOne, "!{\"a\":}", "!1 2", kTwo));
}

TEST(JsonReader, ABadPrettyRecordIsOneReject) {
  for (const char* flaw : {R"("b": "open,)", R"("b": 1)", R"("b": [1,)", "\"b\": 1\n    },", "\"b\": \"x\ny\","}) {
    const std::string bad = std::format("{{\n    {}\n    \"c\": [\n      {{\"d\": 1}}\n    ]\n  }}", flaw);
    const std::string good = "{\n    \"a\": 1\n  }";
    EXPECT_THAT(read(std::format("  {}\n  {}\n  {}\n", good, bad, good)), ElementsAre(kOne, "!" + bad, kOne));
    EXPECT_THAT(read(std::format("[\n  {},\n  {},\n  {}\n]\n", bad, good, bad)),
                ElementsAre("!" + bad, kOne, "!" + bad));
  }
}

TEST(JsonReader, ReasonsNameTheCause) {
  EXPECT_THAT(problem_of("{\"a\":\"caf\xE9\"}\n"), HasSubstr("ENCODING"));
  EXPECT_THAT(problem_of("\xFF\xFE{\n"), HasSubstr("ENCODING"));
  EXPECT_THAT(problem_of(R"({"t":"cut \ud83e"})"), HasSubstr("surrogate"));
  EXPECT_THAT(problem_of(R"({"t":secret})"), testing::AllOf(HasSubstr("not valid"), testing::Not(HasSubstr("secret"))));
}

TEST(JsonReader, LimitsNesting) {
  const auto nested = [](size_t depth) { return repeat("{\"a\":", depth) + "1" + repeat("}", depth); };
  EXPECT_THAT(read(nested(limits::kNestingDepth)), ElementsAre(nested(limits::kNestingDepth)));
  EXPECT_THAT(problem_of(nested(limits::kNestingDepth + 1)), HasSubstr("nested more than 48"));
  EXPECT_THAT(problem_of(nested(100'000)), HasSubstr("nested more than 48"));
}

TEST(JsonReader, RefusesACutOffFile) {
  for (const char* end : {R"({"a":)", R"({"a":"x)", R"("x)", "{\n  \"a\": 1,\n", "{\n\"a\": 1,\n", R"([{"a":1})",
                          "[\n{\"a\":1},\n{\"a\":2},\n", "{\"a\":[\n{\"b\":1},\n{\"b\":2},\n", "[\n  1\n"}) {
    EXPECT_THAT([&] { read(end); }, is_refused("cut off")) << end;
    EXPECT_THAT([&] { read(kOne + "\n" + end); }, is_refused("cut off")) << end;
  }
  EXPECT_THAT([] { read("[\n" + kOne + "\n"); }, is_refused("array"));
  EXPECT_THAT([] { read(kOne + "\n\n{\"a\""); }, is_refused("line 3"));
}

TEST(JsonReader, UnclosedLinesAreEachRejected) {
  EXPECT_EQ(read_in_chunks(repeat("{\"a\":[\n", 20'000), {}), Rows(20'000, "!{\"a\":["));
}

TEST(JsonReader, ReadsARecordLargerThanAChunk) {
  const std::string large = R"({"a":")" + std::string(5 << 20, 'x') + "\"}";
  Rows rows(200'000, kOne);
  rows[1] = large;
  const std::string text = kOne + "\n" + large + "\n" + repeat(kOne + "\n", rows.size() - 2);
  EXPECT_TRUE(read_in_chunks(text, {}) == rows);
}

TEST(JsonReader, HoldsLittleOfAnArrayOnOneLine) {
  const std::string element = R"({"a":")" + std::string(1000, 'x') + "\"},";
  size_t largest_read = 0;
  int64_t good = 0;
  visit_records(std::make_unique<RepeatingStream>(RepeatingStream::Pieces{{"[", 1}, {element, 80'000}, {"{}]", 1}},
                                                  &largest_read),
                {}, [&](const Records&, const Record& record) { good += record.root ? 1 : 0; });
  EXPECT_EQ(good, 80'001);
  EXPECT_EQ(largest_read, ReadOptions().chunk_bytes);
}

TEST(JsonReader, SkipsARecordPastTheSizeLimit) {
  const std::string letters(1 << 20, 'x');
  const std::string elements = repeat("    \"" + letters.substr(0, 1016) + "\",\n", 1024);
  const std::vector<std::array<std::string, 3>> cases = {
      {"[" + kOne + R"(,{"a":")", letters, "\"}," + kTwo + "]"},
      {kOne + "\n{\"a\":\"", letters, "\n" + kTwo},
      {kOne + "\n", letters, "\n" + kTwo},
      {kOne + "\n{\n  \"a\": [\n", elements, kTwo},
  };
  for (const auto& [before, mebibyte, after] : cases) {
    Rows rows;
    size_t largest_read = 0;
    const RepeatingStream::Pieces pieces = {{before, 1}, {mebibyte, 300}, {after, 1}};
    visit_records(std::make_unique<RepeatingStream>(pieces, &largest_read), {},
                  [&](const Records& records, const Record& record) {
                    EXPECT_LE(record.raw.size(), 1024);
                    rows.push_back(record.root ? show(records, record) : record.problem);
                  });
    EXPECT_THAT(rows, ElementsAre(kOne, HasSubstr("larger than 64 MiB"), kTwo)) << before;
    EXPECT_LE(largest_read, limits::kRecordBytes);
  }
}

// Makes documents as the reader's output shows them, and with line breaks and indents.
class Documents {
 public:
  struct Document {
    std::string compact;
    std::string pretty;
  };

  explicit Documents(unsigned seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }
  const std::string& pick(const Rows& choices) { return choices[below(choices.size())]; }

  Document nested(bool is_object, const std::string& margin, const std::string& indent, int depth) {
    Document made{is_object ? "{" : "[", is_object ? "{" : "["};
    for (size_t count = below(5), member = 0; member < count; ++member) {
      const std::string key = is_object ? string() + ":" : "";
      const std::string comma = member > 0 ? "," : "";
      const std::string scalar = below(2) == 0 ? string() : pick({"null", "true", "false", "-12", "0.25"});
      const bool is_nested = depth > 0 && below(3) == 0;
      const Document value =
          is_nested ? nested(below(2) == 0, margin + indent, indent, depth - 1) : Document{scalar, scalar};
      made.compact += comma + key + value.compact;
      made.pretty += comma + "\n" + margin + indent + key + value.pretty;
    }
    made.compact += is_object ? "}" : "]";
    made.pretty += "\n" + margin + made.compact.back();
    return made;
  }

 private:
  std::string string() {
    std::string text = "\"";
    for (size_t count = below(4) == 0 ? below(70) : below(5); count > 0; --count) {
      text += pick({"a", " ", "{", "}", "[", "]", ",", ":", "\\\\", "\\\"", "é"});
    }
    return text + "\"";
  }

  std::mt19937 random_;
};

TEST(JsonReader, RandomDocumentsReadTheSameInAnyFramingAndChunkSize) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Documents documents(seed);
    const bool has_bad_lines = documents.below(2) == 0;
    const bool is_array = !has_bad_lines && documents.below(2) == 0;
    const bool is_pretty = !has_bad_lines && documents.below(2) == 0;
    const std::string indent = documents.pick({"", "  ", "\t"});
    std::string separator = documents.pick({"", " ", ",", "\n", ",\n", "\n\x1E", kMark});
    if (is_array) separator = documents.pick({",", ",\n", " , ", "\n,", "][", "]\n["});
    if (has_bad_lines) separator = documents.pick({"\n", "\r\n", "\n\n", "\n" + kMark, "\n\x1E"});

    std::string text = is_array ? "[" : "";
    Rows expected;
    std::vector<int64_t> expected_lines;
    for (size_t count = 1 + documents.below(20); count > 0; --count) {
      if (!expected.empty()) text += separator;
      expected_lines.push_back(1 + count_newlines(text));
      const auto [compact, pretty] = documents.nested(true, "", indent, 3);
      if (has_bad_lines && !expected.empty() && documents.below(3) == 0) {
        // A line with a bracket too many could complete a bad one before it.
        const bool is_truncated = documents.below(2) == 0 || expected.back().starts_with('!');
        const std::string bad =
            is_truncated ? compact.substr(0, 1 + documents.below(compact.size() - 1)) : documents.pick(kBadLines);
        text += bad;
        expected.push_back("!" + bad);
      } else {
        text += is_pretty ? pretty : compact;
        expected.push_back(compact);
      }
    }
    text += is_array ? "]" : "\n";

    for (const size_t chunk_bytes : {1 + documents.below(40), 1 + documents.below(2000)}) {
      Rows rows;
      std::vector<int64_t> lines;
      visit_records(text, {.chunk_bytes = chunk_bytes}, [&](const Records& records, const Record& record) {
        rows.push_back(show(records, record));
        lines.push_back(records.first_line + count_newlines({records.text.begin(), record.raw.begin()}));
      });
      ASSERT_EQ(rows, expected) << "seed " << seed << "\n" << text;
      ASSERT_EQ(lines, expected_lines) << "seed " << seed;
    }
  }
}

TEST(JsonReader, RandomBytesReadTheSameInAnyChunkSize) {
  const auto outcome = [](const std::string& text, size_t chunk_bytes) -> Rows {
    try {
      return read_in_chunks(text, {.chunk_bytes = chunk_bytes});
    } catch (const Error& error) {
      return {error.what()};
    }
  };
  const Rows pieces = {"{",  "}", "[", "]", "\"",   "\\",  ",",  ":",      "\n",
                       "\n", " ", "1", "x", "\x1E", kMark, kOne, "{\"a\":"};
  for (unsigned seed = 0; seed < 5000; ++seed) {
    Documents documents(seed);
    std::string text;
    for (size_t count = documents.below(30); count > 0; --count) text += documents.pick(pieces);
    ASSERT_EQ(outcome(text, 1 + documents.below(8)), outcome(text, 1000)) << text;
  }
}

// A blank at the end of a line keeps the framer from its short cut.
TEST(JsonReader, RandomLinesReadTheSameWithTrailingBlanks) {
  const auto outcome = [](const std::string& text) -> Rows {
    try {
      Rows rows = read_in_chunks(text, {});
      for (std::string& row : rows) std::erase(row, ' ');
      return rows;
    } catch (const Error& error) {
      return {error.what()};
    }
  };
  const Rows lines = {kOne, kOne, kOne,  "  " + kTwo, kOne + kTwo, kOne + ",", "{",          "}",
                      "[",  "]",  "[1,", "",          "{x}",       "{\"a\":",  "{\"a\":\"}", "  \"b\":2}"};
  for (unsigned seed = 0; seed < 5000; ++seed) {
    Documents documents(seed);
    std::string plain;
    std::string padded;
    for (size_t count = documents.below(10); count > 0; --count) {
      const std::string line = documents.pick(lines);
      const char* const line_break = seed % 2 == 0 ? "\n" : "\r\n";
      plain += line + line_break;
      padded += line + " " + line_break;
    }
    ASSERT_EQ(outcome(plain), outcome(padded)) << plain;
  }
}

}  // namespace
}  // namespace freshet
