#include "jobs/audit/schema_changes.h"

#include <set>

#include "base/text.h"
#include "connectors/streams/message_chunk.h"
#include "jobs/audit/field_paths.h"
#include "jobs/job.h"
#include "jobs/run.h"
#include "ledger/acting_user.h"
#include "ledger/audit_store.h"

namespace freshet::jobs {
namespace {

using ledger::SchemaChange;

// Tells where the records of the findings are in their source.
class RecordLocator {
 public:
  explicit RecordLocator(const Findings& findings) : findings_(findings) { index(findings.shape, {}); }

  // Of the first record that had a value for this column. Empty if none had.
  std::string cause_of(const FieldPath& path) {
    const ValueType type = path.column.value_type();
    for (const Sighting* seen : sightings_[path.keys]) {
      if (seen->type.same_as(type)) return position_of(seen->first);
    }
    return "";
  }

 private:
  void index(const Shape& shape, std::vector<std::string> keys) {
    keys.emplace_back();
    for (const auto& [key, values] : shape.keys) {
      keys.back() = to_lower(key.text);
      for (const Sighting& seen : values.sightings) {
        std::vector<const Sighting*>& earliest = sightings_[keys];
        const auto known =
            std::ranges::find_if(earliest, [&](const Sighting* other) { return other->type.same_as(seen.type); });
        if (known == earliest.end()) {
          earliest.push_back(&seen);
        } else if (seen.first < (*known)->first) {
          *known = &seen;
        }
        index(seen.members, keys);
      }
    }
  }

  std::string position_of(SourcePosition position) {
    const TaskInput& input = findings_.inputs[position.input];
    // The column came from the schema that the input has, and not from a record.
    if (position.row == 0) return input.name;
    if (!findings_.stream) return ledger::Reject{.file = input.name, .row = position.row}.position();
    std::string& known = messages_[{position.input, position.row}];
    if (known.empty()) known = message_position(input, position.row);
    return known;
  }

  std::string message_position(const TaskInput& input, int64_t row) const {
    const OpenedFile opened = findings_.stream->open(input, [](int64_t /*bytes*/) {});
    for (int64_t last = 0; const std::unique_ptr<Chunk> chunk = opened.reader->next();) {
      last += chunk->record_count();
      if (const auto* messages = dynamic_cast<const connectors::MessageChunk*>(chunk.get()); messages && row <= last)
        return ledger::Reject{.file = messages->position(row), .row = messages->number_in_message(row)}.position();
    }
    return input.name;
  }

  const Findings& findings_;
  std::map<std::vector<std::string>, std::vector<const Sighting*>> sightings_;  // The first of each type.
  std::map<std::pair<int64_t, int64_t>, std::string> messages_;
};

SchemaChange change_of(const FieldPath& path, std::string change, std::string previous = "") {
  return {std::to_underlying(path.column.field.id), path.name, std::move(change), path.type(), std::move(previous)};
}

std::vector<SchemaChange> changes_by_records(const Layout& before, const Layout& after, RecordLocator& locator) {
  std::map<std::string, std::string> earlier_types;
  for (const FieldPath& path : field_paths(before)) earlier_types[path.name] = path.type();

  std::vector<SchemaChange> changes;
  std::map<std::pair<std::string, SourceKey>, std::string> first_of_slot;
  for (const FieldPath& path : field_paths(after)) {
    const std::string record = path.name.substr(0, path.name.size() - path.column.field.name.size());
    const std::string& first = first_of_slot.try_emplace({record, path.column.slot()}, path.name).first->second;
    const auto earlier = earlier_types.find(path.name);
    if (earlier != earlier_types.end() && earlier->second == path.type()) continue;

    SchemaChange change = change_of(path, path.column.role == Role::overflow ? "overflow" : "added");
    if (first != path.name) change = change_of(path, "sibling", first);
    if (earlier != earlier_types.end()) change = change_of(path, "widened", earlier->second);
    change.position = locator.cause_of(path);
    // One with no cause was added by someone else since the run was planned.
    if (!change.position.empty() || path.column.role == Role::overflow) changes.push_back(std::move(change));
  }
  return changes;
}

std::vector<SchemaChange> changes_by_id(const Layout& before, const Layout& after) {
  std::map<FieldId, FieldPath> earlier;
  for (const FieldPath& path : field_paths(before)) earlier.emplace(path.column.field.id, path);

  std::vector<SchemaChange> changes;
  for (const FieldPath& path : field_paths(after)) {
    const auto was = earlier.extract(path.column.field.id);
    if (!was) {
      changes.push_back(change_of(path, "added"));
    } else if (was.mapped().column.field.name != path.column.field.name) {
      changes.push_back(change_of(path, "renamed", was.mapped().name));
    } else if (was.mapped().type() != path.type()) {
      changes.push_back(change_of(path, "widened", was.mapped().type()));
    }
  }
  for (const FieldPath& path : earlier | std::views::values) changes.push_back(change_of(path, "dropped"));
  return changes;
}

}  // namespace

Evolution evolve_on_record(Home& home, const ledger::RunRecord& run, const std::string& table_identity,
                           const Layout& layout, const Findings& findings, const std::function<Evolution()>& evolve) {
  if (findings.shape.keys.empty()) return evolve();
  ledger::AuditStore store(home.ledger);
  RecordLocator locator(findings);
  ledger::SchemaChanges made{{run.id, run.job_name, run.target, now()},
                             table_identity,
                             std::nullopt,
                             run.started_by,
                             changes_by_records(layout, freshet::evolve(layout, findings.shape).layout, locator)};
  store.put_schema_changes(made);

  const std::vector<SchemaChange> foreseen = std::exchange(made.changes, {});
  Evolution evolution;
  try {
    evolution = evolve();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::outcome_unknown) store.put_schema_changes(made, foreseen);
    throw;
  }
  made.changes = changes_by_records(layout, evolution.layout, locator);
  store.put_schema_changes(made, foreseen);
  return evolution;
}

void record_alteration(Home& home, const Fields& before, const iceberg::Table& after, const std::string& job_name) {
  const auto layout = [](const Fields& schema) { return Layout::from(schema, "", {}); };
  ledger::AuditStore(home.ledger)
      .put_schema_changes({{{}, job_name, recorded_name(after.name), now()},
                           after.metadata.uuid,
                           after.metadata.schema_id,
                           ledger::current_user(),
                           changes_by_id(layout(before), layout(after.metadata.schema))});
}

void follow_source_columns(Home& home, const sql::JobDefinition& job, const connectors::Declaration& declaration) {
  const auto before = job.writes_lake_table() ? home.lake.find(connectors::lake_table_name(job.target)) : std::nullopt;
  provide_target(home, job, declaration);
  if (before) record_alteration(home, before->metadata.schema, home.lake.load(before->name), job.name);
}

}  // namespace freshet::jobs
