#include "connectors/files/file_output.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/failpoint.h"
#include "connectors/locations.h"
#include "connectors/option_values.h"
#include "storage/url.h"

namespace freshet::connectors {

namespace {

void sync_and_rename(const std::filesystem::path& from, const std::filesystem::path& to, std::error_code& error) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(from.c_str(), "rb"), std::fclose);
  if (!file || fsync(fileno(file.get())) != 0) refuse("Cannot write {}: {}.", from.string(), std::strerror(errno));
  std::filesystem::rename(from, to, error);
}

// Across file systems the file is first copied under a hidden name, which a retry uses again.
void move_whole(const std::filesystem::path& staged, const std::filesystem::path& path) {
  std::error_code error;
  sync_and_rename(staged, path, error);
  if (error == std::errc::cross_device_link) {
    const std::filesystem::path hidden = path.parent_path() / std::format(".{}.partial", path.filename().string());
    std::filesystem::copy_file(staged, hidden, std::filesystem::copy_options::overwrite_existing, error);
    if (!error) sync_and_rename(hidden, path, error);
  }
  if (error) refuse("Cannot write {}: {}.", path.string(), error.message());
}

}  // namespace

const sql::OptionTable& file_output_options() {
  using sql::OptionType;
  static const sql::OptionTable delimited{
      {.name = "HEADERLESS", .type = OptionType::boolean, .description = "Leaves out the line of column names."},
      {.name = "ESCAPE_FORMULAS",
       .type = OptionType::boolean,
       .description = "Puts ' before text that a spreadsheet would take for a formula."}};
  static const sql::OptionTable table{
      {.name = "LOCATION", .in_source_clause = true, .description = "The folder to write to."},
      {.name = "BUCKET",
       .in_source_clause = true,
       .description = "With PREFIX, the older spelling of LOCATION for S3."},
      {.name = "PREFIX", .in_source_clause = true, .description = "The folder within BUCKET."},
      {.name = "FILE_FORMAT",
       .type = OptionType::group,
       .variants = {{"CSV",
                     sql::OptionTable{
                         {.name = "DELIMITER", .default_value = "','", .description = "What separates values."}} +
                         delimited},
                    {"TSV", delimited},
                    {"JSON"},
                    {"PARQUET"}},
       .required = true,
       .description = "JSON is one object a line."},
      {.name = "COMPRESSION",
       .type = OptionType::keyword,
       .keywords = {"NONE", "GZIP", "SNAPPY", "ZSTD"},
       .default_value = "NONE",
       .description = "SNAPPY is for Parquet alone."},
      {.name = "DATE_PATTERN",
       .default_value = "'yyyy/MM/dd/HH/mm'",
       .description = "The folder of a window's rows, made from the window's end."},
      {.name = "OUTPUT_OFFSET",
       .type = OptionType::duration,
       .minimum = std::numeric_limits<int64_t>::min(),
       .description = "Is added to that time, and may be negative."},
  };
  return table;
}

sql::OptionList resolve_file_output(const std::string& kind, const sql::Options& options,
                                    const std::filesystem::path& folder) {
  const std::string format = output_format(options);
  if (options.keyword("COMPRESSION") == "SNAPPY" && format != "PARQUET") {
    sql::refuse_at(options.location("COMPRESSION"), "{} files take GZIP or ZSTD.", format);
  }
  if (format == "CSV") {
    const std::string delimiter = options.group("FILE_FORMAT").string("DELIMITER");
    if (delimiter.empty() || delimiter.find_first_of("\"\r\n") != std::string::npos) {
      sql::refuse_at(options.location("FILE_FORMAT"), "DELIMITER cannot be empty, or have a quote or a line break.");
    }
  }
  sql::at(options.location("DATE_PATTERN"), [&] { DatePattern(options.string("DATE_PATTERN")); });
  if (options.has("LOCATION") == options.has("BUCKET") || (options.has("PREFIX") && !options.has("BUCKET"))) {
    refuse("Say where the files go: write LOCATION{}.", kind == "S3" ? ", or else BUCKET and PREFIX" : "");
  }
  sql::OptionList list = options.list();
  const auto location = std::ranges::find(list, "LOCATION", &sql::Option::name);
  if (location != list.end() && std::holds_alternative<sql::Reference>(location->value.data)) return list;
  if (storage::is_s3_url(file_output_location(options)) != (kind == "S3")) {
    sql::refuse_at(options.location("LOCATION"),
                   "INSERT INTO S3 takes s3://bucket/prefix, and INSERT INTO FILES a local folder.");
  }
  if (kind != "S3") location->value.data = absolute_location(options.string("LOCATION"), folder);
  return list;
}

std::string file_output_location(const sql::Options& options) {
  std::string location = options.has("LOCATION")
                             ? options.string("LOCATION")
                             : storage::join_url("s3://" + options.string("BUCKET"), text_option(options, "PREFIX"));
  return location.ends_with('/') ? location : location + "/";
}

FileOutput::FileOutput(const sql::Options& options, std::shared_ptr<storage::ObjectStore> store,
                       std::filesystem::path scratch, std::string name, Fields fields)
    : options_(options),
      folders_(options.string("DATE_PATTERN")),
      location_(url_of(file_output_location(options))),
      store_(std::move(store)),
      scratch_(std::move(scratch)),
      name_(std::move(name) + output_extension(options)),
      fields_(std::move(fields)) {}

void FileOutput::write(Timestamp window_end, const Batch& batch) {
  if (options_.has("OUTPUT_OFFSET")) window_end += options_.duration("OUTPUT_OFFSET");
  std::string url = storage::join_url(storage::join_url(location_, folders_.format(window_end)), name_);
  if (files_.empty() || files_.back().url != url) {
    close();
    const File& file = files_.emplace_back(scratch_ / std::format("output-{}", files_.size()), std::move(url));
    std::filesystem::remove(file.staged);
    encoder_ = open_output_encoder(file.staged, fields_, options_);
  }
  encoder_->write(*batch);
}

int64_t FileOutput::close() {
  if (encoder_) rows_ += std::exchange(encoder_, nullptr)->finish();
  return rows_;
}

void FileOutput::publish() {
  for (auto& [staged, url] : files_) {
    failpoint("output.before_publish");
    if (!storage::is_s3_url(url)) {
      const std::filesystem::path path = store_->staging_path(url, scratch_);
      move_whole(staged, path);
      staged = path;
    }
    store_->publish(staged, url);
    failpoint("output.after_publish");
  }
}

}  // namespace freshet::connectors
