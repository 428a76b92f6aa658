#include "iceberg/file_scan.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/text.h"
#include "formats/arrow_file.h"
#include "formats/parquet/column_hints.h"
#include "iceberg/delete_index.h"
#include "iceberg/deleted_keys.h"
#include "iceberg/name_mapping.h"
#include "iceberg/projector.h"
#include "storage/memory_reader.h"
#include "storage/url.h"

namespace freshet::iceberg {
namespace {

constexpr int64_t kBatchRows = 8192;
constexpr int64_t kBatchBytes = 16 << 20;
// A larger column is read in parts, each still worth a request.
constexpr int64_t kRemoteBufferBytes = 4 << 20;
constexpr int64_t kLocalBufferBytes = 128 << 10;
constexpr int64_t kSmallFileBytes = 64 << 10;
// So many keys are looked up at a time. If the deleted keys outgrow their cache, each such turn reads them again.
constexpr size_t kKeysPerLookUp = 1 << 20;

ColumnHints hints_for(const TableMetadata& metadata, const DataFile& file) {
  ColumnHints hints{.names = mapped_names(metadata)};
  for (const auto& [field, value] : std::views::zip(metadata.spec(file.spec_id).fields, file.partition)) {
    if (field.transform.kind == TransformKind::identity) hints.constants[field.source] = value;
  }
  return hints;
}

// A small file is read at one go, rather than column by column.
std::shared_ptr<storage::ObjectReader> open_data_file(storage::ObjectStore& store, const DataFile& file) {
  auto reader = store.open({file.url, file.metrics.bytes});
  if (reader->size() > kSmallFileBytes) return reader;
  std::string bytes(reader->size(), '\0');
  reader->read(0, bytes);
  return storage::memory_reader(std::move(bytes));
}

// Drops the rows at the sorted positions `deleted` from a batch that starts at `first_row`.
Batch without(const Batch& batch, int64_t first_row, std::span<const int64_t> deleted) {
  const int64_t rows = batch->num_rows();
  const std::span hits(std::ranges::lower_bound(deleted, first_row),
                       std::ranges::lower_bound(deleted, first_row + rows));
  if (hits.empty()) return batch;
  if (batch->num_columns() == 0) return batch->Slice(std::ssize(hits));
  std::vector<uint8_t> keep(arrow::bit_util::BytesForBits(rows), 0xFF);
  for (const int64_t position : hits) arrow::bit_util::ClearBit(keep.data(), position - first_row);
  const auto mask = std::make_shared<arrow::BooleanArray>(rows, arrow::Buffer::FromVector(std::move(keep)));
  return unwrap(arrow::compute::Filter(batch, mask)).record_batch();
}

void sort_distinct(std::vector<int64_t>& positions) {
  std::ranges::sort(positions);
  positions.erase(std::ranges::unique(positions).begin(), positions.end());
}

std::vector<int64_t> read_position_deletes(const Table& table, const PlannedFile& file) {
  static const Fields columns = {{kDeletedFileId, "file_path", Type::string}, {kDeletedPositionId, "pos", Type::int64}};
  std::vector<int64_t> deleted;
  for (const DeleteFile& deletes : file.deletes) {
    const PlannedFile source{{.url = deletes.url, .spec_id = file.file.spec_id, .metrics = {.bytes = deletes.size}}};
    const NextBatch next = FileScan(table, source, columns).read_all();
    while (const Batch batch = next()) {
      const arrow::StringArray paths(batch->column_data(0));
      const arrow::Int64Array positions(batch->column_data(1));
      if (paths.null_count() + positions.null_count() > 0) refuse("{} is not a position delete file", deletes.url);
      for (int64_t i = 0; i < batch->num_rows(); ++i) {
        if (paths.GetView(i) == file.file.url) deleted.push_back(positions.Value(i));
      }
    }
  }
  sort_distinct(deleted);
  return deleted;
}

}  // namespace

struct FileScan::State {
  // The equality deletes that have the same key columns.
  struct KeySearch {
    Projector projector;
    std::vector<std::shared_ptr<const DeletedKeys>> sets;
  };

