#include "connectors/sql_targets/sql_target.h"

#include <algorithm>

#include "base/failpoint.h"
#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/lake/external_tables.h"
#include "connectors/snowflake/snowflake_dialect.h"
#include "connectors/sql_targets/ddl.h"
#include "connectors/sql_targets/postgres_dialect.h"
#include "connectors/sql_targets/sql_delivery.h"
#include "connectors/sql_targets/staging.h"
#include "connectors/sql_targets/table_rows.h"
#include "connectors/system_columns.h"
#include "sql/printer.h"

namespace freshet::connectors {
namespace sql_targets {
namespace {

std::unique_ptr<Dialect> dialect_for(const SqlTargetSetup& setup, Connections& connections) {
  const std::string name = setup.table[0];
  const auto options = [&connections, name, kind = setup.kind] { return connections.options_of(name, kind); };
  if (setup.kind == "POSTGRES") return postgres_dialect([=] { return postgres::settings_of(name, options()); });
  return snowflake::snowflake_dialect([=] { return snowflake::settings_of(name, options()); },
                                      snowflake::LoadRoute(setup.options, connections));
}

Site site_of(const SqlTargetSetup& setup, Connections& connections) {
  const sql::Options& options = setup.options;
  Site site{.dialect = dialect_for(setup, connections),
            .text = setup.kind + " " + sql::to_sql(setup.table),
            .job_name = setup.job_name,
            .scratch = setup.scratch,
            .match_key = setup.match_key,
            .may_create = options.boolean("CREATE_TABLE_IF_MISSING"),
            .may_add_columns = options.boolean("ADD_MISSING_COLUMNS"),
            .adds_siblings = options.keyword("ON_COLUMN_TYPE_MISMATCH") == "ADD_COLUMN",
            .deletes_by_key = setup.deletes_by_key};
  site.sending = {setup.kind, setup.table, options.list(), site.may_add_columns};
  std::erase_if(site.sending.route,
                [](const sql::Option& option) { return !snowflake::route_options().find(option.name); });
  site.table = {site.dialect->spelling(setup.table[1]), site.dialect->spelling(setup.table[2])};
  if (options.table().find("KEY_COLUMNS")) {
    for (const sql::Path& path : options.paths("KEY_COLUMNS"))
      site.required_columns.push_back(to_lower(join(path, ".")));
  }
  return site;
}

class SqlTarget final : public Target {
 public:
  explicit SqlTarget(Site site) : site_(std::move(site)) {}

  std::optional<TargetState> state() override {
    table_ = StoredTable::read(site_);
    if (!table_) return std::nullopt;
    const std::string text = table_->mark_text(site_.job_name);
    TargetState state{.identity = table_->identity,
                      .mark = JobMark::parse(text).to_mark(text),
                      .layout = table_->layout(site_),
                      .system_columns = table_->system_columns(),
                      .primary_key = table_->key};
    if (!state.primary_key.empty()) ensure_sequence(state.system_columns);
    for (const auto& [owner, other] : table_->marks) {
      const JobMark mark = JobMark::parse(owner == kNotesOwner ? "" : other);
      state.next_sequence = std::max(state.next_sequence, mark.next_sequence);
      state.last_commit_time = std::max(state.last_commit_time, mark.commit_time);
    }
    state.had_rows = !state.mark.run.text.empty() ||
                     !site_.dialect->query(std::format("SELECT 1 FROM {} LIMIT 1", quote(site_.table))).empty();
    // The rows may have outlived their marks.
    if (const TableColumn* sequence = table_->find(field_of(SystemColumn::sequence).name);
        sequence && state.had_rows && state.next_sequence == 0) {
      const std::string sql =
          std::format("SELECT COALESCE(MAX({}) + 1, 0) FROM {}", quote(sequence->name), quote(site_.table));
      state.next_sequence = std::stoll(site_.dialect->query(sql).at(0).at(0));
    }
    return state;
  }

  Evolution evolve(const Shape& shape) override { return evolve_table(site_, table(), shape); }

