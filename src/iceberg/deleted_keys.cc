#include "iceberg/deleted_keys.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/ids.h"
#include "base/parallel.h"
#include "iceberg/file_scan.h"

namespace freshet::iceberg {
namespace {

constexpr int64_t kDefaultKeyCacheBytes = 256 << 20;
// A key of one number takes about 50 bytes.
constexpr size_t kCacheBytesPerKeyOfASet = 256;
constexpr size_t kMostKeysPerSet = 1 << 26;
constexpr size_t kDeleteFileThreads = 8;

}  // namespace

// From each key to the highest sequence number that deletes it.
class KeyHashTable {
 public:
  void add(const KeyColumns& columns, const arrow::RecordBatch& rows, int64_t sequence_number) {
    columns.encode(rows, keys_);
    sequence_numbers_.resize(keys_.size(), sequence_number);
  }

  // After the last `add`.
  void index() {
    slots_.resize(std::bit_ceil(2 * keys_.size() + 1));
    for_each_slot(keys_, [&](size_t row, uint32_t hash, size_t at) {
      if (slots_[at].row == kEmpty || sequence_numbers_[slots_[at].row] < sequence_numbers_[row])
        slots_[at] = {hash, static_cast<uint32_t>(row)};
    });
  }

  void find(const EncodedKeys& keys, int64_t first_row, int64_t sequence_number, std::vector<int64_t>& deleted) const {
    for_each_slot(keys, [&](size_t row, uint32_t /*hash*/, size_t at) {
      if (slots_[at].row != kEmpty && sequence_numbers_[slots_[at].row] > sequence_number)
        deleted.push_back(first_row + static_cast<int64_t>(row));
    });
  }

  size_t memory() const {
    return keys_.memory() + sequence_numbers_.capacity() * sizeof(int64_t) + slots_.size() * sizeof(Slot);
  }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0;
    uint32_t row = kEmpty;
  };

  // Visits each key with its slot, or the empty one that it would take. Slots are fetched a few keys ahead.
  void for_each_slot(const EncodedKeys& keys, const auto& visit) const {
    const size_t mask = slots_.size() - 1;
    std::array<uint32_t, 32> hashes{};
    for (size_t first = 0; first < keys.size(); first += hashes.size()) {
      const size_t count = std::min(hashes.size(), keys.size() - first);
      for (size_t i = 0; i < count; ++i) {
        hashes[i] = static_cast<uint32_t>(std::hash<std::string_view>()(keys[first + i]));
        __builtin_prefetch(&slots_[hashes[i] & mask]);
      }
      for (size_t i = 0; i < count; ++i) {
        size_t at = hashes[i] & mask;
        while (slots_[at].row != kEmpty && (slots_[at].hash != hashes[i] || keys_[slots_[at].row] != keys[first + i]))
          at = (at + 1) & mask;
        visit(first + i, hashes[i], at);
      }
    }
  }

  EncodedKeys keys_;
  std::vector<int64_t> sequence_numbers_;
  std::vector<Slot> slots_;
};

KeyCache::KeyCache(Table table)
    : table_(std::move(table)),
      budget_(table_.metadata.count_property("freshet.deleted-keys-bytes", kDefaultKeyCacheBytes)) {}

int64_t KeyCache::most_keys_per_set() const {
  return static_cast<int64_t>(std::clamp<size_t>(budget_ / kCacheBytesPerKeyOfASet, 1, kMostKeysPerSet));
}

// Sets are asked for in cycles, in which the one least recently used is the next to be needed. So chance picks.
void KeyCache::keep(std::shared_ptr<const KeyHashTable> keys) {
  const std::scoped_lock lock(mutex_);
  for (bytes_ += keys->memory(); bytes_ > budget_ && !kept_.empty(); kept_.pop_back()) {
    std::swap(kept_[random_bits() % kept_.size()], kept_.back());
    bytes_ -= kept_.back()->memory();
  }
  kept_.push_back(std::move(keys));
}

void DeletedKeys::find(const EncodedKeys& keys, int64_t first_row, int64_t sequence_number,
                       std::vector<int64_t>& deleted) const {
  load()->find(keys, first_row, sequence_number, deleted);
}

std::shared_ptr<const KeyHashTable> DeletedKeys::load() const {
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<const KeyHashTable> known = loaded_.lock()) return known;
  const auto keys = std::make_shared<KeyHashTable>();
  std::mutex adding;
  parallel_for(sources_.size(), kDeleteFileThreads, [&](size_t i) {
    const Source& source = sources_[i];
    const NextBatch next = FileScan(cache_->table(), {*source.file}, columns_->projection()).read_all();
    for (int64_t row = 0; row < source.end_row;) {
      const Batch batch = next();
      if (!batch) break;
      const int64_t first = std::max<int64_t>(source.first_row - row, 0);
      const int64_t end = std::min(source.end_row - row, batch->num_rows());
      row += batch->num_rows();
      if (first >= end) continue;
      const std::scoped_lock adding_lock(adding);
      keys->add(*columns_, *batch->Slice(first, end - first), source.sequence_number);
    }
  });
  keys->index();
  loaded_ = keys;
  cache_->keep(keys);
  return keys;
}

}  // namespace freshet::iceberg
