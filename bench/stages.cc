// Takes a file of JSON Lines through ever more stages of a load, on one thread and from memory, beside simdjson's
// parse alone. Prints a line for each pass: its name, its seconds and the records that it saw.
#include <arrow/record_batch.h>
#include <simdjson.h>

#include <chrono>
#include <print>

#include "formats/parquet/parquet_writer.h"
#include "formats/reader.h"
#include "formats/schema/evolve.h"
#include "formats/schema/shredder.h"
#include "storage/memory_reader.h"

namespace freshet {
namespace {

enum class Stage { frame, decode, shred, encode };

// As in a real load.
constexpr int64_t kBatchRows = 4096;

void print_time(std::string_view name, const auto& pass) {
  const auto start = std::chrono::steady_clock::now();
  const int64_t records = pass();
  std::println("{} {} {}", name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
               records);
}

// simdjson's DOM builds a tape of every value, as decoding does.
int64_t parse_alone(const simdjson::padded_string& text) {
  simdjson::dom::parser parser;
  parser.threaded = false;
  int64_t records = 0;
  for (auto record : parser.parse_many(text)) records += record.is_object() ? 1 : 0;
  return records;
}

int64_t read(const std::shared_ptr<storage::ObjectReader>& input, bool decodes, const auto& consume) {
  const OpenedFile file = open_file(input, "orders.json", {.content_type = ContentType::json});
  Records records;
  int64_t count = 0;
  while (const auto chunk = file.reader->next()) {
    count += chunk->record_count();
    if (decodes) chunk->decode(records, [&] { consume(records); });
  }
  return count;
}

Layout layout_of(const std::shared_ptr<storage::ObjectReader>& input) {
  Shape shape;
  read(input, true, [&](const Records& records) {
    if (records.first_row > kBatchRows) return;
    for (const Record& record : records.rows) shape.observe(records.tape[record.root.value()], {});
  });
  return evolve({}, shape).layout;
}

int64_t load(const std::shared_ptr<storage::ObjectReader>& input, const Layout& layout, Stage last,
             const std::filesystem::path& output) {
  Shredder shredder(layout, OnCastError::reject);
  const auto schema = arrow_schema(layout.fields());
  ParquetWriter writer(output, layout.fields(), ParquetCodec::zstd);
  const auto end_batch = [&] {
    const Batch batch = arrow::RecordBatch::Make(schema, shredder.rows(), shredder.columns());
    if (last == Stage::encode) writer.write(*batch);
    shredder.clear();
  };
  const int64_t count = read(input, last >= Stage::decode, [&](const Records& records) {
    if (last < Stage::shred) return;
    for (const Record& record : records.rows) {
      if (shredder.add(records.tape[record.root.value()]) != Fit::added) refuse("A late record has a new field.");
      if (shredder.rows() == kBatchRows) end_batch();
    }
  });
  end_batch();
  return last == Stage::encode ? writer.finish().rows : count;
}

void time_stages(const std::filesystem::path& file, int rounds) {
  const simdjson::padded_string text = simdjson::padded_string::load(file.string());
  const auto input = storage::memory_reader(std::string(text.data(), text.size()));
  const Layout layout = layout_of(input);
  const std::filesystem::path output = file.string() + ".parquet";
  for (int round = 0; round < rounds; ++round) {
    print_time("simdjson", [&] { return parse_alone(text); });
    print_time("frame", [&] { return load(input, layout, Stage::frame, output); });
    print_time("decode", [&] { return load(input, layout, Stage::decode, output); });
    print_time("shred", [&] { return load(input, layout, Stage::shred, output); });
    print_time("encode", [&] { return load(input, layout, Stage::encode, output); });
    std::filesystem::remove(output);
  }
}

}  // namespace
}  // namespace freshet

int main(int argc, char** argv) try {
  if (argc != 3) freshet::refuse("Name a file of JSON Lines and a number of rounds.");
  freshet::time_stages(argv[1], std::stoi(argv[2]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
