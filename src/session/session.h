// Carries out statements against a home. It prints nothing, and runs jobs only for a repair or for VERIFY.
//
// A session serves one client, on one thread at a time. Any number of sessions may share a home.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/result.h"
#include "jobs/home.h"
#include "sql/statement.h"

namespace freshet::session {

struct Context {
  std::filesystem::path folder;  // What relative paths are resolved against.
  // The rest of the script. A CREATE does not compare what these will change anyway, so the script can be run again.
  std::span<const sql::Statement> later;
  std::stop_token stop;          // Cancels a query.
  bool may_run_jobs = false;     // VERIFY may have a job catch up with a source that keeps changing.
  bool outlines_tables = false;  // DESCRIBE is for people: it gives each nested field a row.
  bool is_restricted = false;    // As session/restriction.h says.
  std::string user;              // For the audit, if it is not the user of the process.
};

// What SET changes.
struct Settings {
  bool is_read_optimized = true;        // Queries leave out the logs of merge-on-read Hudi tables.
  bool overwrites_dynamically = false;  // INSERT OVERWRITE replaces only the partitions that get rows.
};

struct Outcome {
  bool changed = false;
  // `Created job load_orders.`, or in a dry run `Would create job load_orders.` Empty when there are rows.
  std::string message;
  std::vector<std::string> differences;  // What an ALTER or OR REPLACE changed.
  std::vector<std::string> notices;
  std::unique_ptr<engine::Result> rows;  // Of a query, SHOW or DESCRIBE. Destroy it before the home.
  std::string failure;                   // Why the statement counts as failed, once all this has been shown.
  int64_t rows_affected = 0;             // By INSERT, UPDATE, DELETE or MERGE.
};

// Whether it is a query, SHOW, DESCRIBE, EXPLAIN, REFRESH or SET.
bool only_reads(const sql::Statement& statement);
// Whether it is VERIFY, DIAGNOSE or RUN CHECK, which record what they find, and change nothing else.
bool only_inspects(const sql::Statement& statement);

// Turns `default_glue_catalog` into `lake`, unless a connection has that name, and returns whether it did. What a job
// stores has been through this, so a connection that is made later moves no job. A name of two parts that is in an
// observed lake gains that.
bool bind_catalogs(jobs::Home& home, sql::Statement& statement);

class Session {
 public:
  explicit Session(jobs::Home& home) : home_(home) {}

  // Errors name the statement's place, or a more exact one.
  Outcome execute(const sql::Statement& written, const Context& context = {});

 private:
  jobs::Home& home_;
  Settings settings_;
  bool explained_sqlake_catalog_ = false;
};

}  // namespace freshet::session
