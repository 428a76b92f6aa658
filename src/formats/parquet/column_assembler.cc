#include "formats/parquet/column_assembler.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <arrow/stl_allocator.h>
#include <arrow/util/bit_run_reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <span>

#include "formats/arrow_schema.h"

namespace freshet {

// One field of the column. A nested one takes its structure from the levels of its first leaf.
class ColumnAssembler::Node {
 public:
  struct Levels {
    std::span<const int16_t> definition;
    std::span<const int16_t> repetition;
    int16_t deepest_repetition = 0;
  };

  virtual ~Node() = default;
  virtual std::shared_ptr<arrow::ArrayData> take(int64_t rows) = 0;
  // Of the rows last taken.
  virtual Levels levels() const = 0;
  virtual bool is_spent() const = 0;
};

namespace {

using parquet::arrow::SchemaField;
using AssemblyNode = ColumnAssembler::Node;

template <class T>
using PoolVector = std::vector<T, arrow::stl::allocator<T>>;

constexpr int64_t kMostLevelsAtOnce = 1024;
constexpr int kMostEmptyPages = 8;  // In a row.

// Which of a field's values are not null. One of the library's functions fills `counts`.
struct Validity {
  Validity(const AssemblyNode::Levels& levels, arrow::MemoryPool& pool)
      : bits(unwrap(arrow::AllocateEmptyBitmap(std::ssize(levels.definition), &pool))),
        counts{.values_read_upper_bound = std::ssize(levels.definition), .valid_bits = bits->mutable_data()} {}

  std::shared_ptr<arrow::ArrayData> array(const SchemaField& field) const {
    return arrow::ArrayData::Make(field.field->type(), counts.values_read, {counts.null_count > 0 ? bits : nullptr},
                                  counts.null_count);
  }

  std::shared_ptr<arrow::Buffer> bits;
  parquet::internal::ValidityBitmapInputOutput counts;
};

// The values that were decoded but not yet taken. Parquet stores none for a null, while Arrow keeps a place for it.
template <class T>
class WaitingValues {
 public:
  explicit WaitingValues(arrow::MemoryPool& pool) : pool_(pool), values_(arrow::stl::allocator<Stored>(&pool)) {}

  void add(std::span<const T> values) { values_.append_range(values); }

  void move_into(arrow::ArrayData& array, const uint8_t* validity) {
    constexpr bool kIsBit = std::is_same_v<T, bool>;
    const int64_t bytes = kIsBit ? (array.length + 7) / 8 : array.length * int64_t{sizeof(T)};
    uint8_t* const out = array.buffers.emplace_back(unwrap(arrow::AllocateBuffer(bytes, &pool_)))->mutable_data();
    if (kIsBit || array.null_count > 0) std::memset(out, 0, bytes);
    const Stored* next = values_.data();
    arrow::internal::VisitSetBitRunsVoid(validity, 0, array.length, [&](int64_t start, int64_t count) {
      if constexpr (kIsBit) {
        for (int64_t at = start; at < start + count; ++at) out[at / 8] |= next[at - start] << (at % 8);
      } else {
        std::memcpy(out + (start * sizeof(T)), next, count * sizeof(T));
      }
      next += count;
    });
    values_.erase(values_.begin(), values_.begin() + (next - values_.data()));
  }

 private:
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

  arrow::MemoryPool& pool_;
  PoolVector<Stored> values_;
};

template <>
class WaitingValues<parquet::ByteArray> {
 public:
  explicit WaitingValues(arrow::MemoryPool& pool)
      : pool_(pool), text_(&pool), offsets_(1, 0, arrow::stl::allocator<int32_t>(&pool)) {}

  // The values lie in a page, which the next read may replace.
  void add(std::span<const parquet::ByteArray> values) {
    int64_t bytes = 0;
    for (const parquet::ByteArray& value : values) bytes += value.len;
    if (text_.length() + bytes > INT32_MAX) refuse("a few rows hold more than 2 GB in one column");
    check(text_.Reserve(bytes + 1));
    int32_t end = offsets_.back();
    offsets_.resize(offsets_.size() + values.size());
    int32_t* offset = std::to_address(offsets_.end()) - values.size();
    uint8_t* const out = text_.mutable_data();
    for (const parquet::ByteArray& value : values) {
      if (value.len > 0) std::memcpy(out + end, value.ptr, value.len);
      *offset++ = end += static_cast<int32_t>(value.len);
    }
    text_.UnsafeAdvance(bytes);
  }

  void move_into(arrow::ArrayData& array, const uint8_t* validity) {
    const auto& spaced = array.buffers.emplace_back(unwrap(arrow::AllocateBuffer((array.length + 1) * 4, &pool_)));
    auto* const out = spaced->mutable_data_as<int32_t>();
    size_t taken = 0;
    out[0] = 0;
    for (int64_t at = 0; at < array.length; ++at) {
      taken += arrow::bit_util::GetBit(validity, at) ? 1 : 0;
      out[at + 1] = offsets_[taken];
    }

    const int32_t bytes = offsets_[taken];
    offsets_.erase(offsets_.begin(), offsets_.begin() + static_cast<ptrdiff_t>(taken));
    for (int32_t& offset : offsets_) offset -= bytes;
    const std::shared_ptr<arrow::Buffer> text = unwrap(text_.Finish(/*shrink_to_fit=*/false));
    array.buffers.push_back(arrow::SliceBuffer(text, 0, bytes));
    if (offsets_.back() > 0) check(text_.Append(text->data() + bytes, offsets_.back()));
  }

