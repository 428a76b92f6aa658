#include "connectors/hudi/observed_lake.h"

#include "base/parallel.h"
#include "base/text.h"
#include "connectors/hudi/hudi_catalog.h"
#include "connectors/hudi/lock_options.h"
#include "connectors/locations.h"
#include "connectors/option_values.h"
#include "iceberg/pointer_catalog.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

constexpr int kDeepestTable = 4;
constexpr size_t kFoldersAtOnce = 16;

// Hive ends a database's folder in `.db`.
std::string without_db_suffix(const std::string& name) {
  return name.ends_with(".db") ? name.substr(0, name.size() - 3) : name;
}

struct Folder {
  std::string url;
  std::string database;  // That of a table here.
  std::string name;
  int depth = 0;

  // That of the tables directly inside.
  std::string inner_database() const { return (depth < 2 ? "" : database + "_") + without_db_suffix(name); }
};

Folder top_folder(const std::string& url) {
  const std::filesystem::path path = to_lower(url);
  return {url, without_db_suffix(path.parent_path().filename()), path.filename()};
}

class ObservedLake final : public iceberg::Catalog {
 public:
  explicit ObservedLake(const CatalogSetup& setup)
      : location_(url_of(setup.options.string("LOCATION"))),
        locks_{setup.name, setup.options, identifier_option(setup.options, "STORAGE_CONNECTION"), &setup.connections} {
    while (location_.ends_with('/')) location_.pop_back();
  }

  std::vector<std::string> databases() override {
    const std::set names(std::from_range, search(nullptr, nullptr) | std::views::transform(&Folder::database));
    return {std::from_range, names};
  }

  std::vector<std::string> tables(const std::string& database) override {
    const std::set names(std::from_range, search(&database, nullptr) | std::views::transform(&Folder::name));
    return {std::from_range, names};
  }

  bool exists(const iceberg::TableName& name) override { return folder_of(name).has_value(); }

  std::optional<iceberg::Table> find(const iceberg::TableName& name) override {
    const std::optional<std::string> folder = folder_of(name);
    std::optional<hudi::Table> table = folder ? hudi::open_table(store(), *folder, name.text()) : std::nullopt;
    if (!table) return std::nullopt;
    return describe_hudi(name, std::move(*table), locks_);
  }

  iceberg::Table create(const iceberg::TableName& name, iceberg::TableDefinition /*definition*/) override {
    refuse("{} is an observed lake, which holds only Hudi tables.", name.catalog);
  }

  bool drop(const iceberg::TableName& name, iceberg::DropFiles /*files*/) override { refuse_hudi_drop(name.text()); }

  std::optional<iceberg::Table> swap(const iceberg::Table& base, const iceberg::MetadataUpdate& update,
                                     const std::optional<iceberg::Snapshot>& /*snapshot*/) override {
    return swap_hudi(base, update);
  }

  std::vector<std::string> missing_permissions(const iceberg::TableName& name, iceberg::CatalogUse use) override {
    if (std::vector<std::string> missing = store()->missing_permissions(location_ + "/", storage::StoreUse::list);
        !missing.empty())
      return missing;
    if (const std::optional<iceberg::Table> table = find(name)) return missing_for_hudi(*as_hudi(*table), use);
    if (use == iceberg::CatalogUse::write) {
      table_lock(locks_, {name.text(), usual_folder(name), store(),
                          hudi::Config(hudi::properties_for({name.database, name.table}), "")});
    }
    return iceberg::missing_folder_permissions(*store(), usual_folder(name) + "/", use);
  }

  void create(const hudi::TableDefinition& definition) {
    const iceberg::TableName name{definition.database, definition.name, locks_.catalog};
    for (const std::string& part : {name.database, name.table}) {
      if (hudi::avro_name(part) != part || part.starts_with('_'))
        refuse("Cannot create {}: the names of a new Hudi table take only a-z, 0-9 and _, and start with a letter.",
               name.text());
    }
    const std::string folder = usual_folder(name);
    if (hudi::is_table(*store(), location_) || hudi::is_table(*store(), storage::join_url(location_, name.database)))
      refuse("Cannot create {}: {} lies inside another Hudi table.", name.text(), folder);
    const hudi::Table table{name.text(), folder, store(), hudi::Config(hudi::properties_for(definition), "")};
    const std::unique_ptr<hudi::Lock> lock = table_lock(locks_, table)();
    hudi::create_table(store(), folder, definition);
  }

