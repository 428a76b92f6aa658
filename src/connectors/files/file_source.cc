#include "connectors/files/file_source.h"

#include <algorithm>
#include <mutex>

#include "base/failpoint.h"
#include "base/parallel.h"
#include "connectors/content_options.h"
#include "connectors/files/backlog_builder.h"
#include "connectors/files/file_filter.h"
#include "connectors/files/watchers.h"
#include "connectors/locations.h"
#include "storage/prefetch.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

namespace fs = std::filesystem;
using sql::OptionType;

constexpr size_t kRemoteDeletesAtOnce = 32;

sql::OptionTable file_options() {
  return file_filter_options() + content_options() + watch_options() +
         sql::OptionTable{
             {.name = "ON_FILE_CHANGE",
              .type = OptionType::keyword,
              .keywords = {"FAIL", "RELOAD", "IGNORE"},
              .default_value = "FAIL",
              .is_mutable = true,
              .description = "What to do when a loaded file changes. RELOAD replaces its rows."},
             {.name = "DELETE_FILES_AFTER_LOAD",
              .type = OptionType::boolean,
              .default_value = "FALSE",
              .description = "Deletes each file once its rows are committed."},
         };
}

class CountingReader final : public storage::RemoteReader {
 public:
  CountingReader(std::shared_ptr<storage::ObjectReader> reader, std::function<void(int64_t)> on_read)
      : reader_(std::move(reader)), on_read_(std::move(on_read)) {}

  int64_t size() const override { return reader_->size(); }
  void read(int64_t offset, std::span<char> out) override {
    reader_->read(offset, out);
    on_read_(static_cast<int64_t>(out.size()));
  }
  void expect(std::vector<storage::ByteRange> ranges) override {
    if (auto* remote = dynamic_cast<RemoteReader*>(reader_.get())) remote->expect(std::move(ranges));
  }

 private:
  std::shared_ptr<storage::ObjectReader> reader_;
  std::function<void(int64_t)> on_read_;
};

class FileSource final : public WatchedSource {
 public:
  FileSource(const SourceSetup& setup, std::string prefix, bool is_one_file, Connections& connections)
      : setup_(setup),
        connections_(connections),
        prefix_(std::move(prefix)),
        is_one_file_(is_one_file),
        filter_(setup, prefix_),
        read_options_(read_options(setup.options)),
        rules_(setup.options),
        store_(connections.store(setup.connection, prefix_)),
        reading_(store_) {}

  std::string location() const override { return file_name_of(prefix_); }

  Backlog poll(std::span<const ledger::InputRecord> loaded) override {
    const Timestamp time = now();
    BacklogBuilder builder(prefix_, rules_, loaded);
    store_->list(prefix_, [&](storage::ObjectInfo object) {
      if (is_one_file_ && object.url != prefix_) return true;
      const Judgement judgement = filter_.judge(object, time);
      builder.add(std::move(object), judgement);
      return true;
    });
    Backlog backlog = std::move(builder).finish();
    backlog.ended = filter_.has_ended(time);
    return backlog;
  }

  std::unique_ptr<Watcher> watch() override {
    return is_one_file_ ? nullptr : watcher_for(setup_, prefix_, connections_);
  }

  Backlog poll_among(std::vector<storage::ObjectInfo> objects, std::span<const ledger::InputRecord> loaded) override {
    const Timestamp time = now();
    BacklogBuilder builder(prefix_, rules_, loaded);
    for (storage::ObjectInfo& object : objects) {
      const Judgement judgement = filter_.judge(object, time);
      builder.add(std::move(object), judgement);
    }
    Backlog backlog = std::move(builder).finish();
    backlog.ended = filter_.has_ended(time);
    backlog.warnings.clear();  // That nothing matched is no news here.
    return backlog;
  }

  void expect(std::span<const storage::ObjectInfo> objects, int64_t memory) override {
    std::vector<storage::PlannedRead> plan;
    plan.reserve(objects.size());
    for (const storage::ObjectInfo& object : objects)
      plan.push_back({object, {0, std::min(object.size, storage::kLargestFetch)}});
    reading_ = storage::prefetching(store_, std::move(plan), memory);
  }

  OpenedFile open(const Input& input, std::function<void(int64_t)> on_read) override {
    auto reader = std::make_shared<CountingReader>(reading_->open(input.object), std::move(on_read));
    return open_file(std::move(reader), input.object.url, read_options_);
  }

  Release release(std::span<const Input> inputs) override {
    Release release;
    if (!rules_.deletes_files) return release;
    std::vector<const storage::ObjectInfo*> objects;
    for (const Input& input : inputs) {
      if (input.has_bare_rejects) {
        release.warnings.push_back(
            std::format("{} is not deleted, as it holds the only copy of its rejected records.", input.name));
      } else {
        objects.push_back(&input.object);
      }
    }
    std::mutex mutex;
    // Not in batches, which would leave longer for a file to be written again between the look and the deletion.
    parallel_for(objects.size(), storage::is_s3_url(prefix_) ? kRemoteDeletesAtOnce : 1, [&](size_t i) {
      const storage::ObjectInfo& object = *objects[i];
      // A file that was written again since it was loaded is new input.
      const std::optional<storage::ObjectInfo> current = store_->stat(object.url);
      if (!current || !is_same_upload(*current, object)) return;
      failpoint("source.before_delete");
      store_->remove({&object.url, 1});
      failpoint("source.after_delete");
      const std::scoped_lock lock(mutex);
      release.deleted_urls.push_back(object.url);
    });
    return release;
  }

