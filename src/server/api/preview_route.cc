// What a script's job would load, found on a copy of the home in memory.
#include "jobs/preview.h"
#include "server/api/result_writers.h"
#include "server/api/routes.h"
#include "server/api/script.h"
#include "session/description.h"
#include "session/objects.h"

namespace freshet::server::api {
namespace {

constexpr int64_t kPreviewRows = 20;

const sql::Statement& last_job_in(const Script& script) {
  for (const sql::Statement& statement : script.statements | std::views::reverse) {
    const auto* create = std::get_if<sql::CreateJob>(&statement.body);
    if (!create) continue;
    if (!create->definition.transformation && !create->definition.is_metadata_sync()) return statement;
    sql::refuse_at(statement.location, "Only a job that copies from a source has a preview. Run its query instead.");
  }
  refuse("The script creates no job, so there is nothing to preview.");
}

// The rows are written as text, so that numbers keep every digit.
std::string describe_preview(jobs::Home& home, const jobs::Preview& preview) {
  Json rejects = Json::array();
  for (const ledger::Reject& reject : preview.rejects)
    rejects.push_back({{"position", reject.position()}, {"reason", reject.reason}});
  const bool has_rows = preview.rows && !preview.rows->fields().empty();
  const std::unique_ptr<engine::Result> rows = has_rows ? home.engine.read(preview.rows) : nullptr;
  std::string text =
      text_of({{"source", preview.source},
               {"is_stream", preview.is_stream},
               {"files_matched", preview.listing.matched},
               {"pending_files", preview.pending_files},
               {"pending_bytes", preview.pending_bytes},
               {"records_examined", preview.records_examined},
               {"rejects", rejects},
               {"warnings", preview.warnings},
               {"errors", preview.errors},
               {"schema", objects_of(*session::outline(rows ? preview.rows->fields() : Fields(), {}).to_result())},
               {"columns", rows ? to_json(rows->columns()) : Json::array()}});
  text.replace(text.size() - 1, 1, R"(,"rows":[)");
  for (engine::Row row; rows && rows->next(row);) {
    if (text.back() != '[') text += ',';
    append_array(text, row);
  }
  return text + "]}\n";
}

}  // namespace

void post_preview(const Call& call) {
  const Script script = read_script(call);
  const sql::Statement& create = last_job_in(script);
  call.previews.run(call.stop, [&] {
    jobs::HomeSettings settings = call.home().settings;
    settings.dry_run = true;
    jobs::Home copy(settings);
    session::Session session(copy);
    for (const sql::Statement& statement : std::span(script.statements.data(), &create + 1)) {
      if (!session::only_reads(statement)) session.execute(statement, call.context());
    }
    sql::at(create.location, [&] {
      const ledger::JobRecord job = session::require_job(copy, std::get<sql::CreateJob>(create.body).definition.name);
      call.wire.reply.body = describe_preview(copy, jobs::preview(copy, job, kPreviewRows));
    });
  });
}

}  // namespace freshet::server::api
