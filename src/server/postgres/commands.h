// Finds the statements in what a client sends, and tells those that PostgreSQL's clients use for themselves from
// Freshet's own.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "server/postgres/parameters.h"
#include "sql/statement.h"

namespace freshet::server::postgres {

// What errors call the client's text.
constexpr std::string_view kQueryFile = "<query>";

struct Nothing {};
// It is accepted, and has no effect.
struct Formality {};
struct Begin {
  bool is_read_only = false;
};
struct End {
  bool is_rollback = false;
  bool is_partial = false;  // To a savepoint.
};
struct Set {
  std::string name;                  // Empty for all.
  std::optional<std::string> value;  // Nothing for the default.
};
struct ShowSetting {
  std::string name;
};
struct Forget {
  std::optional<std::string> statement;  // Empty for all.
  std::optional<std::string> portal;     // The same.
  bool resets_settings = false;
};
struct Declare {
  std::string portal;
  FilledStatement query;
  bool is_binary = false;
  bool is_held = false;
};
struct Fetch {
  std::string portal;
  int64_t rows = 1;
  bool skips = false;
};
struct CatalogQuery {
  std::string text;
};

struct Command {
  std::variant<Nothing, Formality, Begin, End, Set, ShowSetting, Forget, Declare, Fetch, CatalogQuery, sql::Statement>
      body;
  std::string tag;  // Without a count.
};

// Views of the text, without those that are empty.
std::vector<std::string_view> split_statements(std::string_view text);
// Takes one statement. Refuses bad syntax.
Command parse_command(const FilledStatement& statement);

}  // namespace freshet::server::postgres