  State(storage::ObjectStore& store, const PlannedFile& planned, const Fields& projection, const ColumnHints& hints)
      : url(planned.file.url),
        sequence_number(planned.sequence_number),
        object(open_data_file(store, planned.file)),
        file(std::make_shared<ArrowFile>(object)) {
    const DataFile& data = planned.file;
    explaining_failure([&] {
      if (!equals_ignoring_case(data.format, "parquet"))
        refuse("it is {}, and Freshet reads only Parquet. Rewrite it with the engine that wrote it.", data.format);
      footer = parquet::ReadMetaData(file);
      // Arrow would restore the writer's own types, such as dictionaries and large lists. The footer is ours alone.
      if (const auto notes = footer->key_value_metadata())
        std::ignore = std::const_pointer_cast<arrow::KeyValueMetadata>(notes)->Delete("ARROW:schema");
      const auto reader = open(kBatchRows);
      const std::vector<Projector::Stored>& stored = reader->manifest().schema_fields;
      projector.emplace(projection, stored, hints);
      for (const std::shared_ptr<const DeletedKeys>& set : planned.equality_deletes.keys) {
        if (key_searches.empty() || key_searches.back().sets[0]->columns() != set->columns())
          key_searches.push_back({Projector(set->columns()->projection(), stored, hints)});
        key_searches.back().sets.push_back(set);
      }
      first_rows = {0};
      for (int i = 0; i < footer->num_row_groups(); ++i)
        first_rows.push_back(first_rows.back() + footer->RowGroup(i)->num_rows());
    });
  }

  std::unique_ptr<parquet::arrow::FileReader> open(int64_t batch_rows) const {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_batch_size(batch_rows);
    properties.set_arrow_extensions_enabled(false);
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_buffer_size(storage::is_s3_url(url) ? kRemoteBufferBytes : kLocalBufferBytes);
    auto reader = parquet::ParquetFileReader::Open(file, pages, footer);
    return unwrap(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(reader), properties));
  }

  void expect_group(int group, const Projector& fitting) const {
    expect_columns(*object, *footer->RowGroup(group), fitting.leaves());
  }

  template <class Work>
  std::invoke_result_t<Work> explaining_failure(const Work& work) const {
    try {
      return work();
    } catch (const std::exception& error) {
      file->rethrow_read_error();
      refuse("Cannot read the data file {}: {}", url, error.what());
    }
  }

  // Every row of a row group, deleted or not. It and `fitting` must not outlive the state.
  NextBatch read_group(int group, const Projector& fitting) const {
    return explaining_failure([&]() -> NextBatch {
      expect_group(group, fitting);
      const auto sizes = footer->RowGroup(group);
      const int64_t row_bytes = sizes->total_byte_size() / std::max<int64_t>(sizes->num_rows(), 1);
      const std::shared_ptr reader =
          open(std::clamp<int64_t>(kBatchBytes / std::max<int64_t>(row_bytes, 1), 1, kBatchRows));
      // A pair, so that the batches go before the reader that they use.
      const auto source =
          std::pair(reader, std::shared_ptr(unwrap(reader->GetRecordBatchReader({group}, fitting.leaves()))));
      return [this, &fitting, source, left = sizes->num_rows()]() mutable {
        return explaining_failure([&]() -> Batch {
          const Batch read = unwrap(source.second->Next());
          if (!read && left != 0) refuse("a row group does not have the rows that the footer says");
          if (!read) return nullptr;
          left -= read->num_rows();
          return fitting.project(*read);
        });
      };
    });
  }

  // The positions in a row group that deletes of either kind name, sorted and distinct.
  std::vector<int64_t> deleted_in(int group) const {
    std::vector<int64_t> deleted(std::ranges::lower_bound(deleted_by_position, first_rows[group]),
                                 std::ranges::lower_bound(deleted_by_position, first_rows[group + 1]));
    for (const KeySearch& search : key_searches) {
      const NextBatch next = read_group(group, search.projector);
      int64_t first_row = first_rows[group];
      for (Batch batch = next(); batch;) {
        EncodedKeys keys;
        for (; batch && keys.size() < kKeysPerLookUp; batch = next()) search.sets[0]->columns()->encode(*batch, keys);
        for (const auto& set : search.sets) set->find(keys, first_row, sequence_number, deleted);
        first_row += std::ssize(keys);
      }
    }
    if (!key_searches.empty()) sort_distinct(deleted);
    return deleted;
  }

