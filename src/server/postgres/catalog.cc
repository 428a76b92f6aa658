#include "server/postgres/catalog.h"

#include <re2/re2.h>

#include <set>

#include "base/text.h"
#include "engine/cells.h"
#include "engine/tree.h"
#include "engine/types.h"
#include "server/postgres/catalog_rows.h"
#include "server/postgres/messages.h"

namespace freshet::server::postgres {
namespace {

constexpr char kCatalogScript[] = {
#embed "catalog.sql" suffix(, 0)
};

constexpr int64_t kCatalogMemory = 128 << 20;

bool is_one_of(const sql::Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

bool mentions(std::span<const sql::Token> tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(tokens, [&](const sql::Token& token) { return is_one_of(token, words); });
}

bool is_catalog_name(const sql::Token& token) {
  static const std::set<std::string> names = [] {
    const RE2 definition(R"(CREATE (?:TABLE|VIEW|MACRO) (pg_\w+))");
    std::set<std::string> all{"pg_catalog"};
    std::string_view rest = kCatalogScript;
    for (std::string name; RE2::FindAndConsume(&rest, definition, &name);) all.insert(name);
    return all;
  }();
  return token.kind == sql::Token::Kind::word && names.contains(to_lower(token.value));
}

// psql asks about policies and publications in ways that DuckDB cannot plan, and looks only at how many rows there are.
bool asks_for_what_is_absent(std::span<const sql::Token> tokens) {
  int depth = 0;
  for (size_t i = 0; i + 3 < tokens.size(); ++i) {
    depth += static_cast<int>(tokens[i].is("(")) - static_cast<int>(tokens[i].is(")"));
    if (depth == 0 && tokens[i].is("FROM")) return is_one_of(tokens[i + 3], {"pg_policy", "pg_publication"});
  }
  return false;
}

// DuckDB has most of PostgreSQL's syntax. This is the rest that clients use.
std::string in_duckdb(std::string_view text, std::span<const sql::Token> all) {
  if (asks_for_what_is_absent(all)) return "SELECT NULL WHERE false";
  std::vector<sql::Token> tokens;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i].is("pg_catalog") || !all[i + 1].is(".")) {
      tokens.push_back(all[i]);
    } else {
      tokens.push_back({.kind = sql::Token::Kind::end, .begin = all[i].begin, .end = all[++i].end});
    }
  }
  std::string query;
  size_t copied = 0;
  const auto replace = [&](size_t first, size_t last, std::string_view with) {
    query.append(text.substr(copied, tokens[first].begin - copied)).append(with);
    copied = tokens[last].end;
    return last;
  };
  // The next that is not a dropped `pg_catalog.`.
  const auto after = [&](size_t i) {
    i = std::min(i + 1, tokens.size() - 1);
    return tokens[i].kind == sql::Token::Kind::end ? std::min(i + 1, tokens.size() - 1) : i;
  };
  const auto written = [&](size_t first, size_t last) {
    return text.substr(tokens[first].begin, tokens[last].end - tokens[first].begin);
  };
  const auto is_cast_to_regclass = [&](size_t i) {
    return tokens[i].is("AS") ? tokens[after(i)].is("regclass")
                              : tokens[i].is(":") && tokens[after(after(i))].is("regclass");
  };
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const sql::Token& token = tokens[i];
    const size_t next = after(i);
    if (token.kind == sql::Token::Kind::end) {
      replace(i, i, "");
    } else if (token.is("COLLATE")) {
      i = replace(i, next, "");
    } else if (token.is("OPERATOR") && tokens[next].is("(")) {
      size_t close = after(next);
      while (close + 1 < tokens.size() && !tokens[close].is(")")) ++close;
      i = replace(i, close, written(after(next), std::max(close - 1, after(next))));
    } else if (token.kind == sql::Token::Kind::string && is_cast_to_regclass(next)) {
      replace(i, i, std::format("to_regclass({})", written(i, i)));
    } else if (token.is("json_build_object")) {
      replace(i, i, "json_object");
    } else if (is_one_of(token, {"current_user", "session_user"})) {
      replace(i, i, "pg_get_userbyid(0)");
    } else if (token.is("current_schema") && !tokens[next].is("(")) {
      replace(i, i, "current_schema()");
    }
  }
  return query.append(text.substr(copied));
}

