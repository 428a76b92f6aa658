#include "formats/parquet/rle.h"

#include <algorithm>
#include <utility>

#include "formats/parquet/bytes.h"

namespace freshet::columnar {
namespace {

// The most that a header of one byte can count.
constexpr int kMostPackedGroups = 63;
// A run that would pack into this many bits is not worth its header and that of the groups after it.
constexpr size_t kShortRunBits = 24;

}  // namespace

template <class T>
void RleEncoder::pack(const T* values) {
  if (packed_groups_ == 0) {
    packed_header_ = bytes_.size();
    bytes_ += '\0';
  }
  bytes_[packed_header_] = static_cast<char>(++packed_groups_ << 1 | 1);
  if (packed_groups_ == kMostPackedGroups) packed_groups_ = 0;

  // Eight values of `width_` bits fill `width_` bytes.
  std::array<char, kGroup * sizeof(uint32_t) + sizeof(uint64_t)> packed;
  const unsigned width = width_;
  uint64_t word = 0;
  if (width <= 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) word |= uint64_t{values[i]} << (i * width);
    std::memcpy(packed.data(), &word, sizeof word);
  } else {
    char* out = packed.data();
    unsigned bits = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      word |= uint64_t{values[i]} << bits;
      std::memcpy(out, &word, sizeof word);
      bits += width;
      out += bits / 8;
      word >>= bits / 8 * 8;
      bits %= 8;
    }
  }
  bytes_.append(packed.data(), width);
}

void RleEncoder::end_run() {
  if (run_count_ == 0) return;
  if (packed_groups_ > 0 && run_count_ % kGroup == 0 && run_count_ * width_ <= kShortRunBits) {
    std::array<uint32_t, kGroup> group;
    group.fill(run_value_);
    for (; run_count_ > 0; run_count_ -= kGroup) pack(group.data());
    return;
  }
  packed_groups_ = 0;
  append_varint(bytes_, std::exchange(run_count_, 0) << 1);
  bytes_.append(reinterpret_cast<const char*>(&run_value_), (width_ + 7) / 8);
}

void RleEncoder::extend_run(uint32_t value, size_t count) {
  if (value != run_value_) end_run();
  run_value_ = value;
  run_count_ += count;
}

template <class T>
void RleEncoder::add_group(const T* values) {
  if (std::memcmp(values, values + 1, (kGroup - 1) * sizeof(T)) == 0) {
    extend_run(values[0], kGroup);
  } else {
    end_run();
    pack(values);
  }
}

void RleEncoder::add_one(uint32_t value) {
  waiting_[waiting_count_++] = value;
  if (waiting_count_ < kGroup) return;
  waiting_count_ = 0;
  add_group(waiting_.data());
}

template <class T>
void RleEncoder::add(std::span<const T> values) {
  size_t at = 0;
  for (; at < values.size() && waiting_count_ > 0; ++at) add_one(values[at]);
  while (at + kGroup <= values.size()) {
    add_group(&values[at]);
    const size_t start = at += kGroup;
    if (run_count_ == 0) continue;
    // A run is likely to go on.
    while (at + kGroup <= values.size() && std::memcmp(&values[at], &values[start - kGroup], kGroup * sizeof(T)) == 0)
      at += kGroup;
    run_count_ += at - start;
  }
  for (; at < values.size(); ++at) add_one(values[at]);
}

template void RleEncoder::add(std::span<const uint8_t>);
template void RleEncoder::add(std::span<const uint32_t>);

void RleEncoder::add_run(uint32_t value, size_t count) {
  for (; count > 0 && waiting_count_ > 0; --count) add_one(value);
  if (count >= kGroup) extend_run(value, count - count % kGroup);
  for (count %= kGroup; count > 0; --count) add_one(value);
}

std::string RleEncoder::finish() {
  const auto waiting = std::span(waiting_).first(waiting_count_);
  if (std::ranges::any_of(waiting, [&](uint32_t value) { return value != waiting[0]; })) {
    std::ranges::fill(std::span(waiting_).subspan(waiting_count_), 0);
    add_group(waiting_.data());
  } else if (!waiting.empty()) {
    extend_run(waiting[0], waiting.size());
  }
  end_run();
  packed_groups_ = 0;
  waiting_count_ = 0;
  return std::exchange(bytes_, {});
}

std::vector<uint8_t> decode_rle(std::string_view bytes, int width, size_t count) {
  size_t at = 0;
  const auto next_byte = [&] { return uint64_t{static_cast<uint8_t>(bytes[at++])}; };
  std::vector<uint8_t> values;
  while (values.size() < count) {
    uint64_t header = 0;
    for (uint64_t shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = next_byte();
      header |= (byte & 0x7F) << shift;
    }
    if (header % 2 == 0) {
      values.insert(values.end(), header / 2, static_cast<uint8_t>(next_byte()));
      continue;
    }
    for (uint64_t groups = header / 2; groups > 0; --groups) {
      uint64_t word = 0;
      for (int byte = 0; byte < width; ++byte) word |= next_byte() << (8 * byte);
      for (int i = 0; i < 8; ++i, word >>= width) values.push_back(word & ((1U << width) - 1));
    }
  }
  values.resize(count);
  return values;
}

}  // namespace freshet::columnar