 private:
  arrow::MemoryPool& pool_;
  arrow::BufferBuilder text_;
  PoolVector<int32_t> offsets_;
};

template <class Physical>
class LeafNode final : public AssemblyNode {
 public:
  LeafNode(const SchemaField& field, parquet::RowGroupReader& group, arrow::MemoryPool& pool)
      : field_(field),
        pool_(pool),
        reader_(std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(group.Column(field.column_index))),
        levels_left_(group.metadata()->ColumnChunk(field.column_index)->num_values()),
        definition_(arrow::stl::allocator<int16_t>(&pool)),
        repetition_(arrow::stl::allocator<int16_t>(&pool)),
        values_(pool) {}

  std::shared_ptr<arrow::ArrayData> take(int64_t rows) override {
    definition_.erase(definition_.begin(), definition_.begin() + taken_);
    repetition_.erase(repetition_.begin(), repetition_.begin() + taken_);
    int64_t rows_begun = read_ahead(rows);
    taken_ = std::ssize(repetition_);
    while (rows_begun > rows) rows_begun -= repetition_[--taken_] == 0 ? 1 : 0;
    levels_left_ -= taken_;

    Validity validity(levels(), pool_);
    parquet::internal::DefLevelsToBitmap(definition_.data(), taken_, field_.level_info, &validity.counts);
    const auto array = validity.array(field_);
    values_.move_into(*array, validity.bits->data());
    return array;
  }

  Levels levels() const override {
    return {std::span(definition_).first(taken_), std::span(repetition_).first(taken_), field_.level_info.rep_level};
  }

  bool is_spent() const override { return levels_left_ == 0; }

 private:
  using Value = Physical::c_type;

  // The library takes an empty page for the end, and goes on when it is asked again.
  bool has_more() {
    for (int page = 0; page <= kMostEmptyPages; ++page) {
      if (reader_->HasNext()) return true;
    }
    return false;
  }

  // In a repeated column, a row's end shows only where the next one begins. Returns how many have begun.
  int64_t read_ahead(int64_t rows) {
    const int64_t wanted = rows + (field_.level_info.rep_level > 0 ? 1 : 0);
    int64_t rows_begun = std::ranges::count(repetition_, 0);
    std::array<Value, kMostLevelsAtOnce> values;
    while (rows_begun < wanted && has_more()) {
      const int64_t held = std::ssize(definition_);
      // Little is read beyond the rows, yet a long row does not come level by level.
      const int64_t most = std::min(std::max(wanted - rows_begun, held / 32), kMostLevelsAtOnce);
      definition_.resize(held + most);
      repetition_.resize(held + most);
      int64_t present = 0;
      const int64_t count = reader_->ReadBatch(most, &definition_[held], &repetition_[held], values.data(), &present);
      definition_.resize(held + count);
      repetition_.resize(held + count);
      if (count == 0 ||
          present != std::count(definition_.begin() + held, definition_.end(), field_.level_info.def_level))
        refuse("a page has fewer values than it says");
      values_.add({values.data(), static_cast<size_t>(present)});
      rows_begun += std::count(repetition_.begin() + held, repetition_.end(), 0);
    }
    if (rows_begun < rows || repetition_[0] != 0) refuse("a column has fewer rows than its row group");
    return rows_begun;
  }

  const SchemaField& field_;
  arrow::MemoryPool& pool_;
  std::shared_ptr<parquet::TypedColumnReader<Physical>> reader_;
  int64_t levels_left_;
  PoolVector<int16_t> definition_;
  PoolVector<int16_t> repetition_;
  int64_t taken_ = 0;  // How many of those levels belong to the rows last taken.
  WaitingValues<Value> values_;
};

std::unique_ptr<AssemblyNode> make_node(const SchemaField& field, parquet::RowGroupReader& group,
                                        arrow::MemoryPool& pool);

class NestedNode final : public AssemblyNode {
 public:
  NestedNode(const SchemaField& field, parquet::RowGroupReader& group, arrow::MemoryPool& pool)
      : field_(field), pool_(pool) {
    for (const SchemaField& child : field.children) children_.push_back(make_node(child, group, pool));
  }

  std::shared_ptr<arrow::ArrayData> take(int64_t rows) override {
    arrow::ArrayDataVector parts;
    for (const auto& child : children_) parts.push_back(child->take(rows));
    const arrow::Type::type type = field_.field->type()->id();
    const auto array = type == arrow::Type::STRUCT ? records() : lists();
    const int64_t items = type == arrow::Type::STRUCT ? array->length : array->GetValues<int32_t>(1)[array->length];
    if (std::ranges::any_of(parts, [&](const auto& part) { return part->length != items; }))
      refuse("the parts of a column do not agree");
    if (type == arrow::Type::MAP) check(arrow::MapArray::ValidateChildData(parts));
    array->child_data = std::move(parts);
    return array;
  }

