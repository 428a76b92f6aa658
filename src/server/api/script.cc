#include "server/api/script.h"

#include "base/text.h"
#include "server/api/result_writers.h"
#include "server/api/routes.h"
#include "session/checks.h"
#include "sql/parser.h"

namespace freshet::server::api {
namespace {

// Each variable may be used any number of times.
constexpr size_t kMostFilledBytes = 64 << 20;

bool is_set(const sql::Statement& statement) { return std::holds_alternative<sql::SetSetting>(statement.body); }

// Null if it is absent.
const nlohmann::json* member(const nlohmann::json& body, const char* name, bool (nlohmann::json::*is_right)() const,
                             const char* wanted) {
  const auto found = body.find(name);
  if (found == body.end()) return nullptr;
  if (!((*found).*is_right)()) refuse_with(400, "The member {} must be {}.", name, wanted);
  return &*found;
}

sql::Variables read_variables(const nlohmann::json& body, const std::string& text) {
  sql::Variables variables;
  const auto* given = member(body, "variables", &nlohmann::json::is_object, "an object");
  if (!given) return variables;
  for (const auto& [name, value] : given->items()) {
    if (!value.is_string()) refuse_with(400, "The value of a variable must be a string.");
    variables[name] = value;
  }
  size_t longest = 0;
  for (const std::string& value : variables | std::views::values) longest = std::max(longest, value.size());
  if (longest * std::ranges::count(text, '{') > kMostFilledBytes)
    refuse_with(413, "The variables are too long to be used so often.");
  return variables;
}

Script script_of(const nlohmann::json& body) {
  using nlohmann::json;
  static const std::vector<std::string> kMembers = {"sql", "variables", "settings", "max_rows", "outline"};
  if (!body.is_object()) refuse_with(400, R"(The body must be a JSON object, such as {{"sql": "SHOW JOBS"}}.)");
  for (const auto& item : body.items()) {
    if (!std::ranges::contains(kMembers, item.key()))
      refuse_with(400, "The body has an unknown member.{}", did_you_mean(utf8_prefix(item.key(), 100), kMembers));
  }
  const json* text = member(body, "sql", &json::is_string, "a string");
  if (!text) refuse_with(400, "The body lacks the member sql.");
  const auto& written = text->get_ref<const std::string&>();
  Script script{sql::parse_script(written, std::string(kScriptName), read_variables(body, written))};
  if (const json* settings = member(body, "settings", &json::is_string, "a string")) {
    script.settings = sql::parse_script(settings->get<std::string>(), "settings");
    if (!std::ranges::all_of(*script.settings, is_set)) refuse_with(400, "The member settings takes only SET.");
  }
  if (const json* most = member(body, "max_rows", &json::is_number_unsigned, "a whole number, 0 or more"))
    script.most_rows = static_cast<int64_t>(std::min<uint64_t>(most->get<uint64_t>(), script.most_rows));
  if (const json* outline = member(body, "outline", &json::is_boolean, "true or false"))
    script.outlines_tables = *outline;
  return script;
}

void carry_out_one(const Call& call, const Script& script, size_t index, session::Session& session,
                   ResultWriter& writer) {
  const sql::Statement& statement = script.statements[index];
  const bool is_last = index + 1 == script.statements.size();
  session::Context context = call.context();
  context.later = std::span(script.statements).subspan(index + 1);
  context.outlines_tables = script.outlines_tables;

  std::optional<session::Outcome> outcome;
  const auto start = [&] {
    outcome = session.execute(statement, context);
    if (is_last && is_set(statement) && !script.settings)
      outcome->notices.emplace_back(
          "SET lasts until the end of its request. Send it with the statements that need it.");
    writer.begin(statement.location, *outcome, is_last);
  };
  // Other statements may wait long for the jobs, and take turns anyway.
  if (!session::only_reads(statement)) start();
  if (!outcome || outcome->rows) {
    ResultBudget::Share share(call.backend.results);
    call.pour(call.backend.queries, [&] {
      if (!outcome) start();
      if (outcome->rows && !sql::at(statement.location, [&] { return writer.write_rows(*outcome->rows); }))
        outcome->rows.reset();
      if (outcome->rows && call.wire.is_reply_large()) share.hold(outcome->rows->held_bytes());
      return outcome->rows != nullptr;
    });
  }
  writer.end();
  if (!outcome->failure.empty()) sql::refuse_at(statement.location, "{}", outcome->failure);
}

void check_syntax(const Call& call, const Script& script) {
  // One statement meets its own error before it has done anything.
  if (script.statements.size() < 2) return;
  call.lookups.run(call.stop, [&] {
    for (const sql::Statement& statement : script.statements) {
      if (call.stop.stop_requested()) return;
      session::check_syntax(statement, call.home().engine);
    }
  });
}

}  // namespace

Script read_script(const Call& call) {
  const std::string type = call.request.content_type();
  if (type == "application/sql" || type == "text/plain")
    return {sql::parse_script(call.wire.read_body(), std::string(kScriptName))};
  if (type != "application/json") refuse_with(415, "Send Content-Type: application/json, or application/sql.");
  return script_of(nlohmann::json::parse(call.wire.read_body(), nullptr, /*allow_exceptions=*/false));
}

void carry_out(const Call& call, const Script& script) {
  const std::unique_ptr<ResultWriter> writer = writer_for(call.request, call.wire, script.most_rows);
  session::Session session(call.home());
  try {
    check_syntax(call, script);
    for (const sql::Statement& setting : script.settings.value_or({})) session.execute(setting, call.context());
    for (size_t index = 0; index < script.statements.size(); ++index) {
      if (call.stop.stop_requested()) refuse("The script was cancelled.");
      carry_out_one(call, script, index, session, *writer);
    }
  } catch (const Hangup&) {
    throw;
  } catch (const std::exception& error) {
    if (!writer->can_tell_of_failure()) throw;
    const Problem problem(error);
    call.wire.reply.status = problem.status;
    return writer->finish(problem.json);
  }
  writer->finish(nullptr);
}

void post_statements(const Call& call) { carry_out(call, read_script(call)); }

}  // namespace freshet::server::api
