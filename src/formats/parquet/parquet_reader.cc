#include "formats/parquet/parquet_reader.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/chunked_array.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "formats/arrow_file.h"
#include "formats/arrow_schema.h"
#include "formats/arrow_tape.h"
#include "formats/columnar_chunk.h"
#include "formats/limits.h"
#include "formats/parquet/column_assembler.h"
#include "formats/parquet/column_hints.h"
#include "formats/parquet/footer_check.h"
#include "formats/record_batcher.h"
#include "formats/typed_values.h"

namespace freshet {
namespace {

constexpr int64_t kFirstBatchRows = 16;
constexpr int64_t kMostBatchRows = 8192;
constexpr int64_t kBatchBytes = 1 << 20;
// A larger row group is fetched in pieces that add up to about this.
constexpr int64_t kFetchBytes = 32 << 20;
constexpr int64_t kMostGroupMemory = int64_t{4} << 30;
constexpr int kEnoughRowGroups = 32;

// Runs calls into Parquet, which throws errors of its own for bad contents and for failed reads alike.
auto guarded(const ArrowFile& file, const auto& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    file.rethrow_read_error();
    const std::string_view cause = error.what();
    refuse("The Parquet data is damaged, cut off or past a limit ({}).",
           escape_invalid_utf8(trim(cause.substr(0, std::min<size_t>(cause.find('\n'), 200)))));
  }
}

// Arrow reads Parquet's ENUM as binary, though it is text.
std::shared_ptr<arrow::Field> with_enums_as_text(const parquet::arrow::SchemaField& node,
                                                 const parquet::SchemaDescriptor& schema) {
  const arrow::Type::type id = node.field->type()->id();
  if (id == arrow::Type::BINARY && schema.Column(node.column_index)->logical_type()->is_enum()) {
    return node.field->WithType(arrow::utf8());
  }
  arrow::FieldVector children;
  children.reserve(node.children.size());
  for (const auto& child : node.children) children.push_back(with_enums_as_text(child, schema));
  if (std::ranges::equal(children, node.children, {}, {}, &parquet::arrow::SchemaField::field)) return node.field;
  if (id == arrow::Type::STRUCT) return node.field->WithType(arrow::struct_(children));
  if (id == arrow::Type::LIST) return node.field->WithType(arrow::list(children[0]));
  return id == arrow::Type::MAP ? node.field->WithType(unwrap(arrow::MapType::Make(children[0]))) : node.field;
}

void check_names(const arrow::FieldVector& fields) {
  std::unordered_set<std::string_view> names;
  for (const auto& field : fields) {
    const std::string& name = field->name();
    if (!is_utf8(name)) refuse("The Parquet data is damaged: the name of a column is not UTF-8.");
    // A null in the first would give its place to the second's value.
    if (!names.insert(name).second)
      refuse("Two columns of the Parquet data are named {}. Write it again with distinct names.", name);
    check_names(field->type()->fields());
  }
}

struct ParquetFile {
  std::shared_ptr<storage::ObjectReader> object;
  std::shared_ptr<ArrowFile> bytes;
  int64_t size = 0;
  std::shared_ptr<parquet::FileMetaData> footer;
  arrow::FieldVector fields;
  Tape prototype;

  parquet::ReaderProperties properties(arrow::MemoryPool* pool) const {
    parquet::ReaderProperties properties(pool);
    properties.set_page_checksum_verification(true);
    // Thrift allocates what a count claims before it reads the items.
    const auto at_most_size = [&](int32_t limit) { return static_cast<int32_t>(std::min<int64_t>(limit, size)); };
    properties.set_thrift_string_size_limit(at_most_size(properties.thrift_string_size_limit()));
    properties.set_thrift_container_size_limit(at_most_size(properties.thrift_container_size_limit()));
    return properties;
  }

  std::unique_ptr<parquet::arrow::FileReader> open(const parquet::ReaderProperties& properties,
                                                   std::shared_ptr<parquet::FileMetaData> known_footer) const {
    parquet::ArrowReaderProperties conversion(/*use_threads=*/false);
    conversion.set_pre_buffer(false);
    conversion.set_arrow_extensions_enabled(true);
    conversion.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    auto pages = parquet::ParquetFileReader::Open(bytes, properties, std::move(known_footer));
    return unwrap(parquet::arrow::FileReader::Make(properties.memory_pool(), std::move(pages), conversion));
  }

