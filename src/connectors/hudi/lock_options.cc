#include "connectors/hudi/lock_options.h"

#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "connectors/aws_options.h"
#include "connectors/option_values.h"
#include "hudi/locks/dynamodb_lock.h"
#include "hudi/locks/file_system_lock.h"
#include "hudi/locks/implicit_key.h"
#include "hudi/locks/single_writer_lock.h"
#include "hudi/locks/storage_lock.h"
#include "hudi/locks/zookeeper_lock.h"
#include "storage/url.h"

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

// Puts off reading a connection, which may fetch secrets, until the lock is first wanted.
hudi::TakeLock on_first_use(std::function<hudi::TakeLock()> make) {
  struct Made {
    std::mutex mutex;
    hudi::TakeLock take;
  };
  return [make = std::move(make), made = std::make_shared<Made>()] {
    if (const std::scoped_lock guard(made->mutex); !made->take) made->take = make();
    return made->take();
  };
}

// The options of a catalog, as they apply to one of its tables.
class TableLocking {
 public:
  TableLocking(LockSetup setup, const hudi::Table& table)
      : setup_(std::move(setup)),
        options_(with_secrets(setup_.options)),
        provider_(options_.has("LOCK_PROVIDER") ? options_.keyword("LOCK_PROVIDER") : ""),
        name_(table.name),
        base_(table.base),
        own_name_(table.config.text("hoodie.table.name")),
        is_in_s3_(storage::is_s3_url(base_)) {}

  hudi::TakeLock lock() const {
    if (provider_.empty()) {
      refuse(
          "Cannot write the Hudi table {}: {} has no lock provider. Name the one that the table's other writers use, "
          "as "
          "in ALTER CONNECTION {} SET LOCK_PROVIDER = {}; or, if nothing else writes it, SINGLE_WRITER.",
          name_, setup_.catalog, setup_.catalog, is_in_s3_ ? "STORAGE" : "FILESYSTEM");
    }
    if (provider_ == "SINGLE_WRITER") return hudi::single_writer_lock(base_, terms());
    if (provider_ == "FILESYSTEM") {
      if (is_in_s3_) {
        refuse(
            "Cannot write the Hudi table {}: the FILESYSTEM lock does not work in S3. Use STORAGE, DYNAMODB or "
            "ZOOKEEPER "
            "in all writers, as in ALTER CONNECTION {} SET LOCK_PROVIDER = STORAGE.",
            name_, setup_.catalog);
      }
      return hudi::file_system_lock(folder(), options_.duration("LOCK_EXPIRY"), terms());
    }
    return on_first_use([*this] { return lock_in_service(); });
  }

  std::vector<std::string> settings() const {
    const auto setting = [](std::string_view key, const auto& value) {
      return std::format("hoodie.write.lock.{}={}", key, value);
    };
    const std::string core = setting("provider", "org.apache.hudi.client.transaction.lock.");
    const std::string aws = setting("provider", "org.apache.hudi.aws.transaction.lock.");
    const std::string hashed_path = "hoodie.base.path=" + base_;
    if (provider_ == "STORAGE" && is_in_s3_) return {core + "StorageBasedLockProvider"};
    if (provider_ == "FILESYSTEM" && !is_in_s3_) {
      const auto expiry = std::chrono::ceil<std::chrono::minutes>(options_.duration("LOCK_EXPIRY"));
      return {core + "FileSystemBasedLockProvider", setting("filesystem.path", storage::file_url(folder())),
              setting("filesystem.expire", expiry.count())};
    }
    if (provider_ == "ZOOKEEPER") {
      const std::string url = setting("zookeeper.url", text("LOCK_ZOOKEEPER_URL"));
      if (is_implicit()) return {core + "ZookeeperBasedImplicitBasePathLockProvider", url, hashed_path};
      return {core + "ZookeeperBasedLockProvider", url, setting("zookeeper.base_path", zookeeper_base_path(options_)),
              setting("zookeeper.lock_key", key())};
    }
    if (provider_ != "DYNAMODB") return {};
    const hudi::DynamoDbPlace place = dynamodb_place();
    std::vector<std::string> lines{
        aws + (is_implicit() ? "DynamoDBBasedImplicitPartitionKeyLockProvider" : "DynamoDBBasedLockProvider"),
        setting("dynamodb.table", place.table), setting("dynamodb.region", place.aws.region),
        is_implicit() ? hashed_path : setting("dynamodb.partition_key", place.key)};
    if (!place.aws.endpoint.empty()) lines.push_back(setting("dynamodb.endpoint_url", place.aws.endpoint));
    return lines;
  }

 private:
  std::string text(std::string_view name) const { return text_option(options_, name); }
  bool is_implicit() const { return options_.boolean("LOCK_IMPLICIT_KEY"); }
  hudi::LockTerms terms() const { return {name_, options_.duration("LOCK_TIMEOUT"), options_.duration("LOCK_LEASE")}; }
  storage::S3Options s3() const { return setup_.connections->s3_options_of(setup_.storage_connection); }

  std::filesystem::path folder() const {
    const std::string path = text("LOCK_PATH");
    return storage::local_path(base_) / (path.starts_with("file:") ? storage::local_path(path).string()
                                         : path.empty()            ? ".hoodie"
                                                                   : path);
  }

  std::string key() const {
    if (is_implicit()) return hudi::implicit_lock_key(base_);
    if (std::string chosen = text("LOCK_KEY"); !chosen.empty()) return chosen;
    if (own_name_.empty()) refuse("Cannot lock the Hudi table {}: it has no hoodie.table.name. Set LOCK_KEY.", name_);
    return own_name_;
  }

  hudi::DynamoDbPlace dynamodb_place() const {
    aws::Settings settings = s3().aws;
    settings.endpoint = text("LOCK_DYNAMODB_ENDPOINT");
    if (std::string region = text("LOCK_DYNAMODB_REGION"); !region.empty()) settings.region = std::move(region);
    if (settings.region.empty()) {
      const char* region = std::getenv("AWS_REGION");  // Hudi looks no further, so neither may we.
      settings.region = region != nullptr && *region != '\0' ? region : "us-east-1";
    }
    return {std::move(settings), text("LOCK_DYNAMODB_TABLE"), key()};
  }

  hudi::TakeLock lock_in_service() const {
    if (provider_ == "DYNAMODB") return hudi::dynamodb_lock(dynamodb_place(), terms());
    if (provider_ == "STORAGE") {
      const std::string url = storage::join_url(base_, hudi::kStorageLockFile);
      return hudi::storage_lock(hudi::lock_object(url, is_in_s3_ ? s3() : storage::S3Options()), url, terms());
    }
    const std::string path = is_implicit() ? std::format("/tmp/{}/lock_key", key())
                                           : std::format("{}/{}", zookeeper_base_path(options_), key());
    if (!hudi::is_zookeeper_path(path)) {
      refuse("Cannot lock the Hudi table {}: {} is not a ZooKeeper path. Check LOCK_KEY.", name_, path);
    }
    return hudi::zookeeper_lock(zookeeper_address(options_), path, terms());
  }

  LockSetup setup_;
  sql::Options options_;
  std::string provider_;
  std::string name_;
  std::string base_;
  std::string own_name_;  // As Hudi's writers know it.
  bool is_in_s3_;
};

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

hudi::TakeLock table_lock(const LockSetup& setup, const hudi::Table& table) {
  return TableLocking(setup, table).lock();
}

std::vector<std::string> lock_settings_for_writers(const LockSetup& setup, const hudi::Table& table) {
  return TableLocking(setup, table).settings();
}

}  // namespace freshet::connectors
