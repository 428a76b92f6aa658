#include "connectors/snowflake/load_route.h"

#include <re2/re2.h>

#include "base/failpoint.h"
#include "base/parallel.h"
#include "base/text.h"
#include "connectors/option_values.h"
#include "connectors/system_columns.h"
#include "storage/url.h"

namespace freshet::connectors::snowflake {
namespace {

constexpr size_t kFilesPerCopy = 1000;
constexpr size_t kUploadsAtOnce = 4;

// Without these, times load as integers, bytes as text, and the text \N as null.
constexpr const char* kCopyOptions =
    "FILE_FORMAT = (TYPE = PARQUET USE_VECTORIZED_SCANNER = TRUE USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE "
    "NULL_IF = ()) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT";

// A COPY that finds no file succeeds too, with other columns.
void copy_into(Session& session, const std::string& statement, std::map<std::string, int64_t>& loaded) {
  const Answer answer = session.query(statement);
  for (const std::vector<std::string>& row : answer.rows) {
    const std::string file = std::filesystem::path(answer.text(row, "file")).filename();
    if (answer.text(row, "status") == "LOADED") loaded[file] += std::stoll(answer.text(row, "rows_loaded"));
  }
}

std::string folder_name(const RunId& run) { return std::format("freshet-{}/", unique_part_of(run.text)); }

std::string user_stage(const RunId& run) { return "@~/" + folder_name(run); }

void put_file(Session& session, const sql_targets::StagedFile& file, const std::string& stage) {
  session.execute(std::format("PUT {} {} AUTO_COMPRESS = FALSE OVERWRITE = TRUE",
                              string_literal("file://" + file.path.string()), stage));
}

// It goes into statements as it was written, so that it means what it does in Snowflake.
void require_object_name(const sql::Options& options, std::string_view option) {
  static const RE2 name(R"(([A-Za-z_][\w$]*|"[\w$-]+")(\.([A-Za-z_][\w$]*|"[\w$-]+")){0,2})");
  if (options.has(option) && !RE2::FullMatch(options.string(option), name))
    sql::refuse_at(options.location(option), "{} must be a name of Snowflake's, such as 'db.schema.name'.", option);
}

}  // namespace

const sql::OptionTable& route_options() {
  static const sql::OptionTable table{
      {.name = "LOAD_METHOD",
       .type = sql::OptionType::keyword,
       .keywords = {"DIRECT", "STAGED"},
       .is_mutable = true,
       .description = "How rows reach Snowflake. If absent, STAGED with a STAGING_LOCATION, and else DIRECT."},
      {.name = "STAGING_LOCATION", .is_mutable = true, .description = "An `s3://` folder for files on their way."},
      {.name = "STAGING_CONNECTION",
       .type = sql::OptionType::identifier,
       .is_mutable = true,
       .description = "The S3 connection that writes there. Else the default credentials do."},
      {.name = "STAGE", .is_mutable = true, .description = "An external stage whose URL is the STAGING_LOCATION."},
      {.name = "STORAGE_INTEGRATION",
       .is_mutable = true,
       .description = "In place of a STAGE, an integration that may read the STAGING_LOCATION."},
  };
  return table;
}

void check_route(const sql::Options& options) {
  const bool is_staged =
      options.has("LOAD_METHOD") ? options.keyword("LOAD_METHOD") == "STAGED" : options.has("STAGING_LOCATION");
  if (!is_staged) {
    for (const char* name : {"STAGING_LOCATION", "STAGING_CONNECTION", "STAGE", "STORAGE_INTEGRATION"}) {
      if (options.has(name))
        sql::refuse_at(options.location(name), "{} is only for LOAD_METHOD = STAGED, with a STAGING_LOCATION.", name);
    }
    return;
  }
  if (!options.has("STAGING_LOCATION") || !options.string("STAGING_LOCATION").starts_with("s3://")) {
    sql::refuse_at(options.location("STAGING_LOCATION"),
                   "LOAD_METHOD = STAGED needs STAGING_LOCATION = 's3://bucket/folder/'.");
  }
  if (options.has("STAGE") == options.has("STORAGE_INTEGRATION")) {
    sql::refuse_at(options.location("STAGING_LOCATION"),
                   "Give either STAGE or STORAGE_INTEGRATION, by which Snowflake reads the STAGING_LOCATION.");
  }
  require_object_name(options, "STAGE");
  require_object_name(options, "STORAGE_INTEGRATION");
}

std::string LoadRoute::connection() const { return identifier_option(options_, "STAGING_CONNECTION"); }

void LoadRoute::require_connection() const {
  if (!connection().empty()) connections_.definition(connection(), "S3");
}

std::shared_ptr<storage::ObjectStore> LoadRoute::store() const {
  return connections_.store(connection(), options_.string("STAGING_LOCATION"));
}

std::string LoadRoute::folder_url(const RunId& run) const {
  return storage::join_url(options_.string("STAGING_LOCATION"), folder_name(run));
}

std::vector<std::string> LoadRoute::missing_permissions() const {
  std::vector<std::string> missing;
  if (!is_staged()) return missing;
  const std::string folder = storage::join_url(options_.string("STAGING_LOCATION"), "");
  for (const auto use : {storage::StoreUse::list, storage::StoreUse::write, storage::StoreUse::remove})
    missing.append_range(store()->missing_permissions(folder, use));
  return missing;
}

std::map<std::string, int64_t> LoadRoute::load(Session& session, const std::string& table,
                                               std::span<const sql_targets::StagedFile> files, const RunId& run) const {
  std::map<std::string, int64_t> loaded;
  std::vector unsent(std::from_range, files);
  std::erase_if(unsent, [](const sql_targets::StagedFile& file) { return file.is_sent; });
  if (!is_staged() && unsent.size() == files.size()) {
    // The stage of a temporary table ends with it.
    for (const sql_targets::StagedFile& file : files) put_file(session, file, "@%" + table);
    copy_into(session, std::format("COPY INTO {0} FROM @%{0} {1} PURGE = TRUE", table, kCopyOptions), loaded);
    return loaded;
  }

  is_staged() ? upload(unsent, run) : put_in_user_stage(session, unsent, run);
  std::string source = user_stage(run);
  if (options_.has("STAGE")) {
    source = std::format("@{}/{}", options_.string("STAGE"), folder_name(run));
  } else if (is_staged()) {
    source = std::format("{} STORAGE_INTEGRATION = {}", string_literal(folder_url(run)),
                         options_.string("STORAGE_INTEGRATION"));
  }
  // By name, since a task that was tried twice may have sent its rows twice.
  for (const auto some : files | std::views::chunk(kFilesPerCopy)) {
    std::vector<std::string> names;
    for (const sql_targets::StagedFile& file : some) names.push_back(string_literal(file.path.filename().string()));
    copy_into(session,
              std::format("COPY INTO {} FROM {} FILES = ({}) {}", table, source, join(names, ", "), kCopyOptions),
              loaded);
  }
  is_staged() ? discard(run) : clear_user_stage(session, run);
  return loaded;
}

void LoadRoute::upload(std::span<const sql_targets::StagedFile> files, const RunId& run) const {
  failpoint("stage.before_upload");
  parallel_for(files.size(), kUploadsAtOnce,
               [&](size_t i) { store()->publish(files[i].path, folder_url(run) + files[i].path.filename().string()); });
  failpoint("stage.after_upload");
}

void LoadRoute::discard(const RunId& run) const {
  std::vector<std::string> urls;
  store()->list(folder_url(run), [&](storage::ObjectInfo object) {
    urls.push_back(std::move(object.url));
    return true;
  });
  if (!urls.empty()) remove(urls);
}

void LoadRoute::remove(std::span<const std::string> urls) const {
  failpoint("stage.before_delete");
  store()->remove(urls);
  failpoint("stage.after_delete");
}

void put_in_user_stage(Session& session, std::span<const sql_targets::StagedFile> files, const RunId& run) {
  for (const sql_targets::StagedFile& file : files) put_file(session, file, user_stage(run));
}

void clear_user_stage(Session& session, const RunId& run) { session.execute("REMOVE " + user_stage(run)); }

std::string string_literal(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) literal.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return literal + "'";
}

}  // namespace freshet::connectors::snowflake