  Levels levels() const override { return children_[0]->levels(); }
  bool is_spent() const override { return std::ranges::all_of(children_, &AssemblyNode::is_spent); }

 private:
  std::shared_ptr<arrow::ArrayData> records() {
    const auto [definition, repetition, deepest_repetition] = levels();
    Validity validity(levels(), pool_);
    if (deepest_repetition > field_.level_info.rep_level) {
      parquet::internal::DefRepLevelsToBitmap(definition.data(), repetition.data(), std::ssize(definition),
                                              field_.level_info, &validity.counts);
    } else {
      parquet::internal::DefLevelsToBitmap(definition.data(), std::ssize(definition), field_.level_info,
                                           &validity.counts);
    }
    return validity.array(field_);
  }

  std::shared_ptr<arrow::ArrayData> lists() {
    const auto [definition, repetition, deepest_repetition] = levels();
    Validity validity(levels(), pool_);
    const std::shared_ptr<arrow::Buffer> offsets =
        unwrap(arrow::AllocateBuffer((std::ssize(definition) + 1) * 4, &pool_));
    offsets->mutable_data_as<int32_t>()[0] = 0;
    parquet::internal::DefRepLevelsToList(definition.data(), repetition.data(), std::ssize(definition),
                                          field_.level_info, &validity.counts, offsets->mutable_data_as<int32_t>());
    const auto array = validity.array(field_);
    array->buffers.push_back(arrow::SliceBuffer(offsets, 0, (array->length + 1) * 4));
    return array;
  }

  const SchemaField& field_;
  arrow::MemoryPool& pool_;
  std::vector<std::unique_ptr<AssemblyNode>> children_;
};

std::unique_ptr<AssemblyNode> make_node(const SchemaField& field, parquet::RowGroupReader& group,
                                        arrow::MemoryPool& pool) {
  if (!field.is_leaf()) return std::make_unique<NestedNode>(field, group, pool);
  switch (group.metadata()->schema()->Column(field.column_index)->physical_type()) {
    case parquet::Type::BOOLEAN:
      return std::make_unique<LeafNode<parquet::BooleanType>>(field, group, pool);
    case parquet::Type::INT32:
      return std::make_unique<LeafNode<parquet::Int32Type>>(field, group, pool);
    case parquet::Type::INT64:
      return std::make_unique<LeafNode<parquet::Int64Type>>(field, group, pool);
    case parquet::Type::FLOAT:
      return std::make_unique<LeafNode<parquet::FloatType>>(field, group, pool);
    case parquet::Type::DOUBLE:
      return std::make_unique<LeafNode<parquet::DoubleType>>(field, group, pool);
    default:
      return std::make_unique<LeafNode<parquet::ByteArrayType>>(field, group, pool);
  }
}

bool is_held_as_stored(arrow::Type::type held, parquet::Type::type stored) {
  switch (stored) {
    case parquet::Type::BOOLEAN:
      return held == arrow::Type::BOOL;
    case parquet::Type::INT32:
      return held == arrow::Type::INT32 || held == arrow::Type::DATE32;
    case parquet::Type::INT64:
      return held == arrow::Type::INT64 || held == arrow::Type::TIMESTAMP;
    case parquet::Type::FLOAT:
      return held == arrow::Type::FLOAT;
    case parquet::Type::DOUBLE:
      return held == arrow::Type::DOUBLE;
    case parquet::Type::BYTE_ARRAY:
      return held == arrow::Type::STRING || held == arrow::Type::BINARY;
    default:
      return false;
  }
}

}  // namespace

bool ColumnAssembler::can_read(const SchemaField& column, const parquet::SchemaDescriptor& schema) {
  const arrow::DataType& type = *column.field->type();
  if (column.is_leaf()) return is_held_as_stored(type.id(), schema.Column(column.column_index)->physical_type());
  if (type.id() != arrow::Type::STRUCT && type.id() != arrow::Type::LIST && type.id() != arrow::Type::MAP) return false;
  return !column.children.empty() &&
         std::ranges::equal(column.children, type.fields(), [&](const SchemaField& child, const auto& declared) {
           return child.field->type()->Equals(declared->type()) && can_read(child, schema);
         });
}

ColumnAssembler::ColumnAssembler(const SchemaField& column, parquet::RowGroupReader& group, arrow::MemoryPool& pool)
    : root_(make_node(column, group, pool)) {}

ColumnAssembler::~ColumnAssembler() = default;

bool ColumnAssembler::is_spent() const { return root_->is_spent(); }

std::shared_ptr<arrow::Array> ColumnAssembler::next(int64_t rows) { return arrow::MakeArray(root_->take(rows)); }

}  // namespace freshet
