// How Parquet files get into a Snowflake table: LOAD_METHOD and the options that go with it.
#pragma once

#include "connectors/connections.h"
#include "connectors/snowflake/session.h"
#include "connectors/sql_targets/dialect.h"

namespace freshet::connectors::snowflake {

const sql::OptionTable& route_options();
// Checks those that go together.
void check_route(const sql::Options& options);

class LoadRoute {
 public:
  // The options include `route_options`. Contacts nothing.
  LoadRoute(sql::Options options, Connections& connections) : options_(std::move(options)), connections_(connections) {}

  // Refuses a STAGING_CONNECTION that is not one.
  void require_connection() const;
  // Tries the staging location, and changes nothing there.
  std::vector<std::string> missing_permissions() const;

  bool is_staged() const { return options_.has("STAGING_LOCATION"); }

  // As `Dialect::load`. The table is in the session's schema, and its name needs no quotes.
  std::map<std::string, int64_t> load(Session& session, const std::string& table,
                                      std::span<const sql_targets::StagedFile> files, const RunId& run) const;
  // As `Dialect::send` and `Dialect::discard`, if it is staged.
  void upload(std::span<const sql_targets::StagedFile> files, const RunId& run) const;
  void discard(const RunId& run) const;

 private:
  std::string connection() const;
  std::shared_ptr<storage::ObjectStore> store() const;
  std::string folder_url(const RunId& run) const;
  void remove(std::span<const std::string> urls) const;

  sql::Options options_;
  Connections& connections_;
};

// As `LoadRoute::upload` and `discard`, for a route that is not staged.
// Of Snowflake's own stages, only the user's serves several sessions with no privilege.
void put_in_user_stage(Session& session, std::span<const sql_targets::StagedFile> files, const RunId& run);
void clear_user_stage(Session& session, const RunId& run);

// In Snowflake's SQL, where a backslash escapes.
std::string string_literal(std::string_view text);

}  // namespace freshet::connectors::snowflake