  // Reads a range of row groups, opening each when it is reached.
  struct Cursor {
    Batch operator()() {
      while (true) {
        if (const Batch read = batches ? batches() : nullptr) {
          Batch live = without(state->with_positions(read, row), row, deleted);
          row += read->num_rows();
          if (live->num_rows() > 0) return live;
          continue;
        }
        batches = nullptr;
        if (next_group == end_group) return nullptr;
        deleted = state->deleted_in(next_group);
        batches = state->read_group(next_group++, *state->projector);
        if (next_group < end_group)
          state->explaining_failure([&] { state->expect_group(next_group, *state->projector); });
      }
    }

    std::shared_ptr<const State> state;
    int next_group = 0;
    int end_group = 0;
    int64_t row = state->first_rows.at(next_group);
    std::vector<int64_t> deleted;
    NextBatch batches;
  };

  Batch with_positions(Batch batch, int64_t first_row) const {
    if (!position_column) return batch;
    std::vector<int64_t> positions(batch->num_rows());
    std::iota(positions.begin(), positions.end(), first_row);
    const auto column =
        std::make_shared<arrow::Int64Array>(batch->num_rows(), arrow::Buffer::FromVector(std::move(positions)));
    return unwrap(batch->SetColumn(*position_column, batch->schema()->field(*position_column), column));
  }

  std::string url;
  int64_t sequence_number;
  std::shared_ptr<storage::ObjectReader> object;
  std::shared_ptr<ArrowFile> file;
  std::shared_ptr<parquet::FileMetaData> footer;
  std::optional<Projector> projector;
  std::vector<int64_t> first_rows;  // Of each row group, and then the number of rows.
  std::vector<int64_t> deleted_by_position;
  std::vector<KeySearch> key_searches;
  std::optional<int> position_column;
};

const Field& row_position_field() {
  static const Field field{.id = FieldId{2147483645}, .name = "_pos", .type = Type::int64, .required = true};
  return field;
}

std::vector<int64_t> deleted_positions(const Table& table, const PlannedFile& file) {
  if (file.equality_deletes.keys.empty()) return read_position_deletes(table, file);
  const FileScan scan(table, file, {});
  std::vector<int64_t> deleted;
  for (int group = 0; group < scan.row_groups(); ++group) deleted.append_range(scan.deleted_in(group));
  return deleted;
}

FileScan::FileScan(const Table& table, const PlannedFile& file, const Fields& projection) {
  auto state = std::make_shared<State>(*table.store, file, projection, hints_for(table.metadata, file.file));
  state->deleted_by_position = read_position_deletes(table, file);
  if (const auto found = std::ranges::find(projection, row_position_field().id, &Field::id); found != projection.end())
    state->position_column = static_cast<int>(found - projection.begin());
  state_ = std::move(state);
}

FileScan::FileScan(storage::ObjectStore& store, const storage::ObjectInfo& file, const Fields& projection,
                   const ColumnHints& hints)
    : state_(std::make_shared<State>(store, PlannedFile{{.url = file.url, .metrics = {.bytes = file.size}}}, projection,
                                     hints)) {}

int64_t FileScan::rows() const { return state_->first_rows.back(); }

int FileScan::row_groups() const { return state_->footer->num_row_groups(); }

NextBatch FileScan::read(int row_group) const {
  if (row_group < 0 || row_group >= row_groups())
    fail(ErrorKind::internal, "{} has no row group {}", state_->url, row_group);
  return State::Cursor{state_, row_group, row_group + 1};
}

std::vector<int64_t> FileScan::deleted_in(int row_group) const { return state_->deleted_in(row_group); }

NextBatch FileScan::read_all() const { return State::Cursor{state_, 0, row_groups()}; }

}  // namespace freshet::iceberg
