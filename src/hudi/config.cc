#include "hudi/config.h"

#include <zlib.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace freshet::hudi {
namespace {

// The escapes that mean anything are also JSON's.
std::string unescaped(std::string_view text) {
  std::string quoted = "\"";
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '\\' && i + 1 < text.size();
    const char c = text[is_escape ? ++i : i];
    if (c == '\t') {
      quoted += "\\t";
      continue;
    }
    if (c == '"' || c == '\\' || (is_escape && std::string_view("tnrfu").contains(c))) quoted += '\\';
    quoted += c;
  }
  const auto parsed = nlohmann::json::parse(quoted + '"', nullptr, false);
  return parsed.is_string() ? parsed.get<std::string>() : std::string(text);
}

std::string escaped(std::string_view text) {
  const std::string quoted = nlohmann::json(text).dump(-1, ' ', true);
  std::string result;
  for (const char c : std::string_view(quoted).substr(1, quoted.size() - 2)) {
    if (std::string_view("=:#!").contains(c) || (c == ' ' && result.empty())) result += '\\';
    result += c;
  }
  return result;
}

void add_entry(std::string_view line, Properties& properties) {
  size_t end = 0;
  while (end < line.size() && line[end] != '=' && line[end] != ':' && !is_space(line[end]))
    end += line[end] == '\\' ? 2 : 1;
  std::string_view value = trim(line.substr(std::min(end, line.size())));
  if (value.starts_with('=') || value.starts_with(':')) value = trim(value.substr(1));
  properties[unescaped(line.substr(0, end))] = unescaped(value);
}

// Empty if the table says nothing of merging.
std::string merge_mode_of(const Config& config, std::string& custom) {
  std::string mode = config.text("hoodie.record.merge.mode");
  const std::string payload =
      config.text("hoodie.compaction.payload.class", config.text("hoodie.table.legacy.payload.class"));
  const std::string name = payload.substr(payload.rfind('.') + 1);
  if (name == "OverwriteWithLatestAvroPayload") {
    if (mode.empty() || mode == "CUSTOM") mode = "COMMIT_TIME_ORDERING";
  } else if (name == "DefaultHoodieRecordPayload" || name == "EventTimeAvroPayload") {
    if (mode.empty() || mode == "CUSTOM") mode = "EVENT_TIME_ORDERING";
  } else if (!payload.empty()) {
    custom = "the payload class " + payload;
  }
  const std::string strategy =
      config.text("hoodie.record.merge.strategy.id", config.text("hoodie.compaction.record.merger.strategy"));
  if (!strategy.empty() && strategy != kEventTimeStrategy && strategy != kCommitTimeStrategy &&
      strategy != kPayloadStrategy) {
    custom = "the merge strategy " + strategy;
  }
  if (custom.empty() && !mode.empty() && mode != "COMMIT_TIME_ORDERING" && mode != "EVENT_TIME_ORDERING")
    custom = "the merge mode " + mode;
  for (const auto& [key, value] : config.properties) {
    const bool is_partial = key == "hoodie.table.partial.update.mode" && !value.empty() && value != "NONE";
    if (custom.empty() && (is_partial || key.starts_with("hoodie.record.merge.property.")))
      custom = std::format("{}={}", key, value);
  }
  return mode;
}

}  // namespace

Properties parse_properties(std::string_view text) {
  Properties properties;
  std::string entry;
  for (const auto piece : text | std::views::split('\n')) {
    const std::string_view line = trim(std::string_view(piece));
    if (entry.empty() && (line.empty() || line[0] == '#' || line[0] == '!')) continue;
    entry += line;
    if (const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1); backslashes % 2 == 1) {
      entry.pop_back();
    } else {
      add_entry(std::exchange(entry, ""), properties);
    }
  }
  if (!entry.empty()) add_entry(entry, properties);
  return properties;
}

std::string format_properties(const Properties& properties) {
  std::string text;
  for (const auto& [key, value] : properties) text += std::format("{}={}\n", escaped(key), escaped(value));
  return text;
}

std::string table_checksum(std::string_view database, std::string_view table) {
  const std::string name = std::format("{}.{}", database, table);
  return std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
}

Config::Config(Properties stored, std::string_view subject) : properties(std::move(stored)) {
  const std::string stated = text("hoodie.table.version", "0");
  if (stated != "6" && stated != "8" && stated != "9")
    refuse("{}: it has table version {}, and Freshet reads versions 6, 8 and 9.", subject, stated);
  version = std::stoi(stated);
  if (const std::string format = text("hoodie.table.base.file.format", "PARQUET");
      to_upper(format) != "PARQUET" && format != "HFILE")
    refuse("{}: its base files are {}, and Freshet reads only Parquet.", subject, format);
  if (const std::string format = text("hoodie.table.format", "native"); format != "native")
    refuse("{}: its timeline has the format {}, and Freshet reads only the native one.", subject, format);
  if (!text("hoodie.bootstrap.base.path").empty())
    refuse("{}: it is a bootstrapped table, whose rows lie in other files.", subject);

  is_merge_on_read = text("hoodie.table.type") == "MERGE_ON_READ";
  has_meta_fields = flag("hoodie.populate.meta.fields", true);
  drops_partition_columns = flag("hoodie.datasource.write.drop.partition.columns");
  key_fields = list("hoodie.table.recordkey.fields");
  for (const std::string& field : list("hoodie.table.partition.fields"))
    partition_fields.push_back(field.substr(0, field.find(':')));
  if (merge_mode_of(*this, custom_merger) == "COMMIT_TIME_ORDERING") {
    orders_only_logs = version == 6 && is_merge_on_read;
    if (!orders_only_logs) return;
  }
  ordering_fields = list("hoodie.table.ordering.fields");
  if (ordering_fields.empty()) ordering_fields = list("hoodie.table.precombine.field");
}

std::string Config::text(std::string_view key, std::string_view otherwise) const {
  const auto found = properties.find(key);
  return found == properties.end() || found->second.empty() ? std::string(otherwise) : found->second;
}

bool Config::flag(std::string_view key, bool otherwise) const {
  return equals_ignoring_case(text(key, otherwise ? "true" : "false"), "true");
}

std::vector<std::string> Config::list(std::string_view key) const {
  std::vector<std::string> items;
  for (const std::string all = text(key); const auto item : all | std::views::split(',')) {
    if (!trim(std::string_view(item)).empty()) items.emplace_back(trim(std::string_view(item)));
  }
  return items;
}

std::string Config::timeline_folder() const {
  return version == 6 ? ".hoodie" : ".hoodie/" + text("hoodie.timeline.path", "timeline");
}

std::string Config::archive_folder() const {
  return std::format(
      "{}/{}", timeline_folder(),
      version == 6 ? text("hoodie.archivelog.folder", "archived") : text("hoodie.timeline.history.path", "history"));
}

}  // namespace freshet::hudi
