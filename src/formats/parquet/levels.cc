#include "formats/parquet/levels.h"

#include <arrow/util/bit_run_reader.h>

#include <algorithm>
#include <array>
#include <bit>

#include "formats/parquet/bytes.h"

namespace freshet::columnar {
namespace {

size_t count_present(const uint8_t* definition, size_t count) {
  return definition == nullptr ? count : std::count(definition, definition + count, kPresent);
}

}  // namespace

std::pair<Slots, Slots> Slots::halves() const {
  const auto starts_row = [&](size_t slot) { return slot == count || repetition == nullptr || repetition[slot] == 0; };
  size_t cut = count / 2;
  while (!starts_row(cut)) --cut;
  if (cut == 0) {
    for (cut = count / 2 + 1; !starts_row(cut);) ++cut;
  }

  Slots head = *this;
  head.count = cut;
  head.present = count_present(definition, cut);
  Slots tail = *this;
  tail.count -= cut;
  tail.present -= head.present;
  if (repetition != nullptr) tail.repetition += cut;
  if (definition != nullptr) tail.definition += cut;
  if (picks != nullptr) {
    tail.picks += head.present;
  } else {
    tail.first += static_cast<int64_t>(head.present);
  }
  return {head, tail};
}

Slots SlotStorage::without_nulls(const Slots& slots, const uint8_t* validity, uint8_t level) {
  // Often a field is null only where its parent is.
  size_t valid = 0;
  while (valid < slots.present && is_set(validity, slots.position(valid))) ++valid;
  if (valid == slots.present) return slots;

  definition_.resize(slots.count);
  picks_.resize(slots.present);
  Slots narrowed = slots;
  uint8_t* const definition = definition_.data();
  int32_t* const picks = picks_.data();
  size_t kept = 0;
  // Where every slot is a value, only the valid ones cost anything. In a wide table they are few.
  const bool is_dense = slots.definition == nullptr && slots.picks == nullptr;
  if (is_dense) {
    std::memset(definition, level, slots.count);
    arrow::internal::VisitSetBitRunsVoid(validity, slots.first, static_cast<int64_t>(slots.count),
                                         [&](int64_t start, int64_t length) {
                                           for (int64_t slot = start; slot < start + length; ++slot) {
                                             definition[slot] = kPresent;
                                             picks[kept++] = static_cast<int32_t>(slot);
                                           }
                                         });
  }
  for (size_t slot = 0, value = 0; !is_dense && slot < narrowed.count; ++slot) {
    if (!narrowed.is_present(slot)) {
      definition[slot] = narrowed.definition[slot];
      continue;
    }
    const int64_t position = narrowed.position(value++);
    const unsigned is_valid = is_set(validity, position) ? 1 : 0;
    definition[slot] = static_cast<uint8_t>(level | -is_valid);
    picks[kept] = static_cast<int32_t>(position - narrowed.first);
    kept += is_valid;
  }
  narrowed.definition = definition;
  narrowed.present = kept;
  narrowed.picks = picks;
  return narrowed;
}

Slots SlotStorage::all_null(const Slots& slots, uint8_t level) {
  if (slots.present == 0) return slots;
  definition_.assign(slots.count, level);
  if (slots.definition != nullptr) {
    for (size_t slot = 0; slot < slots.count; ++slot) definition_[slot] = std::min(slots.definition[slot], level);
  }
  return {.count = slots.count, .repetition = slots.repetition, .definition = definition_.data()};
}

Slots SlotStorage::elements(const Slots& lists, const int32_t* offsets, Depth list) {
  if (lists.present == 0) return lists;
  const int32_t first = offsets[lists.position(0)];
  const auto reach = static_cast<size_t>(offsets[lists.position(lists.present - 1) + 1] - first);
  repetition_.assign(lists.count + reach, list.repetition + 1);
  definition_.assign(lists.count + reach, kPresent);

  Slots elements{.repetition = repetition_.data(), .first = first};
  for (size_t slot = 0, value = 0; slot < lists.count; ++slot) {
    repetition_[elements.count] = lists.repetition != nullptr ? lists.repetition[slot] : 0;
    if (!lists.is_present(slot)) {
      definition_[elements.count++] = lists.definition[slot];
      continue;
    }
    const int32_t* bounds = offsets + lists.position(value++);
    const auto size = static_cast<size_t>(bounds[1] - bounds[0]);
    if (size == 0) definition_[elements.count] = list.definition;
    elements.count += std::max<size_t>(size, 1);
    elements.present += size;
  }
  if (elements.present < elements.count) elements.definition = definition_.data();

  // Arrow lets a null list cover elements, which are then passed over.
  if (elements.present < reach) {
    for (size_t value = 0; value < lists.present; ++value) {
      const int32_t* bounds = offsets + lists.position(value);
      for (int32_t element = bounds[0]; element < bounds[1]; ++element) picks_.push_back(element - first);
    }
    elements.picks = picks_.data();
  }
  return elements;
}

LevelEncoder::LevelEncoder(Depth depth)
    : depth_(depth), repetition_(std::bit_width(depth.repetition)), definition_(std::bit_width(depth.definition)) {}

void LevelEncoder::add(const Slots& slots) {
  count_ += slots.count;
  if (depth_.repetition > 0) {
    if (slots.repetition == nullptr) {
      repetition_.add_run(0, slots.count);
    } else {
      repetition_.add(std::span(slots.repetition, slots.count));
    }
  }
  if (depth_.definition == 0) return;
  if (slots.definition == nullptr) {
    definition_.add_run(depth_.definition, slots.count);
    return;
  }
  // A block of a fixed size, which compilers turn into vector code.
  std::array<uint8_t, 256> block{};
  const uint8_t deepest = depth_.definition;
  for (size_t at = 0; at < slots.count; at += block.size()) {
    const size_t size = std::min(block.size(), slots.count - at);
    std::memcpy(block.data(), slots.definition + at, size);
    for (uint8_t& level : block) level = std::min(level, deepest);
    definition_.add(std::span<const uint8_t>(block).first(size));
  }
}

void LevelEncoder::finish(std::string& page) {
  const auto append = [&](const std::string& levels) {
    append_number(page, static_cast<uint32_t>(levels.size()));
    page += levels;
  };
  if (depth_.repetition > 0) append(repetition_.finish());
  if (depth_.definition > 0) append(definition_.finish());
  count_ = 0;
}

Slots LevelEncoder::replay(SlotStorage& storage) const {
  const auto decode = [&](RleEncoder copy, uint8_t deepest) {
    return deepest == 0 ? std::vector<uint8_t>(count_) : decode_rle(copy.finish(), std::bit_width(deepest), count_);
  };
  storage.repetition_ = decode(repetition_, depth_.repetition);
  storage.definition_ = decode(definition_, depth_.definition);
  std::ranges::replace(storage.definition_, depth_.definition, kPresent);
  return {.count = count_,
          .repetition = storage.repetition_.data(),
          .definition = storage.definition_.data(),
          .present = count_present(storage.definition_.data(), count_)};
}

}  // namespace freshet::columnar
