#include "connectors/streams/stream_options.h"

#include <algorithm>

#include "base/http.h"
#include "connectors/content_options.h"
#include "connectors/option_values.h"
#include "sql/ignored_option.h"

namespace freshet::connectors {
namespace {

constexpr std::string_view kRegistryUrl = "SCHEMA_REGISTRY_URL";

sql::OptionTable registry_options() {
  return {
      {.name = std::string(kRegistryUrl),
       .is_mutable = true,
       .description = "The registry's address, or that of a schema with {id} in place of its id."},
      {.name = "SCHEMA_REGISTRY_USER", .is_mutable = true, .description = "For basic authentication."},
      {.name = "SCHEMA_REGISTRY_PASSWORD", .is_mutable = true, .secret = true, .description = "Goes with the user."},
      {.name = "SCHEMA_REGISTRY_CA_FILE",
       .is_mutable = true,
       .description = "The absolute path of the authorities to trust, in place of the machine's."}};
}

bool uses_registry(const sql::Options& options) {
  return options.group("CONTENT_TYPE").keyword("TYPE") == kRegistryContentType;
}

// A registry's option may stand inside CONTENT_TYPE or beside it.
sql::Options holder_of(const sql::Options& options, std::string_view name) {
  const sql::Options content = options.group("CONTENT_TYPE");
  return content.has(name) ? content : options;
}

std::string registry_url(const sql::Options& options) {
  const sql::Options holder = holder_of(options, kRegistryUrl);
  std::string url = holder.string(kRegistryUrl);
  if (http::origin_of(url).empty()) {
    sql::refuse_at(holder.location(kRegistryUrl),
                   "SCHEMA_REGISTRY_URL must start with http:// or https://, and name no user. Credentials go in "
                   "SCHEMA_REGISTRY_USER and SCHEMA_REGISTRY_PASSWORD.");
  }
  return url;
}

}  // namespace

sql::OptionTable stream_options() {
  static const sql::OptionTable table = [] {
    std::vector<sql::OptionSpec> content(std::from_range, content_options().specs());
    const auto spec = [&](std::string_view name) { return std::ranges::find(content, name, &sql::OptionSpec::name); };
    spec("CONTENT_TYPE")->variants.push_back({std::string(kRegistryContentType), registry_options()});
    spec("COMPRESSION")->keywords.emplace_back("KCL");
    spec("COMPRESSION")->description = "AUTO finds it for each message. KCL means the same.";
    return sql::OptionTable(std::move(content)) + registry_options() +
           sql::OptionTable{
               {.name = "START_FROM",
                .type = sql::OptionType::timestamp,
                .keywords = {"BEGINNING", "NOW"},
                .default_value = "BEGINNING",
                .description = "Each shard is read from its first message of this time or later."},
               {.name = "END_AT",
                .type = sql::OptionType::timestamp,
                .keywords = {"NOW"},
                .is_mutable = true,
                .description = "Each shard stops before its first message of this time or later."},
               {.name = "STORE_RAW_DATA",
                .type = sql::OptionType::boolean,
                .default_value = "FALSE",
                .description = "Keeps each message's bytes in $raw_data, on its first row."},
               sql::ignored_option("READER_SHARDS", sql::OptionType::integer, "How many readers Upsolver starts.",
                                   "Freshet reads all shards together."),
           };
  }();
  return table;
}

std::optional<RegistrySettings> registry_settings(const sql::Options& options) {
  if (!uses_registry(options)) return std::nullopt;
  const auto text = [&](std::string_view name) { return text_option(holder_of(options, name), name); };
  return RegistrySettings{.url = registry_url(options),
                          .user = text("SCHEMA_REGISTRY_USER"),
                          .password = text("SCHEMA_REGISTRY_PASSWORD"),
                          .ca_file = text("SCHEMA_REGISTRY_CA_FILE")};
}

ReadOptions message_options(const sql::Options& options) {
  ReadOptions read = read_options(options);
  // One line is too little to guess from, and all messages must be read alike.
  if (!read.delimiter) read.delimiter = read.content_type == ContentType::tsv ? '\t' : ',';
  return read;
}

void check_stream_options(const sql::Options& options) {
  message_options(options);
  if (options.boolean("STORE_RAW_DATA") && options.is_written("EXCLUDE_COLUMNS")) {
    sql::refuse_at(options.location("STORE_RAW_DATA"),
                   "STORE_RAW_DATA would keep in the table what EXCLUDE_COLUMNS keeps out. Remove one of them.");
  }
  if (options.is_written("MAX_REJECT_PERCENT")) {
    sql::refuse_at(options.location("MAX_REJECT_PERCENT"),
                   "MAX_REJECT_PERCENT is for files. A bad message is rejected, and never holds up its stream.");
  }
  if (!uses_registry(options)) return;
  const sql::Options holder = holder_of(options, kRegistryUrl);
  if (!holder.has(kRegistryUrl))
    sql::refuse_at(options.location("CONTENT_TYPE"), "{} needs {}.", kRegistryContentType, kRegistryUrl);
  if (written_text(holder, kRegistryUrl)) registry_url(options);
}

Timestamp stream_bound(const sql::Options& options, std::string_view name, Timestamp meaning_of_now) {
  if (!options.has(name)) return Timestamp::max();
  const std::string keyword = options.keyword(name);
  if (keyword.empty()) return options.timestamp(name);
  return keyword == "NOW" ? meaning_of_now : Timestamp::min();
}

}  // namespace freshet::connectors
