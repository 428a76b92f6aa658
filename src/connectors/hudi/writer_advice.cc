#include "connectors/hudi/writer_advice.h"

#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "formats/arrow_file.h"
#include "hudi/writing/rollback.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

using namespace std::chrono_literals;

constexpr size_t kWritesExamined = 20;

bool has_two_level_list(const parquet::schema::Node& node) {
  if (!node.is_group()) return false;
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  if (node.logical_type()->is_list() && group.field_count() == 1) {
    const parquet::schema::Node& repeated = *group.field(0);
    if (!repeated.is_group() || repeated.name() == "array" || repeated.name().ends_with("_tuple")) return true;
  }
  return std::ranges::any_of(std::views::iota(0, group.field_count()),
                             [&](int i) { return has_two_level_list(*group.field(i)); });
}

class Inspection {
 public:
  explicit Inspection(const HudiTable& table) : hudi_(table), table_(table.table) {
    for (const hudi::Instant* write : table_.timeline.completed_writes() | std::views::reverse) {
      if (theirs_.size() < kWritesExamined && !read_commit(table_, *write)->extra.contains(hudi::kWriterKey))
        theirs_.push_back(write);
    }
  }

  std::vector<std::string> findings() {
    if (theirs_.empty()) return {};
    check_metadata_table();
    check_lists();
    check_order();
    check_zone();
    check_lock();
    return std::move(findings_);
  }

 private:
  void report(std::string_view setting, const std::string& evidence) {
    findings_.push_back(std::format("A writer of {} lacks {}: {}.", table_.name, setting, evidence));
  }

  void check_metadata_table() {
    constexpr std::string_view kSetting = "hoodie.metadata.enable=true";
    const bool is_declared = std::ranges::contains(table_.config.list("hoodie.table.metadata.partitions"), "files");
    const auto metadata =
        is_declared ? hudi::open_table(table_.store, table_.url(".hoodie/metadata"), table_.name) : std::nullopt;
    if (!metadata) return report(kSetting, "the table has no metadata table");
    // It began with a listing, which covers the commits before the first that it recorded.
    const std::vector<const hudi::Instant*> known = metadata->timeline.completed_writes();
    const auto first =
        std::ranges::find_if(known, [](const hudi::Instant* write) { return !write->time.starts_with("0000"); });
    for (const hudi::Instant* write : theirs_) {
      if (first != known.end() && write->time > (*first)->time && !metadata->timeline.is_committed(write->time))
        return report(kSetting, std::format("the metadata table has not recorded the commit {}", write->time));
    }
  }

  void check_lists() {
    for (const hudi::Instant* write : theirs_) {
      for (const std::shared_ptr commit = read_commit(table_, *write); const hudi::WriteStat& stat : commit->stats) {
        const auto file = stat.file.ends_with(".parquet")
                              ? table_.store->stat(table_.url(stat.group.partition, stat.file))
                              : std::nullopt;
        if (!file) continue;
        try {
          if (has_two_level_list(*parquet::ReadMetaData(std::make_shared<ArrowFile>(table_.store->open(*file)))
                                      ->schema()
                                      ->group_node()))
            report("parquet.avro.write-old-list-structure=false", std::format("{} has lists of two levels", file->url));
        } catch (const std::exception& error) {
          table_.refuse_file(file->url, error.what());
        }
        return;
      }
    }
  }

  void check_order() {
    const hudi::Instant* earlier = nullptr;
    for (const hudi::Instant& write : table_.timeline.instants()) {
      if (!write.is_write() || write.plan.url.empty()) continue;
      if (earlier && earlier->plan.modified > write.plan.modified + 2s && is_as_written(*earlier) &&
          is_as_written(write)) {
        return report("hoodie.timestamp.ordering.validate.enable=true",
                      std::format("the instant {} was requested after {}", earlier->time, write.time));
      }
      earlier = &write;
    }
  }

  // How much later than its own time an instant's request was stored.
  std::chrono::minutes delay_of(const hudi::Instant& write) const {
    return std::chrono::round<std::chrono::minutes>(
        write.plan.modified - hudi::parse_instant(write.time, table_.config).value_or(Timestamp()));
  }

  // The times of a table's files say nothing once it has been copied.
  bool is_as_written(const hudi::Instant& write) const { return abs(delay_of(write)) < 10min; }

  void check_zone() {
    const hudi::Instant& write = *theirs_.front();
    const std::chrono::minutes delay = delay_of(write);
    if (write.plan.url.empty() || delay == 0min || abs(delay) > 26h || delay % 15min != 0min) return;
    findings_.push_back(
        std::format("A writer of {} seems to be in another time zone: its instant {} was stored at {} here. "
                    "Set TZ to its zone, or instants will be out of order.",
                    table_.name, write.time, hudi::format_instant(write.plan.modified, table_.config)));
  }

  void check_lock() {
    const sql::Options& options = hudi_.locks.options;
    if (!options.has("LOCK_PROVIDER")) return;
    const std::string provider = options.keyword("LOCK_PROVIDER");
    const bool has_lock_object = table_.store->stat(table_.url(".hoodie/.locks/table_lock.json")).has_value();
    if (has_lock_object && provider != "STORAGE" && provider != "SINGLE_WRITER")
      findings_.push_back(
          std::format("A writer of {} uses the storage-based lock, but LOCK_PROVIDER is {}.", table_.name, provider));
    if (!has_lock_object && provider == "STORAGE" && storage::is_s3_url(table_.base))
      report("the storage-based lock provider", "it has committed, but there is no .hoodie/.locks/table_lock.json");
    const auto is_ours = [&](const hudi::Instant* write) {
      return write->time < theirs_.front()->time && read_commit(table_, *write)->extra.contains(hudi::kWriterKey);
    };
    if (provider == "SINGLE_WRITER" && std::ranges::any_of(table_.timeline.completed_writes(), is_ours))
      findings_.push_back(std::format(
          "LOCK_PROVIDER is SINGLE_WRITER, but another writer made the commit {} of {} after one of Freshet's.",
          theirs_.front()->time, table_.name));
  }

  const HudiTable& hudi_;
  const hudi::Table& table_;
  std::vector<const hudi::Instant*> theirs_;  // The latest first.
  std::vector<std::string> findings_;
};

}  // namespace

WriterAdvice advise_writers(const HudiTable& table) {
  WriterAdvice advice{.findings = Inspection(table).findings()};
  const sql::Options& options = table.locks.options;
  if (options.has("LOCK_PROVIDER") && options.keyword("LOCK_PROVIDER") == "SINGLE_WRITER") return advice;
  advice.settings = {"hoodie.metadata.enable=true", "hoodie.timestamp.ordering.validate.enable=true",
                     "parquet.avro.write-old-list-structure=false",
                     "hoodie.write.concurrency.mode=optimistic_concurrency_control",
                     "hoodie.cleaner.policy.failed.writes=LAZY"};
  if (!options.has("LOCK_PROVIDER")) return advice;
  const std::vector<std::string> lock = lock_settings_for_writers(table.locks, table.table);
  if (lock.empty()) {
    advice.findings.push_back(
        std::format("Hudi's own writers cannot take the {} lock of {}, so it keeps out only other Freshet processes.",
                    options.keyword("LOCK_PROVIDER"), table.table.name));
  }
  for (const std::string& setting : lock) {
    if (!std::ranges::contains(advice.settings, setting)) advice.settings.push_back(setting);
  }
  return advice;
}

}  // namespace freshet::connectors