  // Checks the count against the columns, since too low a count would drop rows unnoticed.
  int64_t rows_in(int group_index) const {
    const auto group = footer->RowGroup(group_index);
    const int64_t rows = group->num_rows();
    bool agrees = rows >= 0 && rows <= limits::expanded_bytes(size) && group->num_columns() == footer->num_columns();
    for (int i = 0; agrees && i < group->num_columns(); ++i) {
      const int64_t values = group->ColumnChunk(i)->num_values();
      agrees = footer->schema()->Column(i)->max_repetition_level() > 0 && rows > 0 ? values >= rows : values == rows;
    }
    if (!agrees) refuse("a row group's counts do not agree");
    return rows;
  }
};

struct RowBatch {
  int64_t rows = 0;
  arrow::ArrayVector columns;
};

// Reads one row group in batches of about `kBatchBytes`. It must outlive them, as they use its memory.
class GroupCursor {
 public:
  GroupCursor(const ParquetFile& file, int group, int64_t rows)
      : file_(file), pool_(&counted_, std::min(limits::expanded_bytes(file.size), kMostGroupMemory)), rows_left_(rows) {
    guarded(*file.bytes, [&] {
      parquet::ReaderProperties properties = file.properties(&pool_);
      if (stored_bytes(*file.footer->RowGroup(group)) > kFetchBytes) {
        properties.enable_buffered_stream();
        properties.set_buffer_size(std::max<int64_t>(kFetchBytes / file.footer->num_columns(), 16 << 10));
      }
      const std::vector leaves(std::from_range, std::views::iota(0, file.footer->num_columns()));
      expect_columns(*file.object, *file.footer->RowGroup(group), leaves);
      reader_ = file.open(properties, file.footer->Subset({group}));
      pages_ = reader_->parquet_reader()->RowGroup(0);
      columns_.resize(file.fields.size());
      for (auto&& [index, column] : std::views::enumerate(columns_)) {
        const parquet::arrow::SchemaField& field = reader_->manifest().schema_fields[index];
        if (ColumnAssembler::can_read(field, *file.footer->schema())) {
          column.assembler = std::make_unique<ColumnAssembler>(field, *pages_, pool_);
        } else {
          check(reader_->GetColumn(static_cast<int>(index), &column.reader));
        }
      }
    });
  }

  bool at_end() const { return rows_left_ == 0; }

  RowBatch next() {
    RowBatch batch{.rows = std::min(batch_rows_, rows_left_)};
    rows_left_ -= batch.rows;
    int64_t bytes = 1;
    for (size_t i = 0; i < columns_.size(); ++i) {
      batch.columns.push_back(guarded(*file_.bytes, [&] { return read_column(i, batch.rows); }));
      bytes += own_bytes(*batch.columns.back()->data());
    }
    // The footer cannot tell how large rows are once decoded, so batches start small and grow.
    batch_rows_ = std::clamp<int64_t>(batch.rows * kBatchBytes / bytes, 1, std::min(4 * batch.rows, kMostBatchRows));
    return batch;
  }

 private:
  // It has one of the two.
  struct Source {
    std::unique_ptr<ColumnAssembler> assembler;
    std::unique_ptr<parquet::arrow::ColumnReader> reader;
  };

  static double stored_bytes(const parquet::RowGroupMetaData& group) {
    double bytes = 0;
    for (int i = 0; i < group.num_columns(); ++i) bytes += group.ColumnChunk(i)->total_compressed_size();
    return bytes;
  }

  // Leaves out dictionaries, which do not shrink with the batch.
  static int64_t own_bytes(const arrow::ArrayData& data) {
    int64_t bytes = 0;
    for (const auto& buffer : data.buffers) bytes += buffer ? buffer->size() : 0;
    for (const auto& child : data.child_data) bytes += own_bytes(*child);
    return bytes;
  }

  std::shared_ptr<arrow::Array> read_with_arrow(parquet::arrow::ColumnReader& reader, int64_t rows) {
    std::shared_ptr<arrow::ChunkedArray> parts;
    check(reader.NextBatch(rows, &parts));
    if (!parts || parts->length() == 0) return nullptr;
    return parts->num_chunks() == 1 ? parts->chunk(0) : unwrap(arrow::Concatenate(parts->chunks(), &pool_));
  }

  std::shared_ptr<arrow::Array> read_column(size_t index, int64_t rows) {
    const Source& column = columns_[index];
    const auto array = column.assembler ? column.assembler->next(rows) : read_with_arrow(*column.reader, rows);
    if (!array || array->length() != rows) refuse("a column has fewer rows than its row group");
    if (at_end() && column.assembler && !column.assembler->is_spent()) refuse("a column's counts do not agree");
    check(array->Validate());
    const auto& type = file_.fields[index]->type();
    return array->type()->Equals(type) ? array : unwrap(array->View(type));
  }

