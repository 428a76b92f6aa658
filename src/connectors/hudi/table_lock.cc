#include "connectors/hudi/table_lock.h"

#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "connectors/aws_options.h"
#include "connectors/hudi/lock_options.h"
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
          "as in ALTER CONNECTION {} SET LOCK_PROVIDER = {}; or, if nothing else writes it, SINGLE_WRITER.",
          name_, setup_.catalog, setup_.catalog, is_in_s3_ ? "STORAGE" : "FILESYSTEM");
    }
    if (provider_ == "SINGLE_WRITER") return hudi::single_writer_lock(base_, terms());
    if (provider_ == "FILESYSTEM") {
      if (is_in_s3_) {
        refuse(
            "Cannot write the Hudi table {}: the FILESYSTEM lock does not work in S3. Use STORAGE, DYNAMODB or "
            "ZOOKEEPER in all writers, as in ALTER CONNECTION {} SET LOCK_PROVIDER = STORAGE.",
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

hudi::TakeLock table_lock(const LockSetup& setup, const hudi::Table& table) {
  return TableLocking(setup, table).lock();
}

std::vector<std::string> lock_settings_for_writers(const LockSetup& setup, const hudi::Table& table) {
  return TableLocking(setup, table).settings();
}

}  // namespace freshet::connectors
