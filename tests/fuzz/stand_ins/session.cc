// Sessions that carry nothing out. Every query gives the same rows, with a column of each type.
#include "session/session.h"

#include "engine/scan_function.h"
#include "server/postgres/catalog.h"

namespace freshet {
namespace {

class SampleRows final : public engine::Result {
 public:
  // As DESCRIBE has it, there is a row for each column.
  explicit SampleRows(bool describes) {
    using enum engine::Cell::Kind;
    const std::map<std::string, std::string> samples = {
        {"boolean", "true"},         {"int", "-7"},          {"bigint", "8"},      {"float", "0.5"},
        {"double", "NaN"},           {"date", "2026-01-05"}, {"time", "08:30:00"}, {"timestamptz", "infinity"},
        {"decimal(9,3)", "-10.025"}, {"binary", "a\\x00"},   {"string", "é"},      {"uuid", std::string(32, 'a')}};
    if (describes) {
      columns_ = {{"name", "string"}, {"type", "string"}};
      for (const auto& [type, value] : samples) rows_.push_back({{text, type}, {text, type}});
      return;
    }
    rows_ = {engine::Row(samples.size()), {}};
    for (const auto& [type, value] : samples) {
      columns_.push_back({type, type});
      rows_.back().push_back({text, value});
    }
  }

  const std::vector<engine::Column>& columns() const override { return columns_; }
  bool next(engine::Row& row) override {
    if (next_ == rows_.size()) return false;
    row = rows_[next_++];
    return true;
  }

 private:
  std::vector<engine::Column> columns_;
  std::vector<engine::Row> rows_;
  size_t next_ = 0;
};

}  // namespace

// The catalog never opens DuckDB, but its destructor names these.
engine::Database::~Database() = default;
engine::Connection::~Connection() = default;

namespace session {

bool only_reads(const sql::Statement& statement) { return std::holds_alternative<sql::Query>(statement.body); }

Outcome Session::execute(const sql::Statement& written, const Context& /*context*/) {
  if (!only_reads(written)) return {.changed = true, .message = "Done."};
  if (written.text.contains("missing")) sql::refuse_at(written.location, "There is no table named missing.");
  return {.rows = std::make_unique<SampleRows>(written.text.starts_with("DESCRIBE "))};
}

}  // namespace session

namespace server::postgres {

bool asks_catalog(std::span<const sql::Token> tokens) {
  return tokens[0].is("SELECT") && std::ranges::any_of(tokens, [](const auto& token) { return token.is("pg_class"); });
}

Catalog::Catalog(jobs::Home& home) : home_(home) {}
Catalog::~Catalog() = default;

std::unique_ptr<engine::Result> Catalog::query(std::string_view text,
                                               const std::map<std::string, std::string>& /*settings*/,
                                               const std::stop_token& /*stop*/) {
  return std::make_unique<SampleRows>(text.starts_with("DESCRIBE "));
}

}  // namespace server::postgres
}  // namespace freshet