  const ParquetFile& file_;
  arrow::ProxyMemoryPool counted_{arrow::default_memory_pool()};
  arrow::CappedMemoryPool pool_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::RowGroupReader> pages_;
  std::vector<Source> columns_;
  int64_t rows_left_;
  int64_t batch_rows_ = kFirstBatchRows;
};

void deliver(const RowBatch& batch, const arrow::FieldVector& fields, RecordBatcher& batcher,
             const ColumnarChunk::Offer& offer) {
  if (offer && offer(*arrow::RecordBatch::Make(arrow::schema(fields), batch.rows, batch.columns)))
    return batcher.skip(batch.rows);
  const std::vector<ArrowValues> columns(batch.columns.begin(), batch.columns.end());
  for (int64_t row = 0; row < batch.rows; ++row) {
    batcher.add({}, [&](Tape& tape) -> Problem {
      const size_t opened = tape.open(Kind::record, {});
      for (size_t i = 0; i < columns.size(); ++i) {
        if (const Problem problem = columns[i].append(tape, fields[i]->name(), row); !problem.empty()) return problem;
      }
      tape.close(opened);
      return {};
    });
  }
  batcher.flush();
}

class ParquetChunk final : public ColumnarChunk {
 public:
  using Produce = std::function<void(RecordBatcher&, const Offer&)>;

  ParquetChunk(const BatchHeading& heading, int64_t rows, Produce produce)
      : heading_(heading), rows_(rows), produce_(std::move(produce)) {}

  int64_t record_count() const override { return rows_; }

  void decode(Records& scratch, const std::function<void()>& consume) override {
    RecordBatcher batcher(scratch, consume, heading_);
    produce_(batcher, offer_);
  }

 private:
  BatchHeading heading_;
  int64_t rows_;
  Produce produce_;
};

class ParquetReader final : public FileReader {
 public:
  ParquetReader(const std::shared_ptr<storage::ObjectReader>& object, size_t chunk_bytes)
      : file_{.object = object, .bytes = std::make_shared<ArrowFile>(object), .size = object->size()},
        chunk_bytes_(chunk_bytes) {
    const std::string footer = read_checked_footer(*object);
    guarded(*file_.bytes, [&] {
      const parquet::ReaderProperties properties = file_.properties(arrow::default_memory_pool());
      auto size = static_cast<uint32_t>(footer.size());
      file_.footer = parquet::FileMetaData::Make(footer.data(), &size, properties);
      if (file_.footer->is_encryption_algorithm_set()) refuse("its columns are encrypted");
      const auto reader = file_.open(properties, file_.footer);
      for (const auto& node : reader->manifest().schema_fields) {
        file_.fields.push_back(with_enums_as_text(node, *file_.footer->schema()));
      }
    });
    check_names(file_.fields);
    file_.prototype.open(Kind::record, {});
    for (const auto& field : file_.fields) append_prototype(file_.prototype, field->name(), *field->type());
    file_.prototype.close(0);
  }

  std::unique_ptr<Chunk> next() override {
    while (!shared_group_ || shared_group_->at_end()) {
      shared_group_.reset();
      if (next_group_ == file_.footer->num_row_groups()) return finish();
      const int group = next_group_++;
      const int64_t rows = guarded(*file_.bytes, [&] { return file_.rows_in(group); });
      if (rows == 0) continue;
      if (!should_share(rows)) return whole_group(group, rows);
      shared_group_ = std::make_shared<GroupCursor>(file_, group, rows);
    }
    // The cursor comes first, so that it is destroyed last.
    const auto held =
        std::make_shared<std::pair<std::shared_ptr<GroupCursor>, RowBatch>>(shared_group_, shared_group_->next());
    return chunk(held->second.rows, [this, held](RecordBatcher& batcher, const auto& offer) {
      deliver(held->second, file_.fields, batcher, offer);
    });
  }

 private:
  bool should_share(int64_t rows) const {
    return file_.footer->num_row_groups() < kEnoughRowGroups &&
           std::cmp_greater(rows * file_.footer->num_columns(), chunk_bytes_);
  }

  std::unique_ptr<Chunk> whole_group(int group, int64_t rows) {
    return chunk(rows, [this, group, rows](RecordBatcher& batcher, const auto& offer) {
      for (GroupCursor cursor(file_, group, rows); !cursor.at_end();)
        deliver(cursor.next(), file_.fields, batcher, offer);
    });
  }

  std::unique_ptr<Chunk> chunk(int64_t rows, ParquetChunk::Produce produce) {
    const BatchHeading heading{.first_row = rows_framed_ + 1, .prototype = &file_.prototype};
    rows_framed_ += rows;
    return std::make_unique<ParquetChunk>(heading, rows, std::move(produce));
  }

  std::unique_ptr<Chunk> finish() const {
    // Some early writers left the file's own count at zero.
    if (file_.footer->num_rows() != 0 && file_.footer->num_rows() != rows_framed_) {
      refuse("The Parquet data is damaged: its row groups do not hold as many rows as its footer says.");
    }
    return nullptr;
  }

  ParquetFile file_;
  size_t chunk_bytes_;
  int next_group_ = 0;
  int64_t rows_framed_ = 0;
  std::shared_ptr<GroupCursor> shared_group_;
};

}  // namespace

std::unique_ptr<FileReader> open_parquet(const std::shared_ptr<storage::ObjectReader>& object,
                                         const ReadOptions& options) {
  return std::make_unique<ParquetReader>(object, options.chunk_bytes);
}

}  // namespace freshet
