#include "changes.h"

#include "connectors/databases/row_chunk.h"
#include "records.h"

namespace freshet::fuzz {
namespace {

using namespace connectors;

// Each with its operation, table and cells as text.
using Changes = std::multiset<std::pair<LogPosition, std::string>>;

void add_changes(const RowBlock& block, Changes& changes) {
  require(block.cells.size() == block.changes.size() * block.table->columns.size(), "A change has a cell a column.");
  for (size_t row = 0; row < block.changes.size(); ++row) {
    std::string text = std::to_string(std::to_underlying(block.changes[row].operation)) + block.table->full_name();
    for (const Cell cell : block.row(row)) text.append("|").append(block.text(cell).value_or("null"));
    changes.emplace(block.changes[row].position, std::move(text));
  }
}

void check_typed_values(RowBlock block) {
  RowFormat format{.parses_json = true, .states_types = true};
  for (size_t i = 0; i < block.table->columns.size(); ++i) format.keys.push_back(std::to_string(i));
  std::atomic<int64_t> substituted = 0;
  RowChunk chunk(std::make_shared<RowBlock>(std::move(block)), std::make_shared<RowFormat>(format), 1, substituted);
  Reading reading;
  read_chunk(chunk, reading);
}

// No user can mend a message that breaks the protocol, so the error for that is `internal`, and names the server.
std::optional<ChangeSet> unless_bad(const NextChanges& next) {
  std::optional<ChangeSet> changes;
  refusal_of([&] {
    try {
      changes = next();
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (!message.starts_with("MySQL sent ") && !message.starts_with("PostgreSQL sent ")) throw;
    }
  });
  return changes;
}

}  // namespace

void check_log(const std::function<NextChanges(LogPosition)>& open) {
  Changes all;
  size_t messages = 0;
  LogPosition end;
  for (const NextChanges next = open({}); std::optional<ChangeSet> set = unless_bad(next); ++messages) {
    require(std::exchange(end, set->end) <= set->end, "The position never moves back.");
    for (RowBlock& block : set->blocks) {
      add_changes(block, all);
      check_typed_values(std::move(block));
    }
  }
  if (all.empty()) return;

  const LogPosition middle = std::next(all.begin(), std::ssize(all) / 2)->first;
  std::erase_if(all, [&](const auto& change) { return change.first < middle; });
  Changes later;
  for (const NextChanges next = open(middle); messages > 0; --messages) {
    const ChangeSet set = next().value();
    for (const RowBlock& block : set.blocks) add_changes(block, later);
  }
  require(later == all, "Reading on from a position loses no change and repeats none.");
}

}  // namespace freshet::fuzz
