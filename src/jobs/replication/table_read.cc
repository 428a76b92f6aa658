#include "jobs/replication/table_read.h"

#include "base/parallel.h"
#include "jobs/replication/key_ranges.h"
#include "jobs/shares/table_shares.h"

namespace freshet::jobs::replication {
namespace {

constexpr size_t kUsualReaders = 4;
constexpr size_t kUsualReadersOnSpark = 16;
// Enough for every reader to get a thread.
constexpr int64_t kLeastBytesOfLargePart = 4 << 20;

PartRules part_rules(const Replica& replica, const ChosenTable& table, const TableRead::Scope& scope) {
  PartRules rules{.selection = *table.source,
                  .has_window = !scope.window.empty(),
                  .takes_digest = replica.mode != Mode::cdc,
                  .keeps_hashes = scope.keeps_hashes,
                  .loaded = {std::from_range, scope.loaded}};
  // Only the source can compare its values.
  if (rules.has_window) {
    rules.selection.columns.push_back({.field = {.type = Type::int32},
                                       .native_type = "integer",
                                       .expression = std::format("CASE WHEN {} THEN 1 ELSE 0 END", scope.window)});
  }
  rules.format = *table.format_for(rules.selection, replica);
  return rules;
}

}  // namespace

TableRead::TableRead(Home& home, connectors::Snapshot& snapshot, const Replica& replica, const ChosenTable& table,
                     const Scope& scope, const std::stop_token& stop)
    : replica_(replica),
      table_(table),
      takes_all_rows_(scope.condition.empty()),
      rules_(part_rules(replica, table, scope)) {
  const std::string token = snapshot.token();
  const bool is_shared = home.spark && takes_all_rows_ && (!token.empty() || replica.mode != Mode::cdc);
  std::vector<std::string> conditions{scope.condition};
  if (is_shared && token.empty()) {
    conditions = key_ranges(home, snapshot, table, copy_readers(home, replica));
  } else if (takes_all_rows_) {
    conditions = snapshot.divide(*table.source);
  }
  for (std::string& condition : conditions) parts_.push_back({std::move(condition)});
  for (TablePart& part : parts_) readers_.emplace_back(snapshot, readers_.size(), rules_, part, stop);
  if (is_shared) shares_ = std::make_shared<TableShares>(home, replica.job, token, rules_, parts_);
}

bool TableRead::has_digest(const Digest& digest) {
  if (shares_) {
    shares_->skim(digest.rows);
  } else {
    parallel_for(parts_.size(), parts_.size(), [&](size_t i) { readers_[i].skim(digest.rows); });
  }
  Digest found;
  for (const TablePart& part : parts_) found += part.all;
  return found == digest;
}

Shipment TableRead::shipment(const std::string& location) {
  Shipment shipment{.source = std::format("{} {}", location, table_.name),
                    .shares = shares_,
                    .match_key = table_.match_key(replica_),
                    .has_distinct_keys = table_.has_own_key && !table_.source->key.empty()};
  int64_t bytes = takes_all_rows_ ? table_.source->estimated_bytes.value_or(kLeastBytesOfLargePart) : 0;
  if (parts_.size() > 1) bytes = std::max(bytes / std::ssize(parts_), kLeastBytesOfLargePart);
  for (size_t i = 0; i < parts_.size(); ++i)
    shipment.inputs.push_back(
        readers_[i].input(parts_.size() == 1 ? table_.name : std::format("{} part {}", table_.name, i + 1), bytes));
  return shipment;
}

int64_t TableRead::bytes() const {
  return std::ranges::fold_left(parts_ | std::views::transform(&TablePart::bytes), int64_t{0}, std::plus());
}

Digest TableRead::window_digest() const {
  Digest digest;
  for (const TablePart& part : parts_) digest += part.window;
  return digest;
}

std::vector<uint64_t> TableRead::window_hashes() const {
  std::vector<uint64_t> hashes;
  for (const TablePart& part : parts_) hashes.append_range(part.hashes);
  std::ranges::sort(hashes);
  return hashes;
}

size_t copy_readers(const Home& home, const Replica& replica) {
  const bool is_given = replica.options.has("SNAPSHOT_PARALLELISM");
  const size_t wanted = is_given     ? replica.options.integer("SNAPSHOT_PARALLELISM")
                        : home.spark ? kUsualReadersOnSpark
                                     : kUsualReaders;
  return home.spark ? wanted : std::min(home.settings.threads, wanted);
}

}  // namespace freshet::jobs::replication
