#include "cli/rehearsal.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/console.h"
#include "cli/display_text.h"
#include "cli/job_summary.h"
#include "cli/outcome_printer.h"
#include "cli/row_printer.h"
#include "jobs/preview.h"
#include "session/access.h"
#include "session/description.h"
#include "session/objects.h"
#include "session/tables.h"

namespace freshet::cli {
namespace {

constexpr int64_t kPreviewRows = 5;

void print_result(std::string_view text) { print_output(printable(text, Spacing::keep) + "\n"); }

// Adds the columns and record members that `fields` lacks.
void add_fields(Fields& fields, const Fields& more) {
  for (const Field& field : more) {
    const auto known = std::ranges::find(fields, field.name, &Field::name);
    if (known == fields.end()) {
      fields.push_back(field);
    } else if (known->type == field.type) {
      add_fields(known->children, field.children);
    }
  }
}

// A query over tables like this one is checked in full, and reads nothing.
class EmptyTable final : public engine::Table {
 public:
  explicit EmptyTable(Fields fields) : fields_(std::move(fields)) { engine::number_fields(fields_); }

  const Fields& fields() const override { return fields_; }
  std::vector<engine::Split> scan(const Fields&, std::span<const engine::Predicate>) const override { return {}; }

 private:
  Fields fields_;
};

sql::Path full_name(const sql::Path& table) { return session::full_name(connectors::lake_table_name(table)); }

std::optional<std::string> job_defined_by(const sql::Statement& statement) {
  if (const auto* create = std::get_if<sql::CreateJob>(&statement.body)) return create->definition.name;
  if (const auto* alter = std::get_if<sql::AlterJob>(&statement.body)) return alter->name;
  return std::nullopt;
}

bool defines_connection(const sql::Statement& statement) {
  return std::holds_alternative<sql::CreateConnection>(statement.body) ||
         std::holds_alternative<sql::AlterConnection>(statement.body);
}

class Rehearsal {
 public:
  explicit Rehearsal(jobs::Home& home) : home_(home), session_(home), access_(home) {}

  int64_t carry_out(const Script& script) {
    try {
      for (const sql::Statement& written : script.statements()) {
        if (needs_catch_up(written)) preview_jobs();
        sql::Statement bound = written;
        session::bind_catalogs(home_, bound);
        const auto* query = std::get_if<sql::Query>(&bound.body);
        if (!query) try_out(written, bound, script.context_of(written));
        if (query) access_.note_needs(bound);
        if (query && !report_access(bound) && !is_locked_out_) check_query(*query, bound.location);
      }
      preview_jobs();
    } catch (const Error& error) {
      report_problem(error.what());
    }
    return problems_;
  }

 private:
  // What a table would be once its jobs had caught up.
  struct Prospect {
    Fields fields;
    bool is_certain = true;
  };

  void report_problem(std::string_view message) {
    print_error(message);
    ++problems_;
  }

  // Returns whether the statement lacks anything.
  bool report_access(const sql::Statement& statement) {
    const session::AccessCheck::Findings findings = access_.test();
    const std::optional<std::string> job = job_defined_by(statement);
    for (const std::string& problem : findings.problems)
      report_problem(sql::located(statement.location, job ? *job + ": " + problem : problem));
    for (const std::string& advice : findings.advice) print_result(advice);
    for (const std::string& warning : findings.warnings) print_warning(sql::located(statement.location, warning));
    return findings.is_lacking;
  }

  void try_out(const sql::Statement& written, const sql::Statement& statement, const session::Context& context) {
    access_.note_needs(statement);
    if (is_locked_out_ && !defines_connection(statement)) {
      report_access(statement);
      return;
    }
    session::Outcome outcome;
    try {
      outcome = session_.execute(written, context);
    } catch (const Error&) {
      if (defines_connection(statement) || !report_access(statement)) throw;
      print_notice("From here on, only connections and permissions are checked.");
      is_locked_out_ = true;
      return;
    }
    for (const std::string& notice : outcome.notices) print_notice(notice);
    if (!outcome.rows) print_result(describe(outcome));
    if (const auto* create = std::get_if<sql::CreateTableAs>(&statement.body)) {
      prospects_[full_name(create->create.definition.name)].is_certain = false;
    }
    if (const auto* drop = std::get_if<sql::DropTable>(&statement.body)) prospects_.erase(full_name(drop->name));

    const bool is_lacking = report_access(statement);
    const std::optional<std::string> job = job_defined_by(statement);
    if (job && !is_lacking) to_preview_.try_emplace(*job, statement.location);
    // A preview could fail for the reason just given.
    if (const auto record = job && is_lacking ? home_.ledger.find_job(*job) : std::nullopt)
      prospects_[session::definition_of(*record).target].is_certain = false;
  }

