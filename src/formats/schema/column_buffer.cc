#include "formats/schema/column_buffer.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <algorithm>

#include "formats/arrow_schema.h"

namespace freshet {

void ColumnBuffer::Bytes::reserve(size_t wanted) {
  auto larger = std::make_unique_for_overwrite<char[]>(wanted);
  std::copy_n(data.get(), size, larger.get());
  data = std::move(larger);
  capacity = wanted;
}

ColumnBuffer::ColumnBuffer(const Field& field) : type_(field.type) {
  values_.reserve(16);
  if (type_ == Type::string || type_ == Type::binary || type_ == Type::list || type_ == Type::map) {
    offsets_.push_back(0);
  } else if (type_ != Type::record) {
    width_ = type_ == Type::boolean ? 1 : arrow_type(field)->byte_width();
  }
}

void ColumnBuffer::pad(size_t length) {
  if (length <= length_) return;
  const size_t bytes = (length - length_) * width_;
  std::memset(values_.grow(bytes), 0, bytes);
  if (!offsets_.empty()) offsets_.resize(length + 1, offsets_.back());
  null_runs_.emplace_back(length_, length);
  length_ = length;
}

void ColumnBuffer::fill_text(size_t index, size_t end, std::string_view text) {
  if (index == end) return;
  pad(index);
  length_ = end;
  const size_t start = values_.size;
  const size_t bytes = (end - index) * text.size();
  char* const out = values_.grow(bytes);
  for (size_t done = text.copy(out, text.size()); done < bytes; done *= 2)
    std::memcpy(out + done, out, std::min(done, bytes - done));
  offsets_.resize(end + 1);
  for (size_t i = 1; i <= end - index; ++i) offsets_[index + i] = static_cast<int32_t>(start + (i * text.size()));
}

void ColumnBuffer::truncate(size_t length) {
  if (length >= length_) return;
  length_ = length;
  while (!null_runs_.empty() && null_runs_.back().first >= length) null_runs_.pop_back();
  if (!null_runs_.empty()) null_runs_.back().second = std::min(null_runs_.back().second, length);
  if (!offsets_.empty()) offsets_.resize(length + 1);
  values_.size = type_ == Type::string || type_ == Type::binary ? offsets_.back() : length * width_;
}

std::shared_ptr<arrow::ArrayData> ColumnBuffer::view(std::shared_ptr<arrow::DataType> type) {
  const auto length = static_cast<int64_t>(length_);
  arrow::BufferVector buffers(1);
  int64_t nulls = 0;
  if (!null_runs_.empty()) {
    buffers[0] = unwrap(arrow::AllocateEmptyBitmap(length));
    uint8_t* const bits = buffers[0]->mutable_data();
    size_t valid_from = 0;
    const auto set_valid_until = [&](size_t end) {
      if (end == valid_from + 1) return arrow::bit_util::SetBit(bits, valid_from);
      arrow::bit_util::SetBitsTo(bits, valid_from, end - valid_from, true);
    };
    for (const auto& [start, end] : null_runs_) {
      set_valid_until(start);
      valid_from = end;
      nulls += end - start;
    }
    set_valid_until(length_);
  }
  if (!offsets_.empty()) buffers.push_back(arrow::Buffer::Wrap(offsets_));
  if (type_ == Type::boolean) {
    uint8_t* bits = buffers.emplace_back(unwrap(arrow::AllocateEmptyBitmap(length)))->mutable_data();
    for (size_t i = 0; i < length_; ++i) bits[i / 8] |= values_.data[i] << (i % 8);
  } else if (type_ != Type::record && type_ != Type::list && type_ != Type::map) {
    buffers.push_back(arrow::Buffer::Wrap(values_.data.get(), static_cast<int64_t>(values_.size)));
  }
  return arrow::ArrayData::Make(std::move(type), length, std::move(buffers), nulls);
}

}  // namespace freshet
