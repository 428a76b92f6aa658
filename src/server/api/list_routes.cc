// The routes that give rows of system tables. They are queries, so a token sees here what it sees in SQL.
#include "base/text.h"
#include "server/api/routes.h"
#include "sql/printer.h"

namespace freshet::server::api {
namespace {

constexpr int64_t kUsualPage = 100;
constexpr int64_t kLargestPage = 10'000;
constexpr int64_t kLargestOffset = 100'000;

struct Page {
  int64_t limit = kLargestPage;
  int64_t offset = 0;
};

Page page_of(const Call& call, int64_t usual_limit) {
  return {call.count_parameter("limit", usual_limit, 1, kLargestPage),
          call.count_parameter("offset", 0, 0, kLargestOffset)};
}

// Each pair is a parameter and the column that must equal it.
std::string conditions_of(const Call& call, std::initializer_list<std::pair<const char*, const char*>> pairs) {
  std::string conditions = "true";
  for (const auto& [name, column] : pairs) {
    if (const auto value = call.parameter(name))
      conditions += std::format(" AND {} = {}", column, sql::quote_string(*value));
  }
  return conditions;
}

std::unique_ptr<engine::Result> start_query(const Call& call, std::string text) {
  return session::Session(call.home()).execute({sql::Query{std::move(text)}}, call.context()).rows;
}

Json few_rows(const Call& call, std::string query) {
  Json rows;
  call.lookups.run(call.stop, [&] { rows = objects_of(*start_query(call, std::move(query))); });
  return rows;
}

// A page of the newest rows seldom needs the whole history, which is long and partly in the archive.
std::string within_recent_past(const Call& call, std::string_view table, const std::string& conditions, Page page) {
  using std::chrono::minutes;
  for (const minutes age : {minutes(10), minutes(std::chrono::days(1))}) {
    std::string narrowed =
        std::format("{} AND started_at >= TIMESTAMP '{}'", conditions, format_timestamp(now() - age));
    const Json count = few_rows(call, std::format("SELECT count(*) AS n FROM {} WHERE {}", table, narrowed));
    if (count[0]["n"] > page.offset + page.limit) return narrowed;
  }
  return conditions;
}

// Writes `"name":[...]`, and returns whether there are more rows.
bool write_page(const Call& call, std::string_view name, const std::string& query, Page page) {
  std::string& out = call.wire.reply.body;
  out += std::format(R"("{}":[)", name);
  std::unique_ptr<engine::Result> rows;
  std::optional<engine::JsonRowWriter> writer;
  engine::Row row;
  int64_t count = 0;
  ResultBudget::Share share(call.backend.results);
  call.pour(call.lookups, [&] {
    if (!rows) rows = start_query(call, std::format("{} LIMIT {} OFFSET {}", query, page.limit + 1, page.offset));
    if (!writer) writer.emplace(rows->columns());
    if (!rows->next(row) || ++count > page.limit) return false;
    if (count > 1) out += ',';
    writer->append(out, row);
    if (call.wire.is_reply_large()) share.hold(rows->held_bytes());
    return true;
  });
  out += ']';
  return count > page.limit;
}

void answer_with_page(const Call& call, std::string_view name, const std::string& query, Page page) {
  call.wire.reply.body = "{";
  const bool has_more = write_page(call, name, query, page);
  call.wire.reply.body += std::format(",\"has_more\":{}}}\n", has_more);
}

}  // namespace

void get_runs(const Call& call) {
  std::vector<std::string> statuses;
  for (int i = 0; i <= std::to_underlying(ledger::RunStatus::replaced); ++i)
    statuses.emplace_back(to_string(static_cast<ledger::RunStatus>(i)));
  if (const auto status = call.parameter("status"); status && !std::ranges::contains(statuses, *status))
    refuse_with(400, "The parameter status takes one of {}.", join(statuses, ", "));
  const Page page = page_of(call, kUsualPage);
  const std::string conditions = conditions_of(call, {{"job", "job_name"}, {"status", "status"}});
  answer_with_page(
      call, "runs",
      std::format("SELECT * EXCLUDE (definition) FROM system.audit.runs WHERE {} ORDER BY started_at DESC, run_id",
                  within_recent_past(call, "system.audit.runs", conditions, page)),
      page);
}

void get_run(const Call& call) {
  const auto rows_of = [&](std::string_view table) {
    return std::format("SELECT * FROM system.audit.{} WHERE run_id = {}", table, sql::quote_string(call.subject));
  };
  const Json runs = few_rows(call, rows_of("runs"));
  if (runs.empty()) refuse_with(404, "There is no run {}.", call.subject);
  call.wire.reply.body = R"({"run":)" + text_of(runs[0]);
  bool has_more = false;
  for (const auto& [table, order] :
       {std::pair("balances", "checked_at, kind, name"), {"tasks", "name"}, {"errors", "kind, subject"}}) {
    call.wire.reply.body += ',';
    has_more |= write_page(call, table, std::format("{} ORDER BY {}", rows_of(table), order), {.limit = 1000});
  }
  call.wire.reply.body += std::format(",\"has_more\":{}}}\n", has_more);
}

void get_rejects(const Call& call) {
  answer_with_page(
      call, "rejects",
      std::format("SELECT * FROM system.audit.rejects WHERE {} ORDER BY started_at DESC, run_id, file, row_number",
                  conditions_of(call, {{"job", "job_name"}, {"run", "run_id"}})),
      page_of(call, kUsualPage));
}

void get_lineage(const Call& call) {
  const std::string columns = call.parameter("columns").value_or("false");
  if (columns != "true" && columns != "false") refuse_with(400, "The parameter columns takes true or false.");
  answer_with_page(call, "edges",
                   std::format("SELECT * FROM system.audit.lineage WHERE {} AND ({} OR kind = 'table') ORDER BY ALL",
                               conditions_of(call, {{"job", "job_name"}}), columns),
                   page_of(call, kLargestPage));
}

void get_tables(const Call& call) {
  answer_with_page(
      call, "tables",
      "SELECT * FROM system.information_schema.tables UNION ALL BY NAME "
      "SELECT * EXCLUDE (definition), true AS is_view FROM system.information_schema.views ORDER BY 1, 2, 3",
      page_of(call, kLargestPage));
}

}  // namespace freshet::server::api
