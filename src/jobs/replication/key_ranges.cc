#include "jobs/replication/key_ranges.h"

#include <algorithm>

#include "base/text.h"
#include "jobs/cluster/spark_cluster.h"

namespace freshet::jobs::replication {
namespace {

constexpr int64_t kLeastKeysPerRange = 50'000;

}  // namespace

std::vector<std::string> key_ranges(Home& home, connectors::Snapshot& snapshot, const ChosenTable& table, size_t most) {
  const connectors::SourceTable& source = *table.source;
  if (table.own_key.empty()) return {""};
  const auto key =
      std::ranges::find(source.columns, table.own_key[0], [](const auto& column) { return column.field.name; });
  if (key == source.columns.end() || (key->field.type != Type::int32 && key->field.type != Type::int64)) return {""};

  const auto bounds = std::make_shared<connectors::SourceTable>(source);
  bounds->columns = {*key, *key};
  bounds->columns[0].expression = std::format("MIN({})", key->expression);
  bounds->columns[1].expression = std::format("MAX({})", key->expression);
  connectors::RowBlock block{bounds};
  if (!snapshot.read(0, bounds, "")->read(block) || !block.text(block.cells[0])) return {""};
  const auto number = [&](size_t cell) {
    return Int128{std::stoll(std::string(block.text(block.cells[cell]).value()))};
  };
  const Int128 least = number(0);
  const Int128 span = number(1) - least + 1;

  const int64_t least_keys = std::min(kLeastKeysPerRange, home.spark->options().integer("ROWS_PER_TASK"));
  const auto count = static_cast<int64_t>(std::clamp<Int128>(span / least_keys, 1, most));
  const auto bound = [&](const char* comparison, int64_t range) {
    return std::format("{} {} {}", key->expression, comparison, static_cast<int64_t>(least + (span * range / count)));
  };
  std::vector<std::string> conditions;
  for (int64_t range = 0; range < count; ++range) {
    std::vector<std::string> limits;
    if (range > 0) limits.push_back(bound(">=", range));
    if (range + 1 < count) limits.push_back(bound("<", range + 1));
    conditions.push_back(join(limits, " AND "));
  }
  return conditions;
}

}  // namespace freshet::jobs::replication
