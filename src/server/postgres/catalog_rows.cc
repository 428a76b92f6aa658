#include "server/postgres/catalog_rows.h"

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "engine/database.h"
#include "server/digests.h"
#include "server/postgres/messages.h"
#include "server/postgres/types.h"
#include "session/objects.h"
#include "session/tables.h"

namespace freshet::server::postgres {
namespace {

using engine::quote_text;

constexpr uint32_t kFirstOid = 16'384;
// A table's index and constraint have the next ones.
constexpr uint32_t kOidsPerName = 4;
constexpr uint32_t kMostNames = 1 << 28;

class Rows {
 public:
  explicit Rows(jobs::Home& home) : home_(home) {}

  void add_schema(const std::string& name) {
    if (const auto [known, is_new] = schemas_.try_emplace(name); is_new)
      add("known_schemas", std::format("{}, {}", known->second = oid_of(name), quote_text(name)));
  }

  void add_relation(const sql::Path& name, bool is_view, Depth depth) {
    add_schema(name[1]);
    const uint32_t oid = oid_of(join(name, "."));
    std::string comment;
    try {
      if (depth == Depth::columns && is_view) {
        std::vector<std::string> notices;
        add_columns(oid, session::open_table(home_, name, notices)->fields(), {});
      } else if (depth == Depth::columns) {
        const iceberg::Table table = home_.lake.load(connectors::lake_table_name(name));
        add_columns(oid, table.metadata.schema, table.metadata.identifier_fields);
        comment = session::comment_of(home_, table);
      }
    } catch (const Error& error) {
      log_warning(std::format("pg_catalog has no columns for {}. {}", join(name, "."), error.what()));
    }
    add("known_relations", std::format("{}, {}, {}, '{}', {}", oid, schemas_[name[1]], quote_text(name[2]),
                                       is_view ? 'm' : 'r', quote_text(comment)));
  }

  void add(const std::string& table, const std::string& values) { rows_[table].push_back("(" + values + ")"); }

  std::string statements() const {
    std::string text;
    for (const auto& [table, rows] : rows_) {
      text += std::format("CREATE TEMP TABLE {0} AS FROM memory.main.{0}; INSERT INTO temp.{0} VALUES {1};", table,
                          join(rows, ", "));
    }
    return text;
  }

 private:
  // From the name, since a client comes back with it in a later query.
  uint32_t oid_of(const std::string& name) {
    uint32_t slot = FieldReader(sha256(name)).number<uint32_t>() % kMostNames;
    while (!slots_.insert(slot).second) ++slot;
    return kFirstOid + (slot * kOidsPerName);
  }

  // The `$` columns are left out, as they are of `*`.
  void add_columns(uint32_t relation, const Fields& fields, std::span<const FieldId> key) {
    for (int number = 0; const Field& field : fields) {
      if (field.name.starts_with('$')) continue;
      const WireType type = wire_type(type_name(field));
      const auto place = std::ranges::find(key, field.id);
      add("known_columns", std::format("{}, {}, {}, {}, {}, {}, {}, {}", relation, ++number, quote_text(field.name),
                                       std::to_underlying(type.oid), type.modifier, field.required,
                                       place == key.end() ? 0 : place - key.begin() + 1, quote_text(field.doc)));
    }
  }

  jobs::Home& home_;
  std::map<std::string, std::vector<std::string>> rows_;
  std::map<std::string, uint32_t> schemas_;
  std::set<uint32_t> slots_;
};

}  // namespace

std::string catalog_rows(jobs::Home& home, const std::map<std::string, std::string>& settings, Depth depth) {
  Rows rows(home);
  for (const auto& [name, value] : settings)
    rows.add("pg_settings", std::format("{}, {}", quote_text(name), quote_text(value)));
  if (depth == Depth::settings) return rows.statements();

  const std::string lake(connectors::kLakeCatalog);
  for (const iceberg::TableName& name : session::table_names(home, lake))
    rows.add_relation(session::full_name(name), false, depth);
  for (const ledger::JobRecord& record : home.ledger.jobs()) {
    const sql::JobDefinition job = session::definition_of(record);
    if (!job.is_view()) continue;
    const iceberg::TableName name = connectors::lake_table_name(job.target);
    if (name.catalog == lake) rows.add_relation(session::full_name(name), true, depth);
  }
  return rows.statements();
}

}  // namespace freshet::server::postgres