  std::unique_ptr<Delivery> begin(const RunId& run) override { return sql_delivery(site_, table(), run); }

  Mark fence() override {
    const Marks marks(*site_.dialect, site_.table, table().identity);
    failpoint("sql.before_fence");
    Transaction transaction(*site_.dialect);
    marks.lock(site_.job_name);
    const std::string previous = marks.text_of(site_.job_name);
    const JobMark mark = JobMark::parse(previous);
    const std::string next = mark.new_text();
    const bool is_swapped = marks.swap(site_.job_name, previous, next);
    transaction.commit();
    failpoint("sql.after_fence");
    if (!is_swapped || marks.text_of(site_.job_name) != next)
      fail(ErrorKind::conflict, "Another process is changing the job's position in {}.", site_.text);
    return mark.to_mark(next);
  }

  void discard(const RunId& run) override { site_.dialect->discard(run); }

  std::vector<ledger::InputRecord> loaded_inputs() override {
    refuse(
        "The ledger does not know which files the earlier job loaded into {}, so this one cannot RESUME. Create it "
        "with ON_EXISTING_ROWS = RELOAD.",
        site_.text);
  }

 private:
  // As `state` last read it. A commit finds out if it has changed since.
  StoredTable& table() { return table_ ? *table_ : table_.emplace(StoredTable::require(site_)); }

  Site site_;
  std::optional<StoredTable> table_;
};

class StagingSender final : public Sender {
 public:
  StagingSender(Site site, const SendingTerms& terms, std::string name)
      : site_(std::move(site)), run_(terms.run), staging_(site_, {.columns = terms.columns}, run_, std::move(name)) {}

  std::unique_ptr<Sink> open_sink(size_t memory) override { return staging_.open_sink(memory); }

  StagedRows send(Sink& sink) override {
    StagedRows rows = Staging::rows_of(sink);
    if (!rows.lacks_column) site_.dialect->send(rows.files, run_);
    for (StagedFile& file : rows.files) file.is_sent = true;
    return rows;
  }

 private:
  Site site_;
  RunId run_;
  Staging staging_;
};

}  // namespace

std::unique_ptr<Sender> open_sender(const SendingTerms& terms, Connections& connections,
                                    const std::filesystem::path& scratch, std::string name) {
  const sql::Options route = with_secrets(snowflake::route_options().check(terms.route, "a job"));
  Site site{.dialect = dialect_for({.kind = terms.kind, .table = terms.table, .options = route}, connections),
            .scratch = scratch,
            .may_add_columns = terms.may_add_columns};
  return std::make_unique<StagingSender>(std::move(site), terms, std::move(name));
}

}  // namespace sql_targets

std::unique_ptr<Target> open_sql_target(const SqlTargetSetup& setup, Connections& connections) {
  return std::make_unique<sql_targets::SqlTarget>(sql_targets::site_of(setup, connections));
}

SqlTableRows sql_table_rows(const SqlTargetSetup& setup, Connections& connections) {
  return sql_targets::table_rows(std::make_shared<sql_targets::Site>(sql_targets::site_of(setup, connections)));
}

void provide_sql_table(const SqlTargetSetup& setup, Connections& connections, const Declaration& declaration) {
  Declaration whole = declaration;
  // ON_FILE_CHANGE = RELOAD finds a file's rows by it, and can be set at any time.
  if (setup.options.table().find("ON_FILE_CHANGE")) whole.system_columns.push_back(field_of(SystemColumn::file_name));
  snowflake::LoadRoute(setup.options, connections).require_connection();
  sql_targets::declare_table(sql_targets::site_of(setup, connections), whole);
}

void try_sql_table(const SqlTargetSetup& setup, Connections& connections) {
  snowflake::LoadRoute(setup.options, connections).require_connection();
  sql_targets::find_unless_forbidden(sql_targets::site_of(setup, connections));
}

std::vector<std::string> missing_staging_permissions(const sql::Options& options, Connections& connections) {
  return snowflake::LoadRoute(options, connections).missing_permissions();
}

}  // namespace freshet::connectors
