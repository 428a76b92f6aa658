#include "hudi/table.h"

#include <ranges>

#include "base/error.h"

namespace freshet::hudi {
namespace {

constexpr std::string_view kPropertiesFile = "/.hoodie/hoodie.properties";
constexpr int kPropertiesTries = 3;

std::vector<std::string> properties_urls(const std::string& base) {
  return {base + std::string(kPropertiesFile), base + std::string(kPropertiesFile) + ".backup"};
}

// Hudi changes the file by making a backup, deleting it, writing it again and deleting the backup. So while there is a
// backup, only that is sure to be whole.
std::optional<Properties> read_properties(storage::ObjectStore& store, const std::string& base,
                                          const storage::FolderListing& listing) {
  std::optional<Properties> partial;
  for (const std::string& url : properties_urls(base) | std::views::reverse) {
    const std::string_view name = std::string_view(url).substr(url.rfind('/'));
    if (std::ranges::none_of(listing.objects, [&](const auto& file) { return file.url.ends_with(name); })) continue;
    partial = parse_properties(store.get(url));
    if (partial->contains("hoodie.table.version") && partial->contains("hoodie.table.name")) break;
  }
  return partial;
}

}  // namespace

std::string Table::url(std::string_view folder, std::string_view file) const {
  return std::format("{}{}{}{}{}", base, folder.empty() ? "" : "/", folder, file.empty() ? "" : "/", file);
}

std::string Table::unreadable(std::string_view file_url, std::string_view cause) const {
  return std::format("Cannot read {} of the Hudi table {}: {}", file_url, name, cause);
}

void Table::refuse_file(std::string_view file_url, std::string_view cause) const {
  throw Error(ErrorKind::user, unreadable(file_url, cause));
}

bool is_table(storage::ObjectStore& store, const std::string& base) {
  return std::ranges::any_of(properties_urls(base),
                             [&](const std::string& url) { return store.stat(url).has_value(); });
}

std::optional<Table> open_table(std::shared_ptr<storage::ObjectStore> store, std::string base, std::string name) {
  storage::FolderListing listing;
  std::optional<Properties> properties;
  for (int tries = 1; !properties; ++tries) {
    listing = store->list_folder(base + "/.hoodie");
    try {
      properties = read_properties(*store, base, listing);
    } catch (const Error&) {
      if (tries == kPropertiesTries) throw;
      continue;
    }
    if (!properties && (listing.folders.empty() || tries == kPropertiesTries)) return std::nullopt;
  }
  Config config(std::move(*properties),
                std::format("Cannot read {}{} of the Hudi table {}", base, kPropertiesFile, name));
  Table table{std::move(name), std::move(base), std::move(store), std::move(config)};
  if (table.config.version > 6) listing = table.store->list_folder(table.url(table.config.timeline_folder()));
  table.timeline = Timeline(listing.objects);
  return table;
}

Table reload(const Table& table) {
  std::optional<Table> now = open_table(table.store, table.base, table.name);
  if (!now) refuse("The Hudi table {} is no longer at {}.", table.name, table.base);
  return std::move(*now);
}

}  // namespace freshet::hudi
