#include "cli/remote.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/http.h"
#include "base/json_values.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/outcome_printer.h"
#include "session/monitoring.h"
#include "sql/parser.h"

namespace freshet::cli {
namespace {

using Json = nlohmann::ordered_json;

// The lines of one reply. An error in it is thrown, with its place in the text called `script_name`.
class Answer {
 public:
  Answer(const http::Request& request, std::string script_name, const std::stop_token& stop)
      : url_(http::origin_of(request.url)), script_name_(std::move(script_name)), lines_(request, stop) {}

  std::string line() {
    std::optional<std::string> text = lines_.next_line();
    if (text) return *std::move(text);
    if (lines_.cause().empty()) refuse_stranger();
    fail(ErrorKind::transient, "{} {}: {}.",
         lines_.status() == 0 ? "There is no answer from" : "The answer broke off at", url_, lines_.cause());
  }

  Json object(const std::string& text, const char* wanted) const {
    Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (json.contains("error") && json["error"].contains("message")) {
      const Json& error = json["error"];
      if (lines_.status() == 401) refuse("{} does not know the token in FRESHET_TOKEN.", url_);
      sql::refuse_at({error.contains("line") ? script_name_ : "", error.value("line", 0), error.value("column", 0)},
                     "{}", error["message"].get<std::string>());
    }
    if (!json.contains(wanted)) refuse_stranger();
    return std::move(json[wanted]);
  }

  Json next(const char* wanted) { return object(line(), wanted); }

 private:
  [[noreturn]] void refuse_stranger() const {
    refuse("{} does not answer as Freshet's HTTP API does. Its status was {}.", url_, lines_.status());
  }

  std::string url_;
  std::string script_name_;
  http::LineStream lines_;
};

// The lines that follow a result's heading.
class RemoteRows final : public engine::Result {
 public:
  RemoteRows(Answer& answer, const Json& columns) : answer_(answer) {
    for (const Json& column : columns)
      columns_.push_back({column.at("name"), column.at("type"), column.at("is_numeric")});
  }

  const std::vector<engine::Column>& columns() const override { return columns_; }

  // Values keep their text, so numbers keep every digit.
  bool next(engine::Row& row) override {
    using simdjson::ondemand::json_type;
    using Kind = engine::Cell::Kind;
    if (has_ended_) return false;
    std::string line = answer_.line();
    has_ended_ = !line.starts_with('[');
    if (has_ended_) {
      answer_.object(line, "is_truncated");
      return false;
    }
    row.clear();
    simdjson::ondemand::document values = parser_.iterate(simdjson::pad(line));
    for (simdjson::ondemand::value value : values.get_array()) {
      const json_type type = value.type();
      if (type == json_type::null) {
        row.emplace_back();
      } else if (type == json_type::string) {
        row.push_back({Kind::text, std::string(value.get_string().value())});
      } else {
        row.push_back({Kind::json, std::string(value.raw_json().value())});
      }
    }
    if (row.size() != columns_.size()) refuse("The server has sent a row of the wrong width.");
    return true;
  }

 private:
  Answer& answer_;
  std::vector<engine::Column> columns_;
  simdjson::ondemand::parser parser_;
  bool has_ended_ = false;
};

engine::Datum datum_of(const Json& value) {
  if (value.is_null()) return {};
  return value.is_string() ? engine::Datum(value.get<std::string>()) : engine::Datum(value.get<int64_t>());
}

}  // namespace

Remote::Remote(const Arguments& arguments) : arguments_(arguments) {
  const std::string token = environment_text("FRESHET_TOKEN");
  if (token.empty()) refuse("Put a token of {} in FRESHET_TOKEN.", arguments.server_url);
  authorization_ = std::format("Bearer {}", trim(token));
}

void Remote::execute(const std::string& text, const std::string& name, const std::stop_token& stop) {
  const std::vector<sql::Statement> statements = sql::parse_script(text, name, arguments_.variables);
  // So bytes that are not UTF-8 are at most in comments and unused variables.
  const Json body = {{"sql", text},
                     {"variables", arguments_.variables},
                     {"settings", settings_},
                     {"outline", arguments_.format == Format::table}};
  Answer answer({.method = http::Method::post,
                 .url = arguments_.server_url + "/api/v1/statements",
                 .headers = {{"authorization", authorization_},
                             {"content-type", "application/json"},
                             {"accept", "application/x-ndjson"}},
                 .body = dump_leniently(body)},
                name, stop);
  for (const sql::Statement& statement : statements) {
    const Json heading = answer.next("result");
    session::Outcome outcome{.message = heading.at("message"), .differences = heading.at("differences")};
    for (const Json& notice : heading.at("notices"))
      outcome.notices.push_back(sql::located(statement.location, notice));
    if (heading.contains("columns")) outcome.rows = std::make_unique<RemoteRows>(answer, heading["columns"]);
    print_outcome(statement, outcome, arguments_.format);
    if (!outcome.rows) answer.next("is_truncated");
    // The output may have been closed. To hang up would keep the later statements from being carried out.
    if (&statement == &statements.back() && is_output_closed()) return;
    for (engine::Row row; outcome.rows && outcome.rows->next(row);) continue;
    if (std::holds_alternative<sql::SetSetting>(statement.body)) settings_ += statement.text + "\n;";
  }
  answer.next("error");
}

std::unique_ptr<engine::Result> Remote::jobs() const {
  const Json jobs =
      Answer({.url = arguments_.server_url + "/api/v1/jobs", .headers = {{"authorization", authorization_}}}, "", {})
          .next("jobs");
  if (jobs.empty()) return nullptr;
  session::Listing listing = session::list_statuses({});
  const std::vector<engine::Column> columns = session::list_statuses({}).to_result()->columns();
  for (const Json& job : jobs) {
    std::vector<engine::Datum> row;
    row.reserve(columns.size());
    for (const engine::Column& column : columns) row.push_back(datum_of(job.value(column.name, Json())));
    listing.add(std::move(row));
  }
  return std::move(listing).to_result();
}

std::string Remote::version() const {
  return Answer({.url = arguments_.server_url + "/api/v1/server", .headers = {{"authorization", authorization_}}}, "",
                {})
      .next("version");
}

}  // namespace freshet::cli
