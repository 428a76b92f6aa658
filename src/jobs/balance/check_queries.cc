#include "jobs/balance/check_queries.h"

#include <cmath>

#include "base/text.h"
#include "connectors/system_columns.h"
#include "engine/lowering/function_kinds.h"
#include "jobs/balance/checks.h"
#include "jobs/statements/target_columns.h"
#include "jobs/transform/view.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Doubles that are added up in another order differ in their last digits.
constexpr double kSumTolerance = 1e-12;

std::string column_sql(const sql::Path& path, std::string_view alias) {
  std::string text(alias);
  for (const std::string& part : path) text += "." + sql::quote_name(part);
  return text;
}

std::string columns_sql(const std::vector<sql::Path>& paths, std::string_view after, std::string_view separator) {
  const auto one = [&](const sql::Path& path) { return column_sql(path, "t") + std::string(after); };
  return join(paths | std::views::transform(one) | std::ranges::to<std::vector>(), separator);
}

ledger::Dimension dimension_of(const sql::CheckDefinition& check) {
  using enum ledger::Dimension;
  constexpr std::array kByKind = {consistency, integrity, integrity, completeness, completeness, timeliness, accuracy};
  const sql::Options options = check_definition_options().check(check.options, "a check");
  if (!options.has("DIMENSION")) return kByKind[std::to_underlying(check.kind)];
  return ledger::dimension_named(to_lower(options.keyword("DIMENSION"))).value();
}

// `(query) = (query)` or `(query) < 5`, in its three parts. Nothing for any other condition.
std::optional<std::array<std::string, 3>> comparison_in(const engine::QueryText& text) {
  const size_t end = text.tokens().size() - 1;
  if (!text.token(0).is("(") || !text.token(1).is("SELECT")) return std::nullopt;
  const size_t sign = text.skip(0);
  size_t right = sign;
  std::string symbols;
  for (;
       text.token(right).kind == sql::Token::Kind::symbol && std::string_view("<>=!").contains(text.token(right).value);
       ++right)
    symbols += text.token(right).value;
  const auto is_numeric = [](const sql::Token& token) {
    return token.kind == sql::Token::Kind::number || token.is(".");
  };
  const bool is_simple =
      right < end && (text.token(right).is("(")
                          ? text.skip(right) == end
                          : std::ranges::all_of(std::span(text.tokens()).subspan(right, end - right), is_numeric));
  if (symbols.empty() || !is_simple) return std::nullopt;
  return std::array{spelling(text, {0, sign}), symbols, spelling(text, {right, end})};
}

class CheckQuery {
 public:
  CheckQuery(Home& home, const sql::CheckDefinition& check, const PendingCommit* pending)
      : home_(home),
        check_(check),
        pending_(pending),
        tables_(std::make_shared<Tables>(home)),
        table_(sql::to_sql(check.table)),
        new_rows_(pending ? sql::to_sql(kAddedRows) : table_) {}

  ledger::Balance evaluate() {
    using enum sql::CheckDefinition::Kind;
    const bool needs_columns = check_.kind != rows && check_.kind != rows_per_run && check_.kind != fresh;
    if (needs_columns && !has_own_columns(open(check_.table)->fields()))
      return check_balance(check_, 0, 0, "The table has no columns yet.");
    switch (check_.kind) {
      case expect:
        return condition();
      case unique:
        return duplicates();
      case references:
        return orphans();
      case rows:
      case rows_per_run:
        return row_count();
      case fresh:
        return freshness();
      case total:
        return control_total();
    }
    std::unreachable();
  }

 private:
  std::shared_ptr<const engine::Table> open(const sql::Path& name) const {
    if (pending_ && name == kAddedRows) return pending_->added;
    return pending_ && full_path(name) == check_.table ? pending_->table : open_table_or_view(*tables_, name, {});
  }

  engine::Row ask(const std::string& query) const {
    engine::Row row;
    home_.engine.query({query}, [this](const sql::Path& name) { return open(name); })->next(row);
    return row;
  }

  ledger::Balance compared(bool holds, std::string actual, std::string expected, std::string detail) const {
    ledger::Balance balance = check_balance(check_, 1, holds ? 0 : 1, std::move(detail));
    balance.actual = std::move(actual);
    balance.expected = std::move(expected);
    return balance;
  }

