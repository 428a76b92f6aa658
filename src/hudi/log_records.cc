#include "hudi/log_records.h"

#include <arrow/record_batch.h>

#include "hudi/avro_rows.h"
#include "hudi/big_endian.h"
#include "hudi/columns.h"
#include "iceberg/file_scan.h"
#include "storage/forwarding_store.h"
#include "storage/memory_reader.h"

namespace freshet::hudi {
namespace {

constexpr int32_t kRecordsPerPart = 16'384;
constexpr int32_t kAvroDeletesVersion = 3;

// Serves the content of a block as the one file that it is.
class BlockStore final : public storage::ForwardingStore {
 public:
  explicit BlockStore(std::string content)
      : ForwardingStore(nullptr), file_(storage::memory_reader(std::move(content))) {}

  std::shared_ptr<storage::ObjectReader> open(const storage::ObjectInfo& /*object*/) override { return file_; }

 private:
  std::shared_ptr<storage::ObjectReader> file_;
};

}  // namespace

MergeColumns::MergeColumns(const Table& table, const Schema& schema, const Fields& projection)
    : keys(KeyMaker::of_stored_rows(table, schema)), ordering(ordering_fields(table.config, schema)) {
  std::vector<FieldId> ids = keys.fields();
  ids.append_range(ordering);
  if (const Field* flag = schema.find(kDeletedColumn); flag && flag->type == Type::boolean)
    ids.push_back(deleted_flag.emplace(flag->id));
  fields = select_fields(schema.fields, projection, ids);
}

LogRecords::LogRecords(const Table& table, const Schema& schema, const Slice& slice, const MergeColumns& columns)
    : table_(table), schema_(schema), columns_(columns) {
  if (!slice.lost_log.empty())
    table.refuse_file(slice.lost_log, "a completed commit wrote it, but it is gone or cut short.");
  for (const auto& [block, file] : live_blocks(table, slice)) {
    std::string content = block.read_content(*table.store->open(file->object));
    try {
      if (!table.config.custom_merger.empty())
        refuse("its records are merged by a custom merger, {}. Only read-optimized queries work.",
               table.config.custom_merger);
      if (block.kind == LogBlock::Kind::avro) {
        add_avro(block, content);
      } else if (block.kind == LogBlock::Kind::parquet) {
        add_parquet(block, std::move(content));
      } else if (block.kind == LogBlock::Kind::deletes) {
        add_deletes(std::move(content));
      } else {
        refuse("it has a block of the type {}, and Freshet reads only Avro, Parquet and delete blocks.",
               std::to_underlying(block.kind));
      }
    } catch (const Error& error) {
      table.refuse_file(file->object.url, error.what());
    }
  }
}

void LogRecords::add_avro(const LogBlock& block, std::string_view content) {
  const avro::Schema written(block.get(LogBlock::Key::schema));
  RowDecoder decoder(written.root(), columns_.fields);
  BigEndianReader in(content);
  in.read<int32_t>();  // The content's version.
  const auto count = in.read<uint32_t>();
  entries.reserve(entries.size() + std::min<size_t>(count, in.remaining()));
  for (uint32_t done = 1; done <= count; ++done) {
    decoder.add(in.take_sized());
    if (done % kRecordsPerPart == 0 || done == count) add_part(block, decoder.flush());
  }
  if (in.remaining() > 0) refuse("it has a damaged block, with more records than it says.");
}

void LogRecords::add_parquet(const LogBlock& block, std::string content) {
  const storage::ObjectInfo file{"in its block", std::ssize(content)};
  BlockStore store(std::move(content));
  const iceberg::NextBatch next = iceberg::FileScan(store, file, columns_.fields, {.ignores_ids = true}).read_all();
  while (Batch rows = next()) add_part(block, std::move(rows));
}

void LogRecords::add_deletes(std::string content) {
  BigEndianReader block(delete_blocks_.emplace_back(std::move(content)));
  if (block.read<int32_t>() != kAvroDeletesVersion)
    refuse("it has deletes in the Kryo form of Hudi before 0.14. Compact the table.");
  avro::Decoder in(block.take_sized());
  const auto optional_text = [&] { return in.read_index(2) == 0 ? std::string_view() : in.read_bytes(); };
  while (uint64_t count = in.read_count()) {
    for (; count > 0; --count) {
      const std::string_view key = optional_text();
      optional_text();  // The partition.
      apply(key, {.ordering = read_delete_ordering(in, table_.config, schema_)});
    }
  }
}

void LogRecords::add_part(const LogBlock& block, Batch rows) {
  const auto index = static_cast<int32_t>(parts.size());
  Part& part = parts.emplace_back(std::move(rows));
  part.keys = columns_.keys.keys(*part.rows, columns_.fields);
  if (part.keys->null_count() > 0) refuse("it has records without a key.");
  if (block.get(LogBlock::Key::is_partial) == "true") {
    const Schema present(block.get(LogBlock::Key::schema));
    for (const Field& field : columns_.fields)
      part.has_column.push_back(find_field(present.fields, field.name) != nullptr);
  }
  const OrderingColumns ordering(*part.rows, columns_.fields, columns_.ordering);
  const auto flags = std::static_pointer_cast<arrow::BooleanArray>(
      columns_.deleted_flag ? column_of(*part.rows, columns_.fields, *columns_.deleted_flag) : nullptr);
  for (int32_t row = 0; row < part.rows->num_rows(); ++row) {
    const bool deletes = flags && flags->IsValid(row) && flags->Value(row);
    apply(part.keys->GetView(row), {deletes ? Version() : Version{index, row}, ordering.at(row)});
  }
}

bool LogRecords::is_partial(const Version& version) const {
  return !version.is_delete() && !parts[version.part].has_column.empty();
}

void LogRecords::apply(std::string_view key, Entry newer) {
  const auto [place, is_first] = entries.try_emplace(key, newer);
  Entry& entry = place->second;
  if (is_first) return;
  // A delete without a value stays one, or the base file's row could outrank the next.
  if (entry.version.is_delete() && entry.ordering.empty() && newer.version.is_delete()) return;
  if (!outranks(entry.ordering, newer.ordering)) std::swap(entry, newer);
  const Version loser = newer.version;
  if (!is_partial(entry.version) || loser.is_delete()) return;
  if (entry.ordering.empty()) entry.ordering = std::move(newer.ordering);
  earlier.push_back(loser);
  Version* last = &entry.version;
  while (last->next >= 0) last = &earlier[last->next];
  last->next = static_cast<int32_t>(earlier.size() - 1);
}

}  // namespace freshet::hudi
