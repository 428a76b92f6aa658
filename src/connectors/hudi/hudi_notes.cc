#include "connectors/hudi/hudi_notes.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "connectors/lake/properties.h"
#include "hudi/archive.h"

namespace freshet::connectors {
namespace {

constexpr std::string_view kNotesKey = "freshet.state";

// Version 6 does not say which commit came last. So some more are looked at, both by their files' times and their own.
constexpr size_t kCommitsPastFirstNotes = 32;

int64_t revision_in(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (!json.contains("revision")) refuse("The table has a commit with a {} that Freshet did not write.", kNotesKey);
  return json["revision"];
}

std::string latest_notes(const hudi::Table& table) {
  std::string latest;
  const auto consider = [&](const std::string& text) {
    if (latest.empty() || revision_in(text) > revision_in(latest)) latest = text;
  };
  const auto search = [&](const std::vector<const hudi::Instant*>& writes) {
    size_t past_first = 0;
    bool has_found = false;
    for (const hudi::Instant* write : writes | std::views::reverse) {
      if (has_found && (table.config.version > 6 || ++past_first > kCommitsPastFirstNotes)) return true;
      const std::shared_ptr<const hudi::CommitMetadata> commit = read_commit(table, *write);
      const auto found = commit->extra.find(kNotesKey);
      has_found |= found != commit->extra.end();
      if (found != commit->extra.end()) consider(found->second);
    }
    return false;
  };
  std::vector<const hudi::Instant*> writes = table.timeline.completed_writes();
  bool is_certain = search(writes);
  if (table.config.version == 6) {
    std::ranges::sort(writes, {}, &hudi::Instant::time);
    is_certain &= search(writes);
  }
  if (is_certain) return latest;
  for (const hudi::ArchivedValue& archived : archived_values(table, std::string(kNotesKey), revision_in))
    consider(archived.value);
  return latest;
}

void for_each_path(const Fields& fields, const std::string& prefix,
                   const std::function<void(const std::string&, const std::string&)>& visit) {
  for (const Field& field : fields) {
    visit(prefix + to_lower(field.name), std::to_string(std::to_underlying(field.id)));
    for_each_path(field.children, prefix + to_lower(field.name) + ".", visit);
  }
}

}  // namespace

HudiNotes HudiNotes::read(const hudi::Table& table) {
  const std::string text = latest_notes(table);
  if (text.empty()) return {};
  const auto json = nlohmann::json::parse(text);
  return {revision_in(text), json.at("marks"), json.at("next-sequence"), from_micros(json.at("commit-time")),
          json.at("columns")};
}

void HudiNotes::add_to(hudi::Properties& extra) const {
  extra[std::string(kNotesKey)] = nlohmann::json{
      {"revision", revision + 1},
      {"marks", marks},
      {"next-sequence", next_sequence},
      {"commit-time", to_micros(commit_time)},
      {"columns", sources}}.dump();
}

Mark HudiNotes::mark_of(const std::string& job_name) const {
  const std::string text = marks.contains(job_name) ? marks.at(job_name) : "";
  const StoredMark mark = StoredMark::parse(text);
  return {.job = mark.job, .run = mark.run, .text = text, .stream_position = mark.stream_position};
}

Layout HudiNotes::layout_of(const hudi::Schema& schema) const {
  const Fields own(schema.fields.begin() + hudi::kMetaColumns.size(), schema.fields.end());
  nlohmann::json key_map = nlohmann::json::object();
  for_each_path(own, "", [&](const std::string& path, const std::string& id) {
    if (sources.contains(path)) key_map[id] = nlohmann::json::parse(sources.at(path));
  });
  FieldId last_id{};
  for_each_field(schema.fields, [&](const Field& field) { last_id = std::max(last_id, field.id); });
  Layout layout = Layout::from(own, key_map.dump(), last_id);
  // Other writers' files are not Freshet's to rewrite.
  std::ranges::for_each(layout.columns, keep_integers);
  return layout;
}

void HudiNotes::set_layout(const Layout& layout) {
  const auto key_map = nlohmann::json::parse(key_map_of(layout));
  sources.clear();
  for_each_path(layout.fields(), "", [&](const std::string& path, const std::string& id) {
    if (key_map.contains(id)) sources[path] = key_map[id].dump();
  });
}

}  // namespace freshet::connectors
