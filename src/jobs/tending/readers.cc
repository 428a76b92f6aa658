#include "jobs/tending/readers.h"

#include <algorithm>
#include <functional>

#include "jobs/graph.h"
#include "jobs/planning_state.h"

namespace freshet::jobs {
namespace {

void for_each_reader(Home& home, const sql::Path& table, const std::function<void(Transformation&)>& visit) {
  const Graph graph(home);
  for (const Node* node : graph.in_order()) {
    if (!node->definition.transformation || !std::ranges::contains(node->reads, table)) continue;
    const Job job(home, node->record);
    Transformation reader(job);
    visit(reader);
  }
}

}  // namespace

std::vector<Need> needs_of_readers(Home& home, const iceberg::TableName& table) {
  const sql::Path name = connectors::full_name(table);
  std::vector<Need> needs;
  for_each_reader(home, name, [&](Transformation& reader) { needs.append_range(reader.needs(name)); });
  return needs;
}

std::map<std::string, std::vector<iceberg::SnapshotId>> snapshots_needed_by_readers(Home& home,
                                                                                    const iceberg::TableName& table) {
  const sql::Path name = connectors::full_name(table);
  std::map<std::string, std::vector<iceberg::SnapshotId>> needed;
  for_each_reader(home, name, [&](Transformation& reader) {
    reader.follow(unchecked_state(reader.job()));
    if (reader.shape()) needed[reader.job().record.name] = reader.following().needed_snapshots(name);
  });
  return needed;
}

}  // namespace freshet::jobs
