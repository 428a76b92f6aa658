#include "connectors/hudi/hudi_catalog.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "connectors/catalogs/entry_text.h"
#include "connectors/hudi/hudi_target.h"
#include "iceberg/glue_catalog.h"
#include "iceberg/pointer_catalog.h"

namespace freshet::connectors {
namespace {

class GlueWithHudi final : public iceberg::Catalog {
 public:
  GlueWithHudi(std::shared_ptr<Catalog> glue, iceberg::StoreResolver stores, LockSetup locks)
      : glue_(std::move(glue)), stores_(std::move(stores)), locks_(std::move(locks)) {}

  std::vector<std::string> databases() override { return glue_->databases(); }
  std::vector<std::string> tables(const std::string& database) override { return glue_->tables(database); }
  bool guards_properties() const override { return glue_->guards_properties(); }
  void forget(const iceberg::TableName& name) override { glue_->forget(name); }

  bool exists(const iceberg::TableName& name) override {
    return either([&] { return glue_->exists(name); }, [](const nlohmann::json&) { return true; });
  }

  std::optional<iceberg::Table> find(const iceberg::TableName& name) override {
    return either([&] { return glue_->find(name); }, [&](const nlohmann::json& entry) { return open(name, entry); });
  }

  iceberg::Table create(const iceberg::TableName& name, iceberg::TableDefinition definition) override {
    return glue_->create(name, std::move(definition));
  }

  bool drop(const iceberg::TableName& name, iceberg::DropFiles files) override {
    return either([&] { return glue_->drop(name, files); },
                  [&](const nlohmann::json&) -> bool { refuse_hudi_drop(name.text()); });
  }

  std::optional<iceberg::Table> swap(const iceberg::Table& base, const iceberg::MetadataUpdate& update,
                                     const std::optional<iceberg::Snapshot>& snapshot) override {
    return base.foreign ? swap_hudi(base, update) : glue_->swap(base, update, snapshot);
  }

  std::vector<std::string> missing_permissions(const iceberg::TableName& name, iceberg::CatalogUse use) override {
    return either([&] { return glue_->missing_permissions(name, use); },
                  [&](const nlohmann::json& entry) { return missing_for_hudi(*as_hudi(open(name, entry)), use); });
  }

 private:
  template <class Iceberg>
  static std::invoke_result_t<Iceberg> either(const Iceberg& of_iceberg, const auto& of_hudi) {
    try {
      return of_iceberg();
    } catch (const iceberg::ForeignEntry& foreign) {
      if (!is_hudi_entry(*foreign.entry)) throw;
      return of_hudi(*foreign.entry);
    }
  }

  iceberg::Table open(const iceberg::TableName& name, const nlohmann::json& entry) const {
    std::string base = entry_text(entry, "/StorageDescriptor/Location");
    while (base.ends_with('/')) base.pop_back();
    std::optional<hudi::Table> table = hudi::open_table(stores_(name, base), base, name.text());
    if (!table) refuse("Glue says that {} is a Hudi table at {}, but none is there.", name.text(), base);
    // Hudi registers a merge-on-read table twice, once for each view.
    std::optional<hudi::View> view;
    if (table->config.is_merge_on_read && name.table.ends_with("_ro")) view = hudi::View::read_optimized;
    if (table->config.is_merge_on_read && name.table.ends_with("_rt")) view = hudi::View::real_time;
    return describe_hudi(name, std::move(*table), locks_, view);
  }

  std::shared_ptr<Catalog> glue_;
  iceberg::StoreResolver stores_;
  LockSetup locks_;
};

}  // namespace

std::optional<iceberg::Table> swap_hudi(const iceberg::Table& base, const iceberg::MetadataUpdate& update) {
  const std::shared_ptr<const HudiTable> table = as_hudi(base);
  bool only_adds = update.schema && *update.schema != base.metadata.schema;
  for_each_field(base.metadata.schema, [&](const Field& old) {
    const Field* now = only_adds ? find_field(*update.schema, old.id) : nullptr;
    only_adds =
        now && now->name == old.name && now->type == old.type && now->precision == old.precision && now->doc == old.doc;
  });
  if (!only_adds)
    refuse("{} is a Hudi table, whose columns Freshet can only add to. Make this change with Spark.", base.name.text());
  try {
    add_hudi_columns(*table, *update.schema);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::conflict) throw;
    return std::nullopt;
  }
  return describe_hudi(base.name, reload(table->table), table->locks, table->named_view);
}

std::vector<std::string> missing_for_hudi(const HudiTable& table, iceberg::CatalogUse use) {
  if (use == iceberg::CatalogUse::write) require_writable(table);
  if (use == iceberg::CatalogUse::drop) refuse_hudi_drop(table.table.name);
  return iceberg::missing_folder_permissions(*table.table.store, table.table.base + "/", use);
}

void refuse_hudi_drop(std::string_view name) {
  refuse(
      "{} is a Hudi table, which other writers may be using, so Freshet does not drop it. Drop it with Spark, or "
      "delete its folder.",
      name);
}

bool is_hudi_entry(const nlohmann::json& entry) {
  return entry_text(entry, "/StorageDescriptor/InputFormat").starts_with("org.apache.hudi.") ||
         equals_ignoring_case(entry_text(entry, "/Parameters/spark.sql.sources.provider"), "hudi");
}

std::shared_ptr<iceberg::Catalog> with_hudi_tables(std::shared_ptr<iceberg::Catalog> glue,
                                                   iceberg::StoreResolver stores, LockSetup locks) {
  return std::make_shared<GlueWithHudi>(std::move(glue), std::move(stores), std::move(locks));
}

}  // namespace freshet::connectors
