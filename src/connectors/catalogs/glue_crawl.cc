#include "connectors/catalogs/glue_crawl.h"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "connectors/catalogs/entry_text.h"
#include "iceberg/glue_entry.h"

namespace freshet::connectors {
namespace {

using nlohmann::json;

constexpr size_t kCrawledNameLength = 128;
constexpr size_t kGlueColumnNameBytes = 250;  // Leaves room for a suffix.
constexpr const char* kCrawlerParameter = "UPDATED_BY_CRAWLER";
constexpr const char* kDeprecatedParameter = "DEPRECATED_BY_CRAWLER";
constexpr const char* kSourceTableParameter = "freshet.source_table";

std::string parameter_of(const json& entry, const std::string& name) {
  return entry_text(entry, "/Parameters/" + name);
}
std::string location_in(const json& entry) { return entry_text(entry, "/StorageDescriptor/Location"); }

std::string one_line(std::string_view text) {
  std::string line = escape_invalid_utf8(text);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return line;
}

std::string crawled_name(const std::string& location) {
  std::string name = to_lower(location).substr(0, kCrawledNameLength);
  std::ranges::replace_if(name, [](char c) { return (c < 'a' || c > 'z') && !is_digit(c); }, '_');
  return name;
}

std::string hive_type(const Field& field) {
  return field.type == Type::time ? "string" : field.type == Type::timestamptz ? "timestamp" : type_name(field);
}

// Keeps what others have added to the earlier columns, such as comments.
json crawled_columns(const SourceTable& table, const json& earlier) {
  std::map<std::string, json> by_name;
  for (const json& column : earlier) by_name[entry_text(column, "/Name")] = column;
  std::set<std::string> taken;
  json columns = json::array();
  for (const SourceColumn& source : table.columns) {
    const std::string stem(utf8_prefix(one_line(to_lower(source.field.name)), kGlueColumnNameBytes));
    std::string name = stem;
    for (int suffix = 2; !taken.insert(name).second; ++suffix) name = std::format("{}_{}", stem, suffix);
    json& column = by_name[name];
    column["Name"] = name;
    column["Type"] = hive_type(source.field);
    column["Parameters"]["aws:RawType"] = one_line(source.native_type);
    columns.push_back(std::move(column));
  }
  return columns;
}

// Glue replaces the whole entry, and takes back only some of what it gives.
json input_from(const json& entry) {
  json input = json::object();
  for (const char* member :
       {"Name", "Description", "Owner", "Retention", "TableType", "PartitionKeys", "StorageDescriptor", "Parameters"}) {
    const json value = entry.value(member, json());
    if (value.is_string() ? !value.get<std::string>().empty() : !value.is_null()) input[member] = value;
  }
  return input;
}

class Registrar {
 public:
  Registrar(const iceberg::GlueApi& glue, Database& source, const GlueCrawl& crawl)
      : glue_(glue),
        source_(source),
        crawl_(crawl),
        crawler_("freshet:" + crawl.connection),
        classification_(source.location().substr(0, source.location().find(':'))) {
    const std::string& database = crawl.glue_database;
    glue.for_each(glue.on_database("GetTables", "list", database, {{"DatabaseName", database}}), "TableList",
                  [&](const json& entry) {
                    names_.insert(entry_text(entry, "/Name"));
                    if (is_own(entry)) unmet_[location_in(entry)] = entry;
                  });
  }

  void add(const SourceTable& table) {
    const std::string location = location_of(table);
    if (const auto entry = unmet_.extract(location)) {
      const json input = input_for(table, input_from(entry.mapped()));
      if (input == input_from(entry.mapped())) return;
      update(entry.mapped(), input);
      ++changes_.updated;
    } else {
      create(input_for(table, {{"Name", free_name(location)}, {"TableType", "EXTERNAL_TABLE"}}));
      ++changes_.created;
    }
  }

  GlueChanges finish() {
    for (const json& entry : unmet_ | std::views::values) {
      if (!crawl_.covers(parameter_of(entry, kSourceTableParameter))) continue;
      if (!parameter_of(entry, kDeprecatedParameter).empty()) continue;
      json input = input_from(entry);
      input["Parameters"][kDeprecatedParameter] = std::to_string(to_millis(now()));
      update(entry, input);
      ++changes_.deprecated;
    }
    return std::move(changes_);
  }