  // The query gives how many rows it tested, how many failed, and an example.
  ledger::Balance failing_rows(const std::string& query, std::string_view fault) const {
    const engine::Row row = ask(query);
    const int64_t checked = std::stoll(row[0].text);
    const int64_t failed = std::stoll(row[1].text);
    const std::string example = row[2].text.empty() ? "" : std::format(", such as {}", utf8_prefix(row[2].text, 200));
    return check_balance(
        check_, checked, failed,
        std::format("Of {}, {} {}{}.", count_of(checked, "row"), format_count(failed), fault, example));
  }

  ledger::Balance condition() const {
    const engine::QueryText text(check_.condition);
    if (const auto parts = comparison_in(text)) return comparison((*parts)[0], (*parts)[1], (*parts)[2]);
    const engine::Span all{0, text.tokens().size() - 1};
    const std::string& condition = check_.condition.text;
    const std::vector<Select> selects = outline_selects(text);
    const std::shared_ptr<const engine::Table> table = open(check_.table);
    const auto names_own_column = [&](size_t i) {
      return text.token(i).is_name() && !select_around(selects, i) && find_field(table->fields(), text.token(i).value);
    };
    const bool is_bare = selects.empty() || engine::has_aggregate(text, all) ||
                         std::ranges::any_of(std::views::iota(all.begin, all.end), names_own_column);
    if (is_bare && !engine::has_aggregate(text, all)) {
      return failing_rows(
          std::format("SELECT count(*), count(*) FILTER (({}\n) IS FALSE), NULL FROM {}", condition, new_rows_),
          "failed the condition");
    }
    const engine::Cell truth =
        ask(std::format("SELECT ({}\n)::BOOLEAN{}", condition, is_bare ? " FROM " + table_ : ""))[0];
    const std::string value = truth.text.empty() ? "null" : truth.text;
    return compared(value == "true", value, "true", std::format("The condition is {}.", value));
  }

  ledger::Balance comparison(const std::string& left, const std::string& sign, const std::string& right) const {
    const std::string test =
        sign != "=" ? std::format("l {} r", sign)
                    : std::format(
                          "l IS NOT DISTINCT FROM r OR ('DOUBLE' IN (typeof(l), typeof(r)) AND "
                          "abs(TRY_CAST(l AS DOUBLE) - TRY_CAST(r AS DOUBLE)) <= {} * abs(TRY_CAST(r AS DOUBLE)))",
                          kSumTolerance);
    const engine::Row row = ask(std::format("SELECT {}, l, r FROM (SELECT {} AS l, {} AS r)", test, left, right));
    const auto shown = [](const engine::Cell& cell) {
      return cell.kind == engine::Cell::Kind::null ? "null" : cell.text;
    };
    return compared(row[0].text == "true", shown(row[1]), shown(row[2]),
                    std::format("Its left side is {}, and its right side {}.", shown(row[1]), shown(row[2])));
  }

  // A commit answers only for the keys that it writes.
  ledger::Balance duplicates() const {
    const std::string columns = columns_sql(check_.columns, "", ", ");
    const std::string among =
        pending_ ? std::format(" AND ({0}) IN (SELECT {0} FROM {1} AS t)", columns, new_rows_) : "";
    return failing_rows(
        std::format("SELECT coalesce(sum(n), 0), coalesce(sum(n - 1), 0), min(k::VARCHAR) FILTER (n > 1) FROM ("
                    "SELECT row({}) AS k, count(*) AS n FROM {} AS t WHERE {}{} GROUP BY 1)",
                    columns, table_, columns_sql(check_.columns, " IS NOT NULL", " AND "), among),
        "repeated a key");
  }

  ledger::Balance orphans() const {
    std::vector<std::string> equalities;
    for (const auto& [own, other] : std::views::zip(check_.columns, check_.other_columns))
      equalities.push_back(std::format("{} = {}", column_sql(own, "t"), column_sql(other, "o")));
    const bool has_columns = has_own_columns(open(check_.other_table)->fields());
    return failing_rows(
        std::format(
            "SELECT count(*), count(*) FILTER (is_orphan), min(k::VARCHAR) FILTER (is_orphan) FROM ("
            "SELECT row({}) AS k, NOT EXISTS (SELECT 1 FROM {} AS o WHERE {}) AS is_orphan FROM {} AS t WHERE {})",
            columns_sql(check_.columns, "", ", "), sql::to_sql(check_.other_table),
            has_columns ? join(equalities, " AND ") : "false", new_rows_,
            columns_sql(check_.columns, " IS NOT NULL", " AND ")),
        std::format("had no match in {}", sql::to_sql(check_.other_table)));
  }

