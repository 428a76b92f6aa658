#include "jobs/graph.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/text.h"
#include "jobs/replication/lifecycle.h"
#include "jobs/transform/selects.h"
#include "jobs/transform/tables.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

Node parse_job(const std::string& text) {
  Node node{.definition = sql::parse_definition<sql::JobDefinition>(text)};
  node.reads = tables_read_by(node.definition);
  if (!node.definition.target.empty()) node.writes.push_back(node.definition.target);
  return node;
}

// Every turn of a transformation makes a graph, so what the last one parsed is kept.
std::vector<Node> parse_jobs(std::vector<ledger::JobRecord> records) {
  static std::mutex mutex;
  static std::unordered_map<std::string, Node> last;
  const std::lock_guard lock(mutex);
  std::unordered_map<std::string, Node> earlier = std::exchange(last, {});
  std::vector<Node> nodes;
  nodes.reserve(records.size());
  for (ledger::JobRecord& record : records) {
    if (last.insert(earlier.extract(record.sql)).position == last.end())
      last.emplace(record.sql, parse_job(record.sql));
    nodes.emplace_back(last.at(record.sql)).record = std::move(record);
  }
  return nodes;
}

}  // namespace

Graph::Graph(const Home& home) : nodes_(parse_jobs(home.ledger.jobs())) {
  for (Node& node : nodes_) {
    if (!node.definition.groups.empty()) node.writes = replication::targets_of(home, node.record.id);
  }
}

std::vector<const Node*> Graph::in_order(const std::string& only_job) const {
  std::vector<const Node*> order;
  const std::function<void(const Node*)> add = [&](const Node* node) {
    if (std::ranges::contains(order, node)) return;
    for (const sql::Path& table : node->reads) {
      for (const Node* writer : writers_of(table)) add(writer);
    }
    order.push_back(node);
  };
  std::vector<std::string> names;
  for (const Node& node : nodes_) {
    if (only_job.empty() || node.record.name == only_job) add(&node);
    names.push_back(node.record.name);
  }
  if (order.empty() && !only_job.empty())
    refuse("There is no job named {}.{}", only_job, did_you_mean(only_job, names));
  return order;
}

std::vector<const Node*> Graph::writers_of(const sql::Path& table) const {
  std::vector<const Node*> writers;
  for (const Node& node : nodes_) {
    if (std::ranges::contains(node.writes, table)) writers.push_back(&node);
  }
  return writers;
}

std::vector<std::string> Graph::users_of(const sql::Path& table) const {
  std::vector<std::string> users;
  for (const auto& [record, job, reads, writes] : nodes_) {
    const bool writes_it = job.is_view() ? state_table_of(job.target) == table : std::ranges::contains(writes, table);
    if (writes_it || std::ranges::contains(reads, table)) users.push_back(subject_of(job));
  }
  return users;
}

void Graph::require_no_cycle(const sql::JobDefinition& job) const {
  std::vector<std::string> path{subject_of(job)};
  std::vector<const Node*> seen;
  const std::function<void(const std::vector<sql::Path>&)> follow = [&](const std::vector<sql::Path>& tables) {
    for (const sql::Path& table : tables) {
      path.push_back(sql::to_sql(table));
      if (table == job.target) {
        std::ranges::reverse(path);
        sql::refuse_at(job.target_location, "This would make a cycle: {} → {}. Write to another table.",
                       join(path, " → "), path.front());
      }
      for (const Node* writer : writers_of(table)) {
        if (writer->record.name == job.name || std::ranges::contains(seen, writer)) continue;
        seen.push_back(writer);
        path.push_back(subject_of(writer->definition));
        follow(writer->reads);
        path.pop_back();
      }
      path.pop_back();
    }
  };
  follow(tables_read_by(job));
}

std::vector<sql::Path> tables_read_by(const sql::JobDefinition& job) {
  if (job.is_metadata_sync()) return {job.synced_table};
  if (!job.transformation) return {};
  const engine::QueryText text(job.transformation->query);
  std::vector<sql::Path> tables;
  for (const Select& select : outline_selects(text)) {
    for (const Mention& mention : select.tables) {
      sql::Path name =
          sql::at(text.locate(text.token(mention.name_tokens.begin).begin), [&] { return full_path(mention.name); });
      if (!std::ranges::contains(tables, name)) tables.push_back(std::move(name));
    }
  }
  return tables;
}

std::string subject_of(const sql::JobDefinition& job) {
  return (job.is_view() ? "materialized view " : job.is_metadata_sync() ? "metadata sync " : "job ") + job.name;
}

}  // namespace freshet::jobs