 private:
  bool is_own(const json& entry) const {
    return parameter_of(entry, kCrawlerParameter) == crawler_ && !iceberg::metadata_url_in(entry);
  }

  // `database.schema.table`. MySQL's schemas are its databases.
  std::string location_of(const SourceTable& table) const {
    const std::string database = classification_ == "mysql" ? "" : source_.database_of(table);
    return one_line(database.empty() ? table.full_name() : database + "." + table.full_name());
  }

  std::string free_name(const std::string& location) {
    const std::string usual = crawled_name(location);
    std::string name = usual;
    for (uint64_t seed = 0; !names_.insert(name).second; ++seed) {
      const uint64_t hash = XXH64(location.data(), location.size(), seed);
      name = std::format("{}_{:016x}", usual.substr(0, kCrawledNameLength - 17), hash);
    }
    if (name != usual) {
      changes_.notices.push_back(std::format("Glue has another table named {}.{}, so the one for {} is {}.",
                                             crawl_.glue_database, usual, location, name));
    }
    return name;
  }

  json input_for(const SourceTable& table, json input) const {
    const json parameters = {
        {kCrawlerParameter, crawler_},         {kSourceTableParameter, escape_invalid_utf8(table.full_name())},
        {"classification", classification_},   {"compressionType", "none"},
        {"connectionName", crawl_.connection}, {"typeOfData", table.is_view ? "view" : "table"}};
    input["Parameters"].update(parameters);
    input["Parameters"].erase(kDeprecatedParameter);
    json& descriptor = input["StorageDescriptor"];
    descriptor["Parameters"].update(parameters);
    descriptor["Location"] = location_of(table);
    descriptor["Columns"] = crawled_columns(table, descriptor["Columns"]);
    return input;
  }

  iceberg::TableName name_in(const json& input) const {
    return {.database = crawl_.glue_database, .table = entry_text(input, "/Name")};
  }

  void create(const json& input) {
    if (crawl_.only_tells) return;
    if (changes_.created == 0 && !glue_.require(glue_.get_database(crawl_.glue_database), iceberg::kGlueNotFound))
      glue_.require(glue_.create_database(crawl_.glue_database), iceberg::kGlueAlreadyExists);
    const iceberg::TableName name = name_in(input);
    if (glue_.require(glue_.on_table("CreateTable", "create", name, {{"TableInput", input}}),
                      iceberg::kGlueAlreadyExists))
      return;
    // It may have been this very request, whose first reply was lost.
    std::optional<json> found = glue_.require(glue_.get_table(name), iceberg::kGlueNotFound);
    if (!found || !is_own((*found)["Table"])) fail_contested(name);
  }

  // The version keeps it from replacing what someone has put there since the listing.
  void update(const json& entry, const json& input) const {
    if (crawl_.only_tells) return;
    json request = {{"TableInput", input}, {"SkipArchive", true}};
    if (entry.contains("VersionId")) request["VersionId"] = entry["VersionId"];
    const iceberg::TableName name = name_in(input);
    if (!glue_.require(glue_.on_table("UpdateTable", "update", name, request), "ConcurrentModificationException"))
      fail_contested(name);
  }

  [[noreturn]] static void fail_contested(const iceberg::TableName& name) {
    fail(ErrorKind::conflict, "The Glue table {}.{} changed during the crawl. Crawl again.", name.database, name.table);
  }

  const iceberg::GlueApi& glue_;
  Database& source_;
  const GlueCrawl& crawl_;
  std::string crawler_;
  std::string classification_;
  std::set<std::string> names_;        // Of all tables in the Glue database.
  std::map<std::string, json> unmet_;  // By location, this crawler's entries whose tables have not come up yet.
  GlueChanges changes_;
};

}  // namespace

GlueChanges register_in_glue(const iceberg::GlueApi& glue, Database& source, const GlueCrawl& crawl) {
  Registrar registrar(glue, source, crawl);
  for (const SourceTable& table : crawl.tables) registrar.add(table);
  return registrar.finish();
}

}  // namespace freshet::connectors