 private:
  SourceSetup setup_;
  Connections& connections_;
  std::string prefix_;
  bool is_one_file_;
  FileFilter filter_;
  ReadOptions read_options_;
  ChangeRules rules_;
  std::shared_ptr<storage::ObjectStore> store_;
  std::shared_ptr<storage::ObjectStore> reading_;  // The same, fetching ahead of what is opened.
};

void check_file_options(const sql::Options& options) {
  read_options(options);
  FileFilter({.options = options}, "");
}

std::string location_without_wildcards(const sql::Options& options, std::string_view name) {
  std::string location = options.string(name);
  if (location.contains('*')) {
    sql::refuse_at(options.location(name),
                   R"({} takes no wildcards. Name the folder, and add FILE_PATTERN = '.*\.json' or the like.)", name);
  }
  return location;
}

sql::OptionList resolve_local(const sql::Options& options, const fs::path& folder) {
  check_file_options(options);
  sql::OptionList list = options.list();
  auto& value = std::ranges::find(list, "LOCATION", &sql::Option::name)->value.data;
  if (std::holds_alternative<sql::Reference>(value)) return list;
  const std::string location = location_without_wildcards(options, "LOCATION");
  if (storage::is_s3_url(location)) {
    sql::refuse_at(options.location("LOCATION"),
                   "FILES reads local files. For S3 write COPY FROM S3 and a connection.");
  }
  value = sql::at(options.location("LOCATION"), [&] { return absolute_location(location, folder); });
  return list;
}

std::unique_ptr<Source> open_local(const SourceSetup& setup, Connections& connections) {
  const fs::path path = absolute_location(setup.options.string("LOCATION"), {});
  std::error_code unreadable;
  const bool is_one_file = fs::is_regular_file(path, unreadable);
  return std::make_unique<FileSource>(setup, storage::file_url(is_one_file ? path : path / ""), is_one_file,
                                      connections);
}

std::string s3_prefix(const sql::Options& options) {
  if (options.has("LOCATION")) {
    const std::string url = location_without_wildcards(options, "LOCATION");
    if (!storage::is_s3_url(url)) sql::refuse_at(options.location("LOCATION"), "LOCATION must start with s3://.");
    const storage::S3Location location = storage::split_s3_url(url);
    return storage::s3_url(location.bucket, location.key);
  }
  const std::string bucket = options.string("BUCKET");
  if (bucket.empty() || bucket.contains('/')) {
    sql::refuse_at(options.location("BUCKET"), "BUCKET takes only the bucket's name. Put a whole URL in LOCATION.");
  }
  const std::string prefix = options.has("PREFIX") ? location_without_wildcards(options, "PREFIX") : "";
  return storage::s3_url(bucket, prefix.starts_with('/') ? prefix.substr(1) : prefix);
}

sql::OptionList resolve_s3(const sql::Options& options, const fs::path& /*folder*/) {
  check_file_options(options);
  if (options.has("LOCATION") == options.has("BUCKET") || (options.has("LOCATION") && options.has("PREFIX"))) {
    sql::refuse_at(options.location("LOCATION"), "An S3 source needs either LOCATION, or BUCKET and perhaps PREFIX.");
  }
  const auto is_reference = [](const sql::Option& option) {
    return std::holds_alternative<sql::Reference>(option.value.data);
  };
  if (std::ranges::none_of(options.list(), is_reference)) s3_prefix(options);
  return options.list();
}

std::unique_ptr<Source> open_s3(const SourceSetup& setup, Connections& connections) {
  return std::make_unique<FileSource>(setup, s3_prefix(setup.options), false, connections);
}

}  // namespace

SourceKind local_files_kind() {
  const sql::OptionTable own{{.name = "LOCATION",
                              .required = true,
                              .in_source_clause = true,
                              .description = "A folder, which is read at every depth, or one file."}};
  return {.name = "FILES", .options = own + file_options(), .resolve = resolve_local, .open = open_local};
}

SourceKind s3_files_kind() {
  const sql::OptionTable own{
      {.name = "LOCATION",
       .in_source_clause = true,
       .description = "s3://bucket/prefix. Every key that starts so is read."},
      {.name = "BUCKET", .in_source_clause = true, .description = "Instead of LOCATION."},
      {.name = "PREFIX", .in_source_clause = true, .description = "Goes with BUCKET."},
  };
  return {.name = "S3",
          .connection_kind = "S3",
          .options = own + notification_options() + file_options(),
          .resolve = resolve_s3,
          .open = open_s3};
}

}  // namespace freshet::connectors