  void preview_jobs() {
    for (const ledger::JobRecord& job : home_.ledger.jobs()) {
      const auto entry = to_preview_.extract(job.name);
      if (!entry) continue;
      const sql::JobDefinition definition = session::definition_of(job);
      const sql::Path& target = definition.target;
      if (definition.transformation || definition.is_metadata_sync()) {
        prospects_[target].is_certain = false;
        continue;
      }
      const auto about = [&](std::string_view text) {
        return sql::located(entry.mapped(), std::format("{}: {}", job.name, text));
      };
      try {
        const jobs::Preview preview = jobs::preview(home_, job, kPreviewRows);
        print_preview(job.name, session::target_of(definition), preview);
        for (const std::string& warning : preview.warnings) print_warning(about(warning));
        for (const std::string& error : preview.errors) report_problem(about(error));
        if (preview.rows) add_fields(prospects_[target].fields, preview.rows->fields());
        prospects_[target].is_certain &= preview.is_complete && preview.listing.matched > 0;
      } catch (const Error& error) {
        prospects_[target].is_certain = false;
        report_problem(about(error.what()));
      }
    }
  }

  void print_preview(const std::string& job, const std::string& target, const jobs::Preview& preview) {
    print_result(std::format("\n{}: {} → {}", job, preview.source, target));
    if (!preview.is_stream) {
      print_result(std::format("  files    {}, {} to load ({})", describe(preview.listing),
                               format_count(preview.pending_files), format_bytes(preview.pending_bytes)));
    }
    if (preview.records_examined > 0) {
      print_result(std::format("  records  {} examined", format_count(preview.records_examined)));
    }
    for (const ledger::Reject& reject : preview.rejects) {
      print_result(printable(std::format("  reject   {}: {}", reject.position(), reject.reason)));
    }
    print_result("");
    if (preview.records_examined == 0 || !preview.rows || preview.rows->fields().empty()) return;

    print_table(*session::outline(preview.rows->fields(), {}).to_result());
    print_result("");
    print_table(*home_.engine.read(preview.rows), output_width());
    print_result("");
  }

  void check_query(const sql::Query& query, const sql::Location& location) {
    bool is_certain = true;
    bool found_tables = true;
    const auto resolve = [&](const sql::Path& name) {
      found_tables = false;
      std::vector<std::string> notices;
      const std::shared_ptr<const engine::Table> table = session::open_table(home_, name, notices);
      found_tables = true;
      Prospect prospect;
      if (!session::is_system_name(name)) prospect = prospects_[full_name(name)];
      is_certain &= prospect.is_certain;
      add_fields(prospect.fields, table->fields());
      return std::make_shared<EmptyTable>(std::move(prospect.fields));
    };
    try {
      home_.engine.query(query, resolve);
    } catch (const Error& error) {
      const std::string message = sql::located(location, error.what());
      if (is_certain || !found_tables) return report_problem(message);
      print_warning(message + "\nThe query may work once its tables are loaded: not all their records have been seen.");
    }
  }

  jobs::Home& home_;
  session::Session session_;
  session::AccessCheck access_;
  // A statement failed for want of access. Later ones may depend on it, but their permissions can still be tried.
  bool is_locked_out_ = false;
  std::map<std::string, sql::Location> to_preview_;
  std::map<sql::Path, Prospect> prospects_;
  int64_t problems_ = 0;
};

}  // namespace

int64_t rehearse(const Script& script, jobs::Home& home) { return Rehearsal(home).carry_out(script); }

}  // namespace freshet::cli
