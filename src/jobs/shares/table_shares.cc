#include "jobs/shares/table_shares.h"

#include "base/text.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/cluster/wire.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using replication::PartRules;
using replication::TablePart;

constexpr int64_t kLeastKeysPerRange = 50'000;

struct TableTerms {
  std::string connection;
  std::string token;
  PartRules rules;
};

using PartFindings = std::pair<TablePart, int64_t>;  // With the values that were substituted.

// One part, opened on an executor.
struct OpenedPart {
  OpenedPart(const Post& post, std::string_view wire_terms, std::string condition)
      : terms(from_wire<TableTerms>(wire_terms)),
        database(post.home.connections.database(terms.connection)),
        snapshot(database->join_snapshot(terms.token)),
        part{std::move(condition)},
        reader(*snapshot, 0, terms.rules, part, {}) {}

  TableTerms terms;
  std::unique_ptr<connectors::Database> database;
  std::unique_ptr<connectors::Snapshot> snapshot;
  TablePart part;
  replication::PartReader reader;
};

}  // namespace

namespace replication {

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

TableShares::TableShares(Home& home, const sql::JobDefinition& job, std::string token, const PartRules& rules,
                         std::span<TablePart> parts)
    : crew_(home, job.name), terms_(to_wire(TableTerms{job.connection, std::move(token), rules})), parts_(parts) {
  crew_.briefing().cover(home, sql::quote_name(job.connection));
}

void TableShares::skim(int64_t most_rows) {
  std::vector<std::string> orders;
  for (const TablePart& part : parts_) orders.push_back(to_wire(std::pair(part.condition, most_rows)));
  crew_.run(Work::digest_rows, "look for changes", terms_, std::move(orders),
            [&](size_t part, const std::string& report) { parts_[part] = from_wire<TablePart>(report); });
}

Division TableShares::divide(const Task& task) {
  substituted_ = 0;
  Division division{ShareReader::table, terms_};
  for (size_t i = 0; i < task.inputs.size(); ++i) division.shares.push_back({{i, 1}, parts_[i].condition});
  return division;
}

void TableShares::note(size_t share, std::string_view findings) {
  auto [part, substituted] = from_wire<PartFindings>(findings);
  parts_[share] = std::move(part);
  substituted_ += substituted;
}

}  // namespace replication

std::string digest_rows(const Post& post) {
  const auto [condition, most_rows] = from_wire<std::pair<std::string, int64_t>>(post.order);
  OpenedPart opened(post, post.terms, condition);
  opened.reader.skim(most_rows);
  return to_wire(opened.part);
}

std::string read_table(const ShareReading& reading) {
  OpenedPart opened(reading.post, reading.terms, std::string(reading.order));
  TaskInput& input = reading.task.inputs.at(0);
  input.object.url = "0";
  replication::RowSource source({opened.reader.input(input.name, input.object.size)});
  reading.execute(source);
  return to_wire(PartFindings{std::move(opened.part), source.values_substituted()});
}

}  // namespace freshet::jobs
