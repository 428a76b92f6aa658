// The routes of jobs. Their state comes from the ledger alone, so it waits for no query.
#include "server/api/routes.h"
#include "server/api/script.h"
#include "session/monitoring.h"
#include "session/objects.h"

namespace freshet::server::api {
namespace {

ledger::JobRecord job_of(const Call& call) {
  if (auto job = call.home().ledger.find_job(call.subject)) return *std::move(job);
  refuse_with(404, "There is no job named {}.", call.subject);
}

Json describe_jobs(std::span<const session::JobStatus> statuses) {
  Json jobs = objects_of(*session::list_statuses(statuses).to_result());
  for (size_t i = 0; i < statuses.size(); ++i) {
    const sql::JobDefinition job = session::definition_of(statuses[i].job);
    jobs[i].update(
        {{"source", session::source_of(job)}, {"target", session::target_of(job)}, {"is_view", job.is_view()}});
  }
  return jobs;
}

void carry_out_alone(const Call& call, sql::Statement::Body body) {
  carry_out(call, {.statements = {sql::Statement{std::move(body)}}});
}

}  // namespace

void get_jobs(const Call& call) { call.answer({{"jobs", describe_jobs(session::job_statuses(call.home()))}}); }

void get_job(const Call& call) {
  const ledger::JobRecord record = job_of(call);
  Json job = describe_jobs(std::array{session::status_of(call.home(), record)})[0];
  job["definition"] = session::redacted_sql(session::definition_of(record));
  call.answer(job);
}

void post_pause(const Call& call) {
  carry_out_alone(call, sql::SetJobPaused{.name = job_of(call).name, .paused = true});
}

void post_resume(const Call& call) { carry_out_alone(call, sql::SetJobPaused{.name = job_of(call).name}); }

void post_replay_rejects(const Call& call) {
  carry_out_alone(call, sql::Repair{.verb = sql::Repair::Verb::replay_rejects, .subject = job_of(call).name});
}

}  // namespace freshet::server::api