// DuckDB's others change or show what all sessions share.
void require_harmless_functions(const engine::Tree& node) {
  constexpr auto kHarmless = std::to_array<std::string_view>({"unnest", "generate_series", "pg_get_keywords"});
  if (node.is_object() && node.value("type", engine::Tree()) == "TABLE_FUNCTION") {
    const std::string name = to_lower(node.at("function").value("function_name", ""));
    if (!std::ranges::contains(kHarmless, name))
      refuse_as(kNoPrivilege, "A query of pg_catalog cannot read from {}().", name);
  }
  if (!node.is_structured()) return;
  for (const engine::Tree& child : node) require_harmless_functions(child);
}

class CatalogResult final : public engine::Result {
 public:
  CatalogResult(engine::Connection connection, const std::string& query, const std::stop_token& stop)
      : connection_(std::move(connection)), on_stop_(stop, [this] { connection_.interrupt(); }) {
    require_harmless_functions(engine::parse_query(connection_, engine::QueryText(sql::Query{query})));
    const engine::Prepared prepared = connection_.prepare(query);
    if (duckdb_prepared_statement_type(prepared.get()) != DUCKDB_STATEMENT_TYPE_SELECT)
      refuse_as(kNoPrivilege, "pg_catalog can only be queried.");
    stream_ = connection_.start(prepared, stop);
    for (idx_t i = 0; i < duckdb_column_count(stream_.result()); ++i) {
      const engine::LogicalType type(duckdb_column_logical_type(stream_.result(), i));
      columns_.push_back(engine::column_for(duckdb_column_name(stream_.result(), i), type.get()));
    }
  }

  const std::vector<engine::Column>& columns() const override { return columns_; }

  bool next(engine::Row& row) override {
    while (!chunk_.get() || next_row_ == duckdb_data_chunk_get_size(chunk_.get())) {
      readers_.clear();
      chunk_ = stream_.next();
      next_row_ = 0;
      if (!chunk_.get()) return false;
      for (idx_t i = 0; i < columns_.size(); ++i) readers_.emplace_back(duckdb_data_chunk_get_vector(chunk_.get(), i));
    }
    row.resize(columns_.size());
    for (auto&& [reader, cell] : std::views::zip(readers_, row)) reader.read(next_row_, cell);
    ++next_row_;
    return true;
  }

 private:
  engine::Connection connection_;
  std::stop_callback<std::function<void()>> on_stop_;
  engine::Stream stream_;
  std::vector<engine::Column> columns_;
  engine::Chunk chunk_;
  std::vector<engine::CellReader> readers_;
  size_t next_row_ = 0;
};

}  // namespace

bool asks_catalog(std::span<const sql::Token> tokens) {
  if (!is_one_of(tokens[0], {"SELECT", "WITH", "(", "TABLE"})) return false;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (!is_catalog_name(tokens[i]) || tokens[i - 1].is(".")) continue;
    // Elsewhere it may be a column's name.
    if (is_one_of(tokens[i - 1], {"FROM", "JOIN", "TABLE"}) || tokens[i + 1].is("(") || tokens[i].is("pg_catalog"))
      return true;
  }
  return !mentions(tokens, {"FROM"}) &&
         mentions(tokens, {"version", "current_schema", "current_schemas", "current_database", "current_user",
                           "session_user", "current_setting"});
}

Catalog::Catalog(jobs::Home& home) : home_(home) {}

Catalog::~Catalog() = default;

engine::Database& Catalog::database() {
  std::call_once(started_, [this] {
    database_ = std::make_unique<engine::Database>(engine::Settings{.threads = 1, .memory_limit = kCatalogMemory});
    engine::Connection connection = database_->connect();
    connection.start(std::format("CREATE MACRO freshet_version() AS '{}'", FRESHET_VERSION));
    connection.start(kCatalogScript);
  });
  return *database_;
}

std::unique_ptr<engine::Result> Catalog::query(std::string_view text,
                                               const std::map<std::string, std::string>& settings,
                                               const std::stop_token& stop) {
  const std::vector<sql::Token> tokens = sql::tokenize(text, [](size_t) { return sql::Location(); });
  const Depth depth =
      mentions(tokens, {"pg_attribute", "pg_index", "pg_constraint", "pg_description", "obj_description",
                        "col_description", "pg_get_indexdef", "pg_get_constraintdef"})
          ? Depth::columns
      : mentions(tokens,
                 {"pg_class", "pg_namespace", "pg_tables", "pg_views", "pg_matviews", "regclass", "to_regclass"})
          ? Depth::names
          : Depth::settings;
  engine::Connection connection = database().connect();
  connection.start(catalog_rows(home_, settings, depth));
  return std::make_unique<CatalogResult>(std::move(connection), in_duckdb(text, tokens), stop);
}

}  // namespace freshet::server::postgres
