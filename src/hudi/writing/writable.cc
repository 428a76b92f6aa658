#include "hudi/writing/writable.h"

#include <re2/re2.h>

#include "base/text.h"
#include "hudi/metadata/metadata_table.h"
#include "hudi/partition_path.h"
#include "hudi/record_key.h"

namespace freshet::hudi {
namespace {

[[noreturn]] void refuse_feature(const Table& table, std::string_view feature) {
  refuse("Cannot write to the Hudi table {}: it has {} ({}). Write it with Spark.", table.name, feature,
         table.url(".hoodie/hoodie.properties"));
}

}  // namespace

void require_writable(const Table& table) {
  const Config& config = table.config;
  if (!config.custom_merger.empty()) refuse_feature(table, "a custom merger, " + config.custom_merger);
  if (config.flag("hoodie.table.cdc.enabled")) refuse_feature(table, "change data capture");
  if (config.drops_partition_columns) refuse_feature(table, "dropped partition columns");
  if (config.flag(kSlashedDatesProperty)) refuse_feature(table, "dates as folders of three levels");
  if (to_upper(config.text("hoodie.index.type")) == "BUCKET") refuse_feature(table, "a bucket index");
  if (to_upper(config.text("hoodie.table.base.file.format", "PARQUET")) != "PARQUET")
    refuse_feature(table, "base files that are not Parquet");
  if (key_generator_of(config) == KeyGenerator::unknown) {
    refuse_feature(table, "the key generator " + config.text("hoodie.table.keygenerator.class",
                                                             config.text("hoodie.table.keygenerator.type")));
  }
  require_known_indexes(table);
}

void require_no_buckets(const Table& table, std::span<const Slice> slices) {
  static const RE2 kBucketId(R"(0000\d{4}-.*)");
  const auto is_bucket = [](const Slice& slice) { return RE2::FullMatch(slice.group.file_id, kBucketId); };
  if ((!slices.empty() && std::ranges::all_of(slices, is_bucket)) ||
      !table.store->list_folder(table.url(".hoodie/.bucket_index/consistent_hashing_metadata")).folders.empty()) {
    refuse("Cannot write to the Hudi table {}: its files show a bucket index. Write it with Spark.", table.name);
  }
}

}  // namespace freshet::hudi
