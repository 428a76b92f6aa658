// A script: its variables, tokens, statements, and the dialect's rewriting of its queries.
#include "../target.h"
#include "engine/dialect.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::fuzz {
namespace {

void check_tokens(std::string_view script) {
  const std::vector<sql::Token> tokens = sql::tokenize(script, [](size_t) { return sql::Location(); });
  require(tokens.back().kind == sql::Token::Kind::end, "The last token is an end.");
  for (size_t done = 0; const sql::Token& token : tokens) {
    require(done <= token.begin && token.begin <= token.end && token.end <= script.size(), "Tokens follow each other.");
    done = token.end;
  }
}

void check_query(const sql::Query& query) {
  refusal_of([&] {
    const engine::QueryText lowered = engine::lower_dialect(engine::QueryText(query));
    const sql::Location place = lowered.locate(lowered.text().size() / 2);
    require(!query.source || (place.line > 0 && place.column > 0), "A rewritten query leads back to the script.");
  });
}

// Definitions are stored as printed, so one that reads back otherwise would change when the home is opened again.
template <class Definition>
void check_statement(const sql::Create<Definition>& create) {
  const std::string stored = sql::to_sql(create.definition);
  std::optional<Definition> again;
  const auto refusal = refusal_of([&] { again = sql::parse_definition<Definition>(stored); });
  require(!refusal, "A stored definition parses: " + stored + "\n" + refusal.value_or(""));
  require(again == create.definition, "A stored definition means the same: " + stored);
  if constexpr (std::same_as<Definition, sql::JobDefinition>) {
    if (create.definition.transformation) check_query(create.definition.transformation->query);
  }
}

void check_statement(const sql::Query& query) { check_query(query); }

void check_statement(const auto& statement) {
  if constexpr (requires { statement.query; }) check_query(statement.query);
}

const Target kSql([](Input input) {
  const std::string_view script = input.part();
  const sql::Variables variables = {{"name", "orders"}, {"value", std::string(input.rest())}};
  sql::ends_statement(script);
  refusal_of([&] { check_tokens(script); });
  std::vector<sql::Statement> statements;
  const auto refusal = refusal_of([&] { statements = sql::parse_script(script, "input.sql", variables); });
  require(!refusal || refusal->starts_with("input.sql:"), "An error names its place: " + refusal.value_or(""));
  for (const sql::Statement& statement : statements)
    std::visit([](const auto& body) { check_statement(body); }, statement.body);
});

}  // namespace
}  // namespace freshet::fuzz
