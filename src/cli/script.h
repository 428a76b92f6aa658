// The statements of one invocation, from any number of files, and how one of them is carried out.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.h"
#include "session/session.h"

namespace freshet::cli {

class Script {
 public:
  // Both parse at once. `-` is standard input.
  void add_file(const std::string& file, const sql::Variables& variables);
  void add_text(std::string_view text, const sql::Variables& variables);

  const std::vector<sql::Statement>& statements() const { return statements_; }

  // These take one of `statements()`.
  session::Context context_of(const sql::Statement& statement) const;
  // Prints its outcome. Returns whether it changed anything.
  bool execute(const sql::Statement& statement, session::Session& session, Format format,
               std::stop_token stop = {}) const;

  void check_syntax(engine::Engine& engine) const;

  bool may_run_jobs = false;  // As in a session's Context.

 private:
  void add(std::vector<sql::Statement> statements, const std::filesystem::path& folder);

  std::vector<sql::Statement> statements_;
  std::vector<std::filesystem::path> folders_;  // One for each statement.
};

// `-` is standard input.
std::string read_script_file(const std::string& file);

bool is_drop(const sql::Statement& statement);
// Whether the jobs must have caught up first: the statement shows what they load, or removes something they use.
bool needs_catch_up(const sql::Statement& statement);

}  // namespace freshet::cli
