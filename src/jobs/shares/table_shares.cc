#include "jobs/shares/table_shares.h"

#include "jobs/cluster/wire.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using replication::PartRules;
using replication::TablePart;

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
