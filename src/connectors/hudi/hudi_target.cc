#include "connectors/hudi/hudi_target.h"

#include "base/durable.h"
#include "base/text.h"
#include "connectors/hudi/hudi_notes.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/properties.h"
#include "hudi/partition_path.h"
#include "hudi/writing/rollback.h"
#include "hudi/writing/writable.h"
#include "hudi/writing/write.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

std::vector<std::string> lower_case(std::vector<std::string> names) {
  for (std::string& name : names) name = to_lower(name);
  return names;
}

// A record without one of these is rejected, instead of failing its whole run.
void require_values(std::vector<Column>& members, std::string_view dotted_name) {
  const size_t dot = dotted_name.find('.');
  for (Column& column : members) {
    if (!equals_ignoring_case(column.field.name, dotted_name.substr(0, dot))) continue;
    column.field.required = true;
    if (dot == std::string_view::npos) column.role = Role::declared;
    if (dot != std::string_view::npos) require_values(column.children, dotted_name.substr(dot + 1));
  }
}

// Gives new columns the names and types that Avro allows.
void fit_to_avro(std::vector<Column>& members) {
  for (Column& column : members) {
    fit_to_avro(column.leaf().children);
    if (Type& type = column.leaf().field.type;
        column.role != Role::declared && (type == Type::uuid || type == Type::timestamp)) {
      type = type == Type::uuid ? Type::string : Type::timestamptz;
      for (Column* part = &column; part; part = part == &column.leaf() ? nullptr : &part->children.back())
        part->role = Role::declared;
    }
    const std::string stem = hudi::avro_name(column.field.name);
    if (!column.is_stored() || stem == column.field.name) continue;
    const auto is_taken = [&](const std::string& name) {
      return std::ranges::any_of(members,
                                 [&](const Column& other) { return equals_ignoring_case(other.field.name, name); });
    };
    std::string name = stem;
    for (int suffix = 2; is_taken(name); ++suffix) name = std::format("{}_{}", stem, suffix);
    column.field.name = name;
  }
}

void limit_to_ticks(std::vector<Column>& members, const avro::Node& record) {
  for (const avro::Member& member : record.members) {
    const auto column = std::ranges::find(members, member.name, [](const Column& each) { return each.field.name; });
    const avro::Node& type = hudi::without_null(*member.type);
    if (column == members.end()) continue;
    if (type.ticks_per_second == 1000) column->capacity = Capacity{.step = 1000};
    limit_to_ticks(column->children, type);
  }
}

Layout target_layout(const Place& place, const HudiTable& table, const HudiNotes& notes) {
  Layout layout = notes.layout_of(table.schema);
  const hudi::Config& config = table.table.config;
  for (const std::string& name : config.key_fields) require_values(layout.columns, name);
  limit_to_ticks(layout.columns, table.schema.stored->root());
  for (const auto& [name, is_time] :
       std::views::zip(config.partition_fields, hudi::time_based_partition_fields(config))) {
    for (Column& column : layout.columns) {
      if (!is_time && column.field.type == Type::string && equals_ignoring_case(column.field.name, name))
        column.capacity = hudi::folder_capacity(config, name, !storage::is_s3_url(table.table.base));
    }
  }
  // A source's deletes bring only their keys.
  for (const std::string& name : config.ordering_fields) {
    if (place.match_key.empty()) require_values(layout.columns, name);
  }
  return layout;
}

// A writer that died may have left the table, or its last commit, visible but not yet durable. The ledger must not
// record what a power cut could still undo.
void make_durable(const hudi::Table& table) {
  if (storage::is_s3_url(table.base)) return;
  const std::filesystem::path folder = storage::local_path(table.base);
  for (const std::filesystem::path& each : {folder / table.config.timeline_folder(), folder / ".hoodie"}) {
    if (std::filesystem::exists(each)) sync_folder(each);
  }
}

// Gives the table as it was under the lock.
hudi::Table roll_back_own(const Place& place, std::string_view key, const std::string& value) {
  const std::shared_ptr<const HudiTable> table = load_hudi(place);
  const auto is_pending = [](const hudi::Instant& instant) { return instant.is_write() && !instant.is_completed(); };
  if (std::ranges::none_of(table->table.timeline.instants(), is_pending)) return table->table;
  const std::unique_ptr<hudi::Lock> lock = table_lock(table->locks, table->table)();
  hudi::Table current = reload(table->table);
  roll_back_where(current, [&](const std::string&, const hudi::Properties& extra) {
    const auto found = extra.find(key);
    return found != extra.end() && found->second == value;
  });
  return current;
}

}  // namespace

std::shared_ptr<const HudiTable> load_hudi(const Place& place) {
  std::shared_ptr<const HudiTable> hudi = as_hudi(place.catalog.load(place.table));
  if (!hudi) fail(ErrorKind::conflict, "{} is no longer a Hudi table.", place.table.text());
  return hudi;
}

TargetState hudi_state(const Place& place, const HudiTable& table) {
  require_writable(table);
  make_durable(table.table);
  const HudiNotes notes = HudiNotes::read(table.table);
  const auto has_files = [&](const hudi::Instant* write) { return !read_commit(table.table, *write)->stats.empty(); };
  return {.identity = table.identity(),
          .location = table.table.base + "/",
          .mark = notes.mark_of(place.job_name),
          .layout = target_layout(place, table, notes),
          .system_columns = {staging_sequence()},
          .next_sequence = notes.next_sequence,
          .last_commit_time = notes.commit_time,
          .primary_key = lower_case(table.table.config.key_fields),
          .had_rows = std::ranges::any_of(table.table.timeline.completed_writes(), has_files)};
}

Evolution evolve_hudi(const Place& place, const Shape& shape) {
  const std::shared_ptr<const HudiTable> table = load_hudi(place);
  Evolution evolution = evolve(target_layout(place, *table, HudiNotes::read(table->table)), shape);
  fit_to_avro(evolution.layout.columns);
  if (hudi::with_fields(table->schema, evolution.layout.fields()).fields != table->schema.fields)
    add_hudi_columns(*table, evolution.layout.fields(), &evolution.layout);
  return evolution;
}

// A commit is made under the lock, and only while its instant is pending.
Mark fence_hudi(const Place& place) {
  return HudiNotes::read(roll_back_own(place, kHudiJobKey, place.job_name)).mark_of(place.job_name);
}

void discard_hudi_run(const Place& place, const RunId& run) { roll_back_own(place, hudi::kWriterKey, run.text); }

void require_writable(const HudiTable& table) {
  hudi::require_writable(table.table);
  table_lock(table.locks, table.table);
}

void add_hudi_columns(const HudiTable& table, const Fields& columns, const Layout* layout) {
  require_writable(table);
  hudi::Write write(table.table, hudi::with_fields(table.schema, columns), table_lock(table.locks, table.table), {},
                    {{std::string(hudi::kWriterKey), "columns"}}, {});
  write.commit([&](const hudi::Table& current, hudi::Properties& extra) {
    HudiNotes notes = HudiNotes::read(current);
    if (layout) notes.set_layout(*layout);
    notes.add_to(extra);
  });
}

}  // namespace freshet::connectors
