#include "jobs/replication/standing.h"

#include <nlohmann/json.hpp>

namespace freshet::jobs::replication {

NLOHMANN_JSON_SERIALIZE_ENUM(Standing::Need, {{Standing::Need::first_copy, "first_copy"},
                                              {Standing::Need::copy, "copy"},
                                              {Standing::Need::resync, "resync"},
                                              {Standing::Need::nothing, "nothing"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Digest, sum, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watermark, column, from, candidate, candidate_micros, is_quiet)

// A list, since every run stores them all.
void to_json(nlohmann::json& json, const Outline::Column& column) {
  json = std::tie(column.name, column.source_name, column.native_type, column.type, column.has_default);
}

void from_json(const nlohmann::json& json, Outline::Column& column) {
  column = {json.at(0), json.at(1), json.at(2), json.at(3), json.at(4)};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Outline, columns, key, dropped, dropped_types, identity,
                                                storage_version, columns_version, dropped_columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Standing, need, outline, position, log_life, capture_life, gap,
                                                watermark, digest)

namespace {

template <class Read>
auto read_position(const std::string& text, const Read& read) -> decltype(read({})) {
  try {
    return text.empty() ? decltype(read({}))() : read(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception&) {
    refuse("The stored position is not that of a job that reads a database. Create it with ON_EXISTING_ROWS = RELOAD.");
  }
}

}  // namespace

Standings parse_standings(const std::string& text) {
  return read_position(text, [](const nlohmann::json& json) { return json.at("tables").get<Standings>(); });
}

LogStanding parse_log_standing(const std::string& text) {
  return read_position(text, [](const nlohmann::json& json) {
    return LogStanding{{connectors::LogPosition::parse(json.at("position").get<std::string>()), json.at("server")},
                       json.at("life"),
                       json.at("may_begin_again")};
  });
}

// What a table's mode does not use is left out.
std::string to_text(const Standings& standings) {
  const nlohmann::json blank = Standing();
  nlohmann::json tables = standings;
  for (nlohmann::json& table : tables) {
    for (const auto& [name, value] : blank.items()) {
      if (table[name] == value) table.erase(name);
    }
  }
  return nlohmann::json{{"tables", tables}}.dump();
}

std::string to_text(const LogStanding& standing) {
  return nlohmann::json{{"position", standing.at.position.text()},
                        {"server", standing.at.identity},
                        {"life", standing.life},
                        {"may_begin_again", standing.may_begin_again}}
      .dump();
}

}  // namespace freshet::jobs::replication
