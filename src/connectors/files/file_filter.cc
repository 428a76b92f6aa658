#include "connectors/files/file_filter.h"

#include <re2/re2.h>

#include <algorithm>

namespace freshet::connectors {
namespace {

using sql::OptionType;

std::shared_ptr<const RE2> compile(const sql::Options& options, std::string_view name) {
  if (!options.has(name) || options.string(name).empty()) return nullptr;
  auto regex = std::make_shared<const RE2>(options.string(name), RE2::Quiet);
  if (!regex->ok()) {
    sql::refuse_at(options.location(name),
                   R"({} is not a regular expression: {}. For all JSON files write '.*\.json'.)", name, regex->error());
  }
  return regex;
}

std::optional<Timestamp> read_time(const sql::Options& options, std::string_view name, Timestamp now) {
  if (!options.has(name) || options.keyword(name) == "BEGINNING") return std::nullopt;
  return options.keyword(name) == "NOW" ? now : options.timestamp(name);
}

// What follows the bucket of an S3 URL, or the first slash of a path.
std::string_view key_of(std::string_view url) { return url.substr(url.find('/', url.find("://") + 3) + 1); }

}  // namespace

const sql::OptionTable& file_filter_options() {
  static const sql::OptionTable table{
      {.name = "FILE_PATTERN", .description = "A regular expression that a file's name or key must match."},
      {.name = "FILE_SUFFIX", .description = "What a file's name must end with."},
      {.name = "DATE_PATTERN",
       .description = "The date that follows the location in each key, such as 'yyyy/MM/dd/HH'. It sets $event_time."},
      {.name = "INITIAL_LOAD_PREFIX", .description = "Files whose keys start so are loaded whatever their date."},
      {.name = "INITIAL_LOAD_PATTERN",
       .description = "Files that match this regular expression are loaded whatever their date."},
      {.name = "START_FROM",
       .type = OptionType::timestamp,
       .keywords = {"BEGINNING", "NOW"},
       .default_value = "BEGINNING",
       .description = "Skips earlier files, by the date in the key or else by the file's time."},
      {.name = "END_AT",
       .type = OptionType::timestamp,
       .keywords = {"NOW"},
       .is_mutable = true,
       .description =
           "Skips files from this time on. With DATE_PATTERN, it skips the folders that start then or later."},
  };
  return table;
}

FileFilter::FileFilter(const SourceSetup& setup, std::string prefix)
    : prefix_(std::move(prefix)),
      file_pattern_(compile(setup.options, "FILE_PATTERN")),
      initial_pattern_(compile(setup.options, "INITIAL_LOAD_PATTERN")),
      start_(read_time(setup.options, "START_FROM", setup.start_now)),
      end_(read_time(setup.options, "END_AT", setup.end_now)) {
  const sql::Options& options = setup.options;
  // A location that is itself inside one of ours was chosen on purpose.
  for (const std::string& own : setup.own_locations) {
    if (own.starts_with(prefix_)) own_locations_.push_back(own);
  }
  if (options.has("FILE_SUFFIX")) suffix_ = options.string("FILE_SUFFIX");
  if (options.has("INITIAL_LOAD_PREFIX")) initial_prefix_ = options.string("INITIAL_LOAD_PREFIX");
  if (options.has("DATE_PATTERN")) {
    date_pattern_ =
        sql::at(options.location("DATE_PATTERN"), [&] { return DatePattern(options.string("DATE_PATTERN")); });
    if (start_) start_ = date_pattern_->period_of(*start_);
  }
}

bool FileFilter::is_data(const storage::ObjectInfo& object) const {
  static const RE2 not_data(R"((^|/)(\.|~\$|(_temporary|_spark_metadata|_delta_log|__MACOSX)/|)"
                            R"((_SUCCESS|_(started|committed)_\d+|_(common_)?metadata|Thumbs\.db|desktop\.ini)$))"
                            R"(|(\._COPYING_|\.(tmp|part|partial|crdownload|inprogress))$)",
                            RE2::Latin1);
  const std::string_view url = object.url;
  const auto holds = [&](const std::string& location) { return url.starts_with(location); };
  if (object.size == 0 || std::ranges::any_of(own_locations_, holds)) return false;
  return url == prefix_ || !RE2::PartialMatch(url.substr(prefix_.rfind('/') + 1), not_data);
}

bool FileFilter::matches(const RE2& pattern, std::string_view url) const {
  const bool is_anchored = pattern.pattern().starts_with('^') || pattern.pattern().ends_with('$');
  const std::string_view forms[] = {url.substr(url.rfind('/') + 1), url.substr(prefix_.size()), key_of(url), url};
  return std::ranges::any_of(forms, [&](std::string_view form) {
    return is_anchored ? RE2::PartialMatch(form, pattern) : RE2::FullMatch(form, pattern);
  });
}

bool FileFilter::is_initial_load(std::string_view url) const {
  if (!initial_prefix_ && !initial_pattern_) return false;
  const std::string start = initial_prefix_.value_or("");
  return (url.substr(prefix_.size()).starts_with(start) || key_of(url).starts_with(start)) &&
         (!initial_pattern_ || matches(*initial_pattern_, url));
}

Judgement FileFilter::judge(const storage::ObjectInfo& object, Timestamp now) const {
  if (!is_data(object)) return {Verdict::not_data};
  if (!object.url.ends_with(suffix_) || (file_pattern_ && !matches(*file_pattern_, object.url))) {
    return {Verdict::wrong_name};
  }
  std::optional<Timestamp> date;
  if (date_pattern_) date = date_pattern_->match(std::string_view(object.url).substr(prefix_.size()));
  if (is_initial_load(object.url)) return {Verdict::input, date};
  if (date_pattern_ && !date) return {Verdict::no_date};

  // S3 cuts a file's time to seconds, so the bound is cut too: a file is never skipped for looking earlier than it is.
  const Timestamp time = date.value_or(object.modified);
  const bool is_early = start_ && time < std::chrono::floor<std::chrono::seconds>(*start_);
  const bool is_late = (end_ && time >= *end_) || (date && *date > now);
  return {is_early || is_late ? Verdict::outside_times : Verdict::input, date};
}

}  // namespace freshet::connectors
