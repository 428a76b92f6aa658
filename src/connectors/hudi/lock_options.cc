#include "connectors/hudi/lock_options.h"

#include <algorithm>
#include <map>

#include "connectors/option_values.h"

namespace freshet::connectors {
namespace {

// ALTER cannot take an option away, so one that is '', FALSE or 0 SECONDS counts as not given.
bool is_lock_option_given(const sql::Options& options, std::string_view name) {
  const auto option = std::ranges::find(options.list(), name, &sql::Option::name);
  if (option == options.list().end()) return false;
  if (const auto* text = std::get_if<std::string>(&option->value.data)) return !text->empty();
  if (options.table().find(name)->type == sql::OptionType::boolean) return options.boolean(name);
  return options.table().find(name)->type != sql::OptionType::duration || options.duration(name).count() > 0;
}

// Whether its text can be had without reading a variable or a secret.
bool is_lock_option_literal(const sql::Options& options, std::string_view name) {
  return is_lock_option_given(options, name) && written_text(options, name) != nullptr;
}

}  // namespace

const sql::OptionTable& lock_options() {
  using enum sql::OptionType;
  constexpr int64_t kDay = 86'400;
  static const sql::OptionTable table{
      {.name = "LOCK_PROVIDER",
       .type = keyword,
       .keywords = {"STORAGE", "FILESYSTEM", "DYNAMODB", "ZOOKEEPER", "SINGLE_WRITER"},
       .is_mutable = true,
       .description = "The lock that all writers of the Hudi tables share. Without one, they can only be read."},
      {.name = "LOCK_TIMEOUT",
       .type = duration,
       .maximum = kDay,
       .default_value = "10 MINUTES",
       .is_mutable = true,
       .description = "How long a write waits for the lock."},
      {.name = "LOCK_LEASE",
       .type = duration,
       .minimum = 1,
       .maximum = kDay,
       .default_value = "1 MINUTE",
       .is_mutable = true,
       .description = "How long Freshet's lock outlives a process that has died or stalled."},
      {.name = "LOCK_PATH",
       .is_mutable = true,
       .description = "FILESYSTEM: the lock file's folder, absolute or relative to each table. By default `.hoodie`."},
      {.name = "LOCK_EXPIRY",
       .type = duration,
       .maximum = 365 * kDay,
       .default_value = "0 SECONDS",
       .is_mutable = true,
       .description = "FILESYSTEM: the age at which a lock file is deleted. Zero means never."},
      {.name = "LOCK_KEY",
       .is_mutable = true,
       .description = "DYNAMODB and ZOOKEEPER: one key for all tables, instead of each one's `hoodie.table.name`."},
      {.name = "LOCK_IMPLICIT_KEY",
       .type = boolean,
       .default_value = "FALSE",
       .is_mutable = true,
       .description = "DYNAMODB and ZOOKEEPER: derive the key from each table's location."},
      {.name = "LOCK_DYNAMODB_TABLE",
       .is_mutable = true,
       .description = "The table of locks. It is created if missing."},
      {.name = "LOCK_DYNAMODB_REGION",
       .is_mutable = true,
       .description = "Its region. By default the storage connection's, then `AWS_REGION`, then `us-east-1`."},
      {.name = "LOCK_DYNAMODB_ENDPOINT", .is_mutable = true, .description = "Replaces AWS's address for DynamoDB."},
      {.name = "LOCK_ZOOKEEPER_URL", .is_mutable = true, .description = "The servers, as in `zk1:2181,zk2:2181`."},
      {.name = "LOCK_ZOOKEEPER_BASE_PATH", .is_mutable = true, .description = "The node under which the keys are."},
  };
  return table;
}

hudi::ZooKeeperAddress zookeeper_address(const sql::Options& options) {
  std::optional<hudi::ZooKeeperAddress> address = hudi::parse_zookeeper_address(options.string("LOCK_ZOOKEEPER_URL"));
  if (!address) {
    sql::refuse_at(options.location("LOCK_ZOOKEEPER_URL"),
                   "LOCK_ZOOKEEPER_URL must list hosts and ports, as in 'zk1:2181,zk2:2181'.");
  }
  return std::move(*address);
}

std::string zookeeper_base_path(const sql::Options& options) {
  std::string path = options.string("LOCK_ZOOKEEPER_BASE_PATH");
  if (!hudi::is_zookeeper_path(path)) {
    sql::refuse_at(options.location("LOCK_ZOOKEEPER_BASE_PATH"),
                   "LOCK_ZOOKEEPER_BASE_PATH must be a path such as '/hudi/locks', with no final slash.");
  }
  return path;
}

void check_lock_options(const sql::Options& options) {
  static const std::map<std::string_view, std::string_view> providers_by_option{
      {"LOCK_PATH", "FILESYSTEM"},
      {"LOCK_EXPIRY", "FILESYSTEM"},
      {"LOCK_KEY", "DYNAMODB or ZOOKEEPER"},
      {"LOCK_IMPLICIT_KEY", "DYNAMODB or ZOOKEEPER"},
      {"LOCK_DYNAMODB_TABLE", "DYNAMODB"},
      {"LOCK_DYNAMODB_REGION", "DYNAMODB"},
      {"LOCK_DYNAMODB_ENDPOINT", "DYNAMODB"},
      {"LOCK_ZOOKEEPER_URL", "ZOOKEEPER"},
      {"LOCK_ZOOKEEPER_BASE_PATH", "ZOOKEEPER"},
  };
  const std::string provider = options.has("LOCK_PROVIDER") ? options.keyword("LOCK_PROVIDER") : "";
  for (const auto& [name, providers] : providers_by_option) {
    if (is_lock_option_given(options, name) && (provider.empty() || !providers.contains(provider))) {
      sql::refuse_at(options.location(name), "{} applies only with LOCK_PROVIDER = {}.", name, providers);
    }
  }

  const bool is_implicit = options.boolean("LOCK_IMPLICIT_KEY");
  for (const std::string_view name : {"LOCK_KEY", "LOCK_ZOOKEEPER_BASE_PATH"}) {
    if (is_implicit && is_lock_option_given(options, name)) {
      sql::refuse_at(options.location(name), "Give {} or LOCK_IMPLICIT_KEY, not both.", name);
    }
  }
  const auto require = [&](std::string_view name) {
    if (is_lock_option_given(options, name)) return;
    sql::refuse_at(options.location("LOCK_PROVIDER"), "LOCK_PROVIDER = {} needs {}.", provider, name);
  };
  if (provider == "DYNAMODB") require("LOCK_DYNAMODB_TABLE");
  if (provider == "ZOOKEEPER") require("LOCK_ZOOKEEPER_URL");
  if (provider == "ZOOKEEPER" && !is_implicit) require("LOCK_ZOOKEEPER_BASE_PATH");

  if (is_lock_option_literal(options, "LOCK_ZOOKEEPER_URL")) zookeeper_address(options);
  if (is_lock_option_literal(options, "LOCK_ZOOKEEPER_BASE_PATH")) zookeeper_base_path(options);
  if (is_lock_option_literal(options, "LOCK_PATH")) {
    if (const std::string path = options.string("LOCK_PATH"); path.contains("://") && !path.starts_with("file:")) {
      sql::refuse_at(options.location("LOCK_PATH"), "LOCK_PATH must be a folder on local disk.");
    }
  }
}

}  // namespace freshet::connectors
