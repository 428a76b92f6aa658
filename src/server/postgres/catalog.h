// Answers the queries by which clients look at `pg_catalog`. It shows the tables and views of the catalog `lake`, whose
// databases are its schemas. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>

#include "engine/database.h"
#include "engine/result.h"
#include "jobs/home.h"
#include "sql/lexer.h"

namespace freshet::server::postgres {

// Whether a query is for the catalog, and not for Freshet's tables.
bool asks_catalog(std::span<const sql::Token> tokens);

class Catalog {
 public:
  explicit Catalog(jobs::Home& home);
  ~Catalog();

  // `settings` are the session's, by their names in lower case.
  std::unique_ptr<engine::Result> query(std::string_view text, const std::map<std::string, std::string>& settings,
                                        const std::stop_token& stop);

 private:
  // One of its own, which holds no data.
  engine::Database& database();

  jobs::Home& home_;
  std::once_flag started_;
  std::unique_ptr<engine::Database> database_;
};

}  // namespace freshet::server::postgres
