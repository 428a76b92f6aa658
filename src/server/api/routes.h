// What each route does. openapi.json describes them, and router.cc leads to them.
#pragma once

#include "server/api/call.h"

namespace freshet::server::api {

void get_page(const Call& call);
void get_script(const Call& call);
void get_styles(const Call& call);
void get_openapi(const Call& call);
void get_server(const Call& call);
// For `get_page`, and for a browser that has no token yet.
void write_sign_in_page(Reply& reply);

void post_statements(const Call& call);
void post_preview(const Call& call);

void get_jobs(const Call& call);
void get_job(const Call& call);
void post_pause(const Call& call);
void post_resume(const Call& call);
void post_replay_rejects(const Call& call);

void get_runs(const Call& call);
void get_run(const Call& call);
void get_rejects(const Call& call);
void get_lineage(const Call& call);
void get_tables(const Call& call);

void get_table(const Call& call);
void post_lineage(const Call& call);
void get_metrics(const Call& call);

}  // namespace freshet::server::api
