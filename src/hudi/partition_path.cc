#include "hudi/partition_path.h"

#include <ranges>

#include "base/http.h"
#include "base/text.h"
#include "base/whole_number.h"
#include "hudi/record_key.h"

namespace freshet::hudi {
namespace {

bool is_hive_style(const Config& config) { return config.flag("hoodie.datasource.write.hive_style_partitioning"); }
bool is_encoded(const Config& config) { return config.flag("hoodie.datasource.write.partitionpath.urlencode"); }

// As Hive escapes a path.
std::string hive_escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    result += is_escaped_by_hive(c) ? std::format("%{:02X}", c) : std::string(1, c);
  }
  return result;
}

// Null if the folder does not tell.
iceberg::Value value_in_folder(const Config& config, const Field& field, std::string_view name, std::string_view text) {
  if (is_hive_style(config)) {
    if (!text.starts_with(std::string(name) + "=")) return {};
    text.remove_prefix(name.size() + 1);
  }
  if (text == kDefaultPartition) return {};
  // Releases before 0.12 wrote `default` for null, and older tables do not record how their folders are spelled.
  const bool is_doubtful = text == "default" || (!is_hive_style(config) && text.starts_with(std::string(name) + "=")) ||
                           (!is_encoded(config) && http::decode(text) != text);
  if (is_doubtful && !config.drops_partition_columns) return {};
  switch (field.type) {
    case Type::string:
      return is_encoded(config) ? http::decode(text) : std::string(text);
    case Type::int32:
    case Type::int64: {
      const std::optional<int64_t> number = parse_whole_number<int64_t>(text);
      return number ? iceberg::Value(*number) : iceberg::Value();
    }
    case Type::boolean:
      return text == "true" || text == "false" ? iceberg::Value(int64_t{text == "true"}) : iceberg::Value();
    case Type::date: {
      const std::optional<Timestamp> day = text.size() == 10 ? parse_timestamp(text) : std::nullopt;
      return day ? iceberg::Value(int64_t{to_days(*day)}) : iceberg::Value();
    }
    default:
      return {};
  }
}

std::vector<std::string> folders_in(std::string_view path) {
  return path | std::views::split('/') | std::ranges::to<std::vector<std::string>>();
}

}  // namespace

std::vector<bool> time_based_partition_fields(const Config& config) {
  const KeyGenerator generator = key_generator_of(config);
  std::vector<bool> is_time;
  for (const std::string& field : config.list("hoodie.table.partition.fields")) {
    const bool is_plain = generator == KeyGenerator::simple || generator == KeyGenerator::complex ||
                          (generator == KeyGenerator::custom && to_upper(field).ends_with(":SIMPLE"));
    is_time.push_back(!is_plain || config.flag(kSlashedDatesProperty));
  }
  return is_time;
}

Capacity folder_capacity(const Config& config, std::string_view field, bool is_local) {
  // A key of S3 has up to 1,024 bytes in all.
  const int64_t room = is_local ? 255 : 700;
  return {.form = is_encoded(config) ? Capacity::Form::escaped_folder : Capacity::Form::folders,
          .follows_prefix = is_hive_style(config),
          .bytes = room - (is_hive_style(config) ? std::ssize(field) + 1 : 0)};
}

std::string partition_folder(const Config& config, std::string_view field, std::string_view text) {
  std::string folder = text.empty()         ? std::string(kDefaultPartition)
                       : is_encoded(config) ? hive_escaped(text)
                                            : std::string(text);
  if (is_hive_style(config)) folder = std::format("{}={}", field, folder);
  if (const std::string problem = folder_capacity(config, field, false).problem_with(text); !problem.empty())
    refuse("The partition column {} {}.", field, problem);
  return folder;
}

std::map<FieldId, iceberg::Value> partition_values(const Config& config, const Schema& schema,
                                                   std::string_view partition) {
  const std::vector<std::string>& names = config.partition_fields;
  const std::vector<bool> is_time = time_based_partition_fields(config);
  const std::vector<std::string> folders =
      names.size() == 1 ? std::vector{std::string(partition)} : folders_in(partition);
  std::map<FieldId, iceberg::Value> values;
  for (size_t i = 0; i < names.size() && folders.size() == names.size(); ++i) {
    const Field* field = is_time[i] ? nullptr : schema.find(names[i]);
    iceberg::Value value = field ? value_in_folder(config, *field, names[i], folders[i]) : iceberg::Value();
    if (!iceberg::is_null(value)) values[field->id] = std::move(value);
  }
  return values;
}

std::map<FieldId, ValueRange> ranges_below(const Config& config, const Schema& schema, std::string_view folder) {
  const std::vector<bool> is_time = time_based_partition_fields(config);
  std::map<FieldId, ValueRange> ranges;
  for (const auto& [name, text, is_formatted] : std::views::zip(config.partition_fields, folders_in(folder), is_time)) {
    const Field* field = is_formatted ? nullptr : schema.find(name);
    if (!field) break;
    const iceberg::Value value = value_in_folder(config, *field, name, text);
    // The text may go on after a slash, and then nothing says which field the next folder is for.
    const bool may_go_on = field->type == Type::string && !is_encoded(config);
    if (!iceberg::is_null(value))
      ranges[field->id] = {value, may_go_on ? iceberg::Value(std::get<std::string>(value) + "/\xff") : value};
    if (may_go_on && !is_hive_style(config)) break;
  }
  return ranges;
}

}  // namespace freshet::hudi
