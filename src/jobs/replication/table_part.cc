#include "jobs/replication/table_part.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace freshet::jobs::replication {
namespace {

constexpr size_t kMostHashes = 1 << 20;

uint64_t hash_of(const connectors::RowBlock& block, std::span<const connectors::Cell> cells) {
  uint64_t hash = 0;
  for (const connectors::Cell cell : cells) {
    const uint64_t own = cell.size < 0 ? 1 : XXH3_64bits(block.bytes.data() + cell.offset, cell.size);
    hash = std::rotl((hash ^ own) * XXH_PRIME64_1, 29);
  }
  return hash;
}

}  // namespace

std::unique_ptr<connectors::RowReader> PartReader::begin() {
  part_ = {part_.condition};
  return snapshot_.read(reader_, selection_, part_.condition);
}

std::shared_ptr<connectors::RowBlock> PartReader::next_block(connectors::RowReader& reader) {
  if (stop_.stop_requested())
    fail(ErrorKind::transient, "Freshet was stopped while it copied {}.",
         selection_->name.empty() ? "a query" : selection_->full_name());
  auto block = std::make_shared<connectors::RowBlock>(selection_);
  if (!reader.read(*block)) return nullptr;
  part_.bytes += std::ssize(block->bytes);
  if (!rules_.takes_digest) return block;

  const size_t rows = block->rows();
  const size_t width = selection_->columns.size();
  size_t kept = 0;
  for (size_t row = 0; row < rows; ++row) {
    const std::span<const connectors::Cell> cells = block->row(row);
    const uint64_t hash = hash_of(*block, cells.first(width - rules_.has_window));
    part_.all += {hash, 1};
    if (!rules_.has_window || block->text(cells.back()) == "1") {
      part_.window += {hash, 1};
      if (rules_.keeps_hashes && part_.hashes.size() < kMostHashes) part_.hashes.push_back(hash);
    }
    if (std::ranges::binary_search(rules_.loaded, hash)) continue;
    if (kept != row) std::ranges::copy(cells, block->cells.begin() + static_cast<ptrdiff_t>(kept * width));
    ++kept;
  }
  block->cells.resize(kept * width);
  return block;
}

void PartReader::skim(int64_t most_rows) {
  const auto reader = begin();
  while (part_.all.rows <= most_rows && next_block(*reader)) {
  }
}

RowInput PartReader::input(std::string name, int64_t bytes) {
  const auto start = [this, format = std::make_shared<const connectors::RowFormat>(rules_.format)]() -> RowInput::Next {
    return [this, format, reader = std::shared_ptr(begin())](
               int64_t first_row, std::atomic<int64_t>& substituted) -> std::unique_ptr<Chunk> {
      const auto block = next_block(*reader);
      return block ? std::make_unique<connectors::RowChunk>(block, format, first_row, substituted) : nullptr;
    };
  };
  return {std::move(name), bytes, start};
}

}  // namespace freshet::jobs::replication
