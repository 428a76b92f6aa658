#include "records.h"

#include "formats/json/json_writer.h"
#include "formats/limits.h"
#include "formats/text_window.h"
#include "formats/typed_values.h"
#include "storage/memory_reader.h"

namespace freshet::fuzz {
namespace {

// A few bytes may stand for millions of values, and following those would leave the fuzzer no time.
constexpr size_t kMostRecords = 5000;
constexpr size_t kMostTokens = 50'000;
struct TooLong {};

void check_at_depth(const Token& value, int depth) {
  if (value.kind == Kind::string) require(is_utf8(value.text()), "A string is UTF-8.");
  if (value.kind == Kind::decimal)
    require(value.scale <= value.precision && value.precision <= 38, "A decimal's type is one that a column can have.");
  if (!value.is_nested()) return require(value.span == 1, "A scalar is one token.");
  require(depth <= limits::kNestingDepth, "A record keeps to the limit on nesting.");
  size_t count = 0;
  for (const Token* child = value.first(); child != value.next(); child = child->next(), ++count) {
    require(child->span > 0 && child->next() <= value.next(), "A value lies within its parent.");
    require(is_utf8(child->key()), "A key is UTF-8.");
    check_at_depth(*child, depth + 1);
  }
  require(value.kind != Kind::map || count % 2 == 0, "Each key of a map has a value.");
}

void add_records(const Records& records, Reading& reading) {
  if (reading.records.size() > kMostRecords || records.tape.size() > kMostTokens) throw TooLong();
  require(records.first_row == std::ssize(reading.records) + 1, "Rows are numbered without a gap.");
  if (records.prototype) check_value(records.tape[*records.prototype]);
  const char* counted = records.text.begin();
  int64_t line = records.first_line;
  for (const Record& row : records.rows) {
    if (!records.text.empty() && !row.raw.empty()) {
      require(row.raw.begin() >= counted && row.raw.end() <= records.text.end(),
              "Records lie in their text, in order.");
      line += count_newlines({std::exchange(counted, row.raw.begin()), row.raw.begin()});
    }
    ReadRecord& read = reading.records.emplace_back("", row.problem, std::string(row.raw), row.raw.empty() ? 0 : line);
    if (!row.root) continue;
    const Token& root = records.tape[*row.root];
    require(row.problem.empty() && root.kind == Kind::record, "A good record is a record, with no problem.");
    check_value(root);
    read.json = to_text(root);
  }
}

}  // namespace

std::string Reading::text() const {
  std::string all;
  for (const auto& [json, problem, raw, line] : records)
    all.append(std::to_string(line)).append(": ").append(raw).append(" gives ").append(json).append(problem) += '\n';
  return all;
}

void check_value(const Token& value) { check_at_depth(value, 1); }

void read_chunk(Chunk& chunk, Reading& reading) {
  const int64_t expected = std::ssize(reading.records) + chunk.record_count();
  Records scratch;
  try {
    chunk.decode(scratch, [&] { add_records(scratch, reading); });
    require(std::ssize(reading.records) == expected, "Decoding gives as many records as framing found.");
  } catch (const TooLong&) {
    reading.is_whole = false;
  }
}

Reading read_file(std::string_view bytes, const ReadOptions& options) {
  Reading reading;
  const auto refusal = refusal_of([&] {
    validate(options);
    const OpenedFile file = open_file(storage::memory_reader(std::string(bytes)), "file:///input", options);
    for (std::unique_ptr<Chunk> chunk; reading.is_whole && (chunk = file.reader->next());) read_chunk(*chunk, reading);
  });
  reading.is_whole &= !refusal;
  reading.is_refused = refusal.has_value();
  return reading;
}

Reading read_in_any_chunks(std::string_view bytes, ReadOptions options, size_t few_bytes) {
  options.chunk_bytes = bytes.size() + 1;
  Reading at_once = read_file(bytes, options);
  options.chunk_bytes = few_bytes;
  const Reading in_pieces = read_file(bytes, options);
  if (at_once.is_whole && in_pieces.is_whole)
    require_same(at_once.text(), in_pieces.text(), "The size of chunks changes no record.");
  require(!(at_once.is_whole && in_pieces.is_refused) && !(at_once.is_refused && in_pieces.is_whole),
          "The size of chunks does not decide whether a file is refused.");
  return at_once;
}

}  // namespace freshet::fuzz