 private:
  // Looked up each time, since the S3 connection can be altered.
  std::shared_ptr<storage::ObjectStore> store() const {
    return locks_.connections->store(locks_.storage_connection, location_);
  }

  std::string usual_folder(const iceberg::TableName& name) const {
    return std::format("{}/{}/{}", location_, name.database, name.table);
  }

  std::optional<std::string> folder_of(const iceberg::TableName& name) const {
    const auto is_plain = [](const std::string& part) {
      return !part.empty() && !part.contains('/') && !part.starts_with('.');
    };
    if (!is_plain(name.database) || !is_plain(name.table)) return std::nullopt;
    if (store()->stat(usual_folder(name) + "/.hoodie/hoodie.properties")) return usual_folder(name);
    const std::vector<Folder> found = search(&name.database, &name.table);
    if (found.size() > 1)
      refuse("Both {} and {} would be {}. Rename one of the folders.", found[0].url, found[1].url, name.text());
    return found.empty() ? std::nullopt : std::optional(found[0].url);
  }

  // Either may be null, for any.
  std::vector<Folder> search(const std::string* database, const std::string* table) const {
    const auto is_wanted = [&](const Folder& folder) {
      return (!database || folder.database == *database) && (!table || folder.name == *table);
    };
    std::vector<Folder> found;
    std::mutex mutex;
    std::vector<Folder> level{top_folder(location_)};
    for (int depth = 0; depth <= kDeepestTable; ++depth) {
      const std::vector<Folder> folders = std::exchange(level, {});
      parallel_for(folders.size(), storage::is_s3_url(location_) ? kFoldersAtOnce : 1, [&](size_t i) {
        const Folder& folder = folders[i];
        const std::vector<std::string> names = store()->list_folder(folder.url).folders;
        const bool is_table = std::ranges::contains(names, ".hoodie") && hudi::is_table(*store(), folder.url);
        const std::scoped_lock lock(mutex);
        if (is_table && is_wanted(folder)) found.push_back(folder);
        for (const std::string& name : names) {
          const Folder inner{folder.url + "/" + name, folder.inner_database(), to_lower(name), depth + 1};
          const bool may_lead_there = !database || (*database + "_").starts_with(inner.inner_database() + "_");
          if (!is_table && !name.starts_with('.') && !name.starts_with('_') && (is_wanted(inner) || may_lead_there))
            level.push_back(inner);
        }
      });
    }
    return found;
  }

  std::string location_;
  LockSetup locks_;
};

void check_lake_options(const sql::Options& options) {
  check_lock_options(options);
  if (!written_text(options, "LOCATION")) return;
  const std::string text = options.string("LOCATION");
  sql::at(options.location("LOCATION"),
          [&] { storage::is_s3_url(text) ? void(storage::split_s3_url(text)) : void(storage::local_path(text)); });
  if (options.has("STORAGE_CONNECTION") && !storage::is_s3_url(text))
    sql::refuse_at(options.location("STORAGE_CONNECTION"),
                   "STORAGE_CONNECTION needs a LOCATION that starts with s3://.");
}

}  // namespace

ConnectionKind observed_lake_kind() {
  const sql::OptionTable options{
      {.name = "LOCATION",
       .required = true,
       .description = "s3://bucket/prefix, or a local folder. Its folder db/t is the table db.t."},
      {.name = "STORAGE_CONNECTION",
       .type = sql::OptionType::identifier,
       .is_mutable = true,
       .description = "The S3 connection for LOCATION. Else the AWS default chain is used."},
      {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
  };
  return {.name = std::string(sql::kObservedLake),
          .options = options + lock_options(),
          .check = check_lake_options,
          .open_catalog = [](const CatalogSetup& setup) { return std::make_shared<ObservedLake>(setup); }};
}

void create_hudi_table(iceberg::Catalog& lake, const hudi::TableDefinition& definition) {
  dynamic_cast<ObservedLake&>(lake).create(definition);
}

}  // namespace freshet::connectors