  ledger::Balance row_count() const {
    const bool is_of_run = check_.kind == sql::CheckDefinition::Kind::rows_per_run;
    const int64_t count = std::stoll(ask("SELECT count(*) FROM " + (is_of_run ? new_rows_ : table_))[0].text);
    const std::string bounds = check_.most_rows ? std::format("{} to {}", check_.least_rows, *check_.most_rows)
                                                : std::format("{} or more", check_.least_rows);
    return compared(
        count >= check_.least_rows && count <= check_.most_rows.value_or(count), std::to_string(count), bounds,
        std::format("The {} has {}, and should have {}.", is_of_run ? "run" : "table", count_of(count, "row"), bounds));
  }

  ledger::Balance freshness() const {
    const std::string newest = ask("SELECT max($event_timestamp) FROM " + table_)[0].text;
    const Timestamp oldest_allowed = now() - check_.age;
    return compared(parse_timestamp(newest) >= oldest_allowed, newest, format_timestamp(oldest_allowed) + " or later",
                    newest.empty() ? "The table has no rows." : std::format("Its newest row is of {}.", newest));
  }

  ledger::Balance control_total() const {
    const std::string name = join(check_.columns[0], ".");
    const Field* field = find_field(pending_->added->fields(), check_.columns[0][0]);
    if (!field) refuse("The table has no column {}.", name);
    const double written = std::stod(ask(std::format(
        "SELECT coalesce(fsum(n), 0) FROM (SELECT TRY_CAST({} AS DOUBLE) AS n FROM {} AS t) WHERE isfinite(n)",
        column_sql(check_.columns[0], "t"), new_rows_))[0]
                                         .text);
    const auto read = static_cast<double>(pending_->source_total.sum);
    for (const std::string& part : check_.columns[0] | std::views::drop(1))
      field = field ? find_field(field->children, part) : nullptr;
    const double tolerance =
        field && field->type == Type::float32 ? std::numeric_limits<float>::epsilon() : kSumTolerance;
    const bool holds = std::abs(read - written) <= tolerance * pending_->source_total.magnitude;
    return compared(
        holds, std::format("{:.15g}", written), std::format("{:.15g}", read),
        std::format("The sum of {} is {:.15g} in the records, and {:.15g} in the rows written.", name, read, written));
  }

  Home& home_;
  const sql::CheckDefinition& check_;
  const PendingCommit* pending_;
  std::shared_ptr<Tables> tables_;
  std::string table_;
  std::string new_rows_;  // Those of the run, or else all.
};

}  // namespace

ledger::Balance evaluate_check(Home& home, const sql::CheckDefinition& check, const PendingCommit* pending) {
  return CheckQuery(home, check, pending).evaluate();
}

ledger::Balance check_balance(const sql::CheckDefinition& check, int64_t checked, int64_t failed, std::string detail) {
  return {.kind = ledger::Balance::Kind::check,
          .name = check.name,
          .passed = failed == 0,
          .checked = checked,
          .failed = failed,
          .detail = std::move(detail),
          .dimension = dimension_of(check)};
}

std::vector<std::string> validate_check(Home& home, const sql::CheckDefinition& check) {
  if (!check.condition.text.empty()) home.engine.check_syntax({std::format("SELECT ({}\n)", check.condition.text)});
  if (!check.every && find_view(home, check.table)) refuse("A view has no commits to gate. Give the check an EVERY.");
  const auto tables = std::make_shared<Tables>(home);
  for (const sql::Path& name : tables_read_by(check)) open_table_or_view(*tables, name, {});

  std::vector<std::string> notices;
  for (const auto& [table, columns] :
       {std::tie(check.table, check.columns), std::tie(check.other_table, check.other_columns)}) {
    if (columns.empty()) continue;
    const std::vector<std::string> names = names_of(own_columns(open_table_or_view(*tables, table, {})->fields()));
    for (const sql::Path& column : columns) {
      const auto is_it = [&](const std::string& name) { return equals_ignoring_case(name, column[0]); };
      if (names.empty() || connectors::is_system_name(column[0]) || std::ranges::any_of(names, is_it)) continue;
      notices.push_back(std::format("{} has no column {}, and the check fails until it has.{}", sql::to_sql(table),
                                    column[0], did_you_mean(column[0], names)));
    }
  }
  return notices;
}

}  // namespace freshet::jobs
