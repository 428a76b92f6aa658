#include "connectors/files/backlog_builder.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/locations.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

constexpr size_t kFilesNamed = 10;

std::string_view last_part(std::string_view url) { return url.substr(url.rfind('/') + 1); }

// `2 files <what>: a, b. <remedy>`
void report(std::vector<std::string> names, std::string_view what, std::string_view remedy, Backlog& backlog) {
  if (names.empty()) return;
  const auto count = static_cast<int64_t>(names.size());
  std::ranges::sort(names);
  if (names.size() > kFilesNamed) {
    names.resize(kFilesNamed);
    names.emplace_back("and more");
  }
  backlog.errors.push_back(std::format("{} {}: {}. {}", count_of(count, "file"), what, join(names, ", "), remedy));
}

}  // namespace

bool is_same_upload(const storage::ObjectInfo& a, const storage::ObjectInfo& b) {
  // S3 gives an object's time to the second, except in listings.
  using std::chrono::seconds;
  return a.version == b.version && floor<seconds>(a.modified) == floor<seconds>(b.modified);
}

BacklogBuilder::BacklogBuilder(const std::string& prefix, const ChangeRules& rules,
                               std::span<const ledger::InputRecord> loaded)
    : prefix_(prefix), rules_(rules) {
  loaded_by_url_.reserve(loaded.size());
  for (const ledger::InputRecord& record : loaded) {
    loaded_by_url_.emplace(record.url, &record);
    if (!record.url.starts_with(prefix)) loaded_elsewhere_.emplace(last_part(record.url), &record);
  }
}

bool BacklogBuilder::is_loaded_version(const ledger::InputRecord& loaded, const storage::ObjectInfo& object) const {
  if (loaded.version.empty()) {
    return loaded.size == object.size && to_millis(loaded.modified) == to_millis(object.modified);
  }
  if (rules_.deletes_files) return is_same_upload({.modified = loaded.modified, .version = loaded.version}, object);
  return loaded.version == object.version;
}

bool BacklogBuilder::was_loaded_elsewhere(const storage::ObjectInfo& object) const {
  const std::string_view below_folder = std::string_view(object.url).substr(prefix_.rfind('/'));
  const auto [first, last] = loaded_elsewhere_.equal_range(last_part(object.url));
  return std::any_of(first, last, [&](const auto& entry) {
    return entry.second->size == object.size && entry.second->url.ends_with(below_folder);
  });
}

void BacklogBuilder::add(storage::ObjectInfo object, const Judgement& judgement) {
  ++backlog_.listing.listed;
  const std::string exact_name = file_name_of(object.url);
  std::string name = escape_invalid_utf8(exact_name);
  if (std::string& example = examples_[judgement.verdict]; example.empty() || name < example) example = name;

  const auto found = loaded_by_url_.find(object.url);
  const ledger::InputRecord* earlier = found == loaded_by_url_.end() ? nullptr : found->second;
  const bool is_loaded = earlier && is_loaded_version(*earlier, object);
  // A change counts even if it makes the file empty, or moves its time past END_AT.
  const bool has_changed = earlier && !is_loaded && !rules_.deletes_files && judgement.verdict != Verdict::wrong_name;
  if (judgement.verdict != Verdict::input && !has_changed) return;

  ++backlog_.listing.matched;
  Input input{std::move(object), std::move(name), judgement.event_time};
  if (is_loaded || (has_changed && rules_.on_change != "RELOAD")) {
    ++backlog_.listing.already_loaded;
    input.has_bare_rejects = earlier->has_bare_rejects;
    if (has_changed && rules_.on_change == "FAIL") changed_.push_back(input.name);
    if (rules_.deletes_files) backlog_.leftover.push_back(std::move(input));
  } else if (input.name != exact_name) {
    misnamed_.push_back(std::move(input.name));
  } else if (!earlier && was_loaded_elsewhere(input.object)) {
    copies_.push_back(std::move(input.name));
  } else {
    input.replaces_rows = has_changed;
    backlog_.pending.push_back(std::move(input));
  }
}

Backlog BacklogBuilder::finish() && {
  std::ranges::sort(backlog_.pending, {}, [](const Input& input) { return std::tie(input.event_time, input.name); });
  if (backlog_.listing.matched == 0) {
    if (std::string reason = why_nothing_matched(); !reason.empty()) backlog_.warnings.push_back(std::move(reason));
  }
  report(std::move(changed_), "changed after being loaded",
         "To replace the rows that were loaded, REPLAY the run or use ALTER JOB ... SET ON_FILE_CHANGE = RELOAD; to "
         "keep them, IGNORE.",
         backlog_);
  report(std::move(copies_), "not loaded, for having the name and size of one from the job's earlier location",
         "To load everything here, drop the job and create it again with ON_EXISTING_ROWS = RELOAD or APPEND.",
         backlog_);
  report(std::move(misnamed_), "not loaded, for having a name that is not UTF-8", "Rename each.", backlog_);
  return std::move(backlog_);
}

std::string BacklogBuilder::why_nothing_matched() const {
  const std::string location = file_name_of(prefix_);
  if (examples_.empty()) {
    std::error_code unreadable;
    if (!storage::is_s3_url(prefix_) && !std::filesystem::exists(location, unreadable)) {
      return std::format("The folder {} does not exist.", location);
    }
    return rules_.deletes_files ? "" : std::format("There are no files at {}.", location);
  }
  // The test that a file fails last says most.
  const auto& [verdict, example] = *examples_.rbegin();
  switch (verdict) {
    case Verdict::wrong_name:
      return std::format("No file matches FILE_PATTERN or FILE_SUFFIX. One of the files is {}.", example);
    case Verdict::no_date:
      return std::format("No file matches DATE_PATTERN right after {}. One of the files is {}.", location, example);
    case Verdict::outside_times:
      return std::format("Every file is before START_FROM, past END_AT or dated in the future, such as {}.", example);
    default:
      return rules_.deletes_files ? "" : std::format("Every file is empty, hidden or a marker, such as {}.", example);
  }
}

}  // namespace freshet::connectors
