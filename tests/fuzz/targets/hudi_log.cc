// The log of a Hudi file group, from its bytes to merged rows.
#include <arrow/record_batch.h>

#include <array>

#include "../target.h"
#include "hudi/big_endian.h"
#include "hudi/log_block.h"
#include "hudi/slice_scan.h"
#include "storage/forwarding_store.h"
#include "storage/memory_reader.h"

namespace freshet::fuzz {
namespace {

using hudi::LogBlock;

class StoreOfOneFile final : public storage::ForwardingStore {
 public:
  explicit StoreOfOneFile(const std::string& bytes) : ForwardingStore(nullptr), file_(storage::memory_reader(bytes)) {}

  std::shared_ptr<storage::ObjectReader> open(const storage::ObjectInfo& /*object*/) override { return file_; }

 private:
  std::shared_ptr<storage::ObjectReader> file_;
};

// Each record, or the one list of deletes, gets its length.
std::string content_of(LogBlock::Kind kind, Input& input) {
  constexpr int32_t kVersion = 3;
  const bool has_deletes = kind == LogBlock::Kind::deletes;
  const int32_t count = has_deletes ? 1 : input.byte() % 8;
  std::string content;
  append_big_endian(content, kVersion);
  if (!has_deletes) append_big_endian(content, count);
  for (int32_t i = 0; i < count; ++i) {
    const std::string_view datum = input.part();
    append_big_endian(content, static_cast<int32_t>(datum.size()));
    content += datum;
  }
  return content;
}

// A block that states no schema has the table's.
std::string log_of(std::string_view table_schema, Input input) {
  using enum LogBlock::Key;
  std::string log;
  while (!input.empty()) {
    const auto kind = static_cast<LogBlock::Kind>(input.byte() % 8);
    std::map<LogBlock::Key, std::string> header = {{instant, std::to_string(input.byte() % 8)},
                                                   {schema, std::string(table_schema)}};
    for (int more = input.byte() % 4; more > 0; --more) {
      const auto key = static_cast<LogBlock::Key>(input.byte() % 8);
      header[key] = input.part();
    }
    log += hudi::encode_block(kind, header, content_of(kind, input));
  }
  return log;
}

// False if it has damage.
bool check_blocks(const std::string& log) {
  bool is_intact = true;
  int64_t done = 0;
  hudi::read_log(
      *storage::memory_reader(log),
      [&](const LogBlock& block) {
        require(block.content_offset > done, "Blocks follow each other.");
        done = block.content_offset + block.content_size;
        require(block.content_size >= 0 && done < std::ssize(log), "A block lies within its file.");
      },
      [&](const hudi::LogDamage& damage) {
        require(damage.offset >= done, "Damage lies between blocks.");
        is_intact = false;
      });
  return is_intact;
}

// The instants from 1 to 6 have completed, and 7 has not.
hudi::Table table_of(Input& input) {
  static const hudi::Timeline timeline = [] {
    std::vector<storage::ObjectInfo> files = {{"/7.deltacommit.inflight"}};
    for (int time = 1; time < 7; ++time) files.push_back({std::format("/{}.deltacommit", time)});
    return hudi::Timeline(files);
  }();
  hudi::Properties properties = {
      {"hoodie.table.type", "MERGE_ON_READ"},
      {"hoodie.table.version", input.flag() ? "9" : "6"},
      {"hoodie.populate.meta.fields", input.flag() ? "true" : "false"},
      {"hoodie.table.recordkey.fields", input.one_of(std::array{"id", "id,total", "day,price,ok"})},
      {"hoodie.table.ordering.fields", input.one_of(std::array{"", "ts", "price", "ratio,id", "ok,day,code"})}};
  return {.name = "t", .config = hudi::Config(std::move(properties), "t"), .timeline = timeline};
}

int64_t count_rows(const hudi::Table& table, const hudi::Schema& schema, const Fields& projection) {
  const hudi::Slice slice{.logs = {{.object = {.url = "/log"}, .instant = "1"}}};
  const hudi::NextBatch next = hudi::scan_slice(table, schema, slice, projection, hudi::View::real_time);
  int64_t rows = 0;
  while (const Batch batch = next()) {
    const arrow::Status status = batch->ValidateFull();
    require(status.ok(), "Rows are valid for their types: " + status.message());
    rows += batch->num_rows();
  }
  return rows;
}

const Target kHudiLog([](Input input) {
  hudi::Table table = table_of(input);
  const bool is_whole_file = input.flag();
  const std::string_view schema_json = input.part();
  std::optional<hudi::Schema> schema;
  if (refusal_of([&] { schema.emplace(schema_json); })) return;
  const std::string log = is_whole_file ? std::string(input.rest()) : log_of(schema_json, input);
  require(check_blocks(log) || is_whole_file, "What Freshet wrote has no damage.");
  table.store = std::make_shared<StoreOfOneFile>(log);
  int64_t rows = 0;
  if (refusal_of([&] { rows = count_rows(table, *schema, schema->fields); })) return;
  require(count_rows(table, *schema, {schema->fields.back()}) == rows, "Every projection has the same rows.");
});

}  // namespace
}  // namespace freshet::fuzz
