#include "jobs/transform/view.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/lake/snapshot_table.h"
#include "engine/lowering/function_kinds.h"
#include "jobs/transform/derived_tables.h"
#include "jobs/transform/job_text.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using engine::QueryText;

// `prefix` with each number from 1 to `count`, every one followed by a comma.
std::string numbered(std::string_view prefix, size_t count) {
  std::string names;
  for (size_t i = 1; i <= count; ++i) names += std::format("{}{}, ", prefix, i);
  return names;
}

std::string combination_sql(const Partial& partial, char prefix, size_t number, std::string_view over) {
  std::string sql;
  for (size_t i = 0; i < partial.combination.size(); ++i) {
    const char c = partial.combination[i];
    sql += c == '#'   ? std::string(over)
           : c == '@' ? std::format("{}{}", prefix, number + partial.combination[++i] - '1')
                      : std::string(1, c);
  }
  return sql;
}

// The first window that sees a stored row.
std::string first_window_sql(const AsOf& as_of) {
  if (!as_of.first_window) return timestamp_sql(Timestamp::min());
  return std::format("greatest(make_timestamp(epoch_us(changed_at) // {0} * {0}), {1})", as_of.interval.count(),
                     timestamp_sql(*as_of.first_window));
}

const std::string kForever = timestamp_sql(Timestamp::max());

}  // namespace

View::View(Tables& tables, const sql::JobDefinition& definition)
    : tables_(tables.shared_from_this()),
      state_(state_table_of(definition.target)),
      text_(definition.transformation->query),
      selects_(outline_selects(text_)) {
  const bool is_simple = selects_.size() == 1 && text_.token(0).is("SELECT") && select().is_plain() &&
                         !select().is_distinct && select().tables.size() == 1 && !find_view(tables.home(), source()) &&
                         find_field(tables.table(source())->fields(), "$sequence");
  if (!is_simple) return;
  if (tables.is_keyed(source())) {
    if (select().group_by && !text_.token(select().group_by->begin).is("ALL") &&
        std::ranges::none_of(select().items, &engine::SelectItem::is_star)) {
      kind_ = Kind::versions;
    }
    return;
  }
  parts_ = decompose(text_, select());
  if (parts_) kind_ = Kind::partials;
}

engine::TableResolver View::resolver(const AsOf& as_of) const {
  return [this, end = as_of.end](const sql::Path& name) {
    const std::shared_ptr<const engine::Table> table =
        kind_ == Kind::partials ? tables_->followed(name)
                                : open_table_or_view(*tables_, name, {.end = end, .is_for_job = true});
    return find_field(table->fields(), kEventTime) ? rows_before(table, end()) : table;
  };
}

std::unique_ptr<engine::BatchQuery> View::compute(const AsOf& as_of) const {
  std::vector<engine::Edit> edits;
  for (const Select& each : selects_) {
    const bool reads_table = !each.tables.empty() && !find_view(tables_->home(), each.tables.front().name);
    rewrite_picks(text_, selects_, each, reads_table ? each.tables.front().alias : "", edits);
  }
  return std::make_unique<engine::BatchQuery>(tables_->home().engine, QueryText(text_, std::move(edits)),
                                              resolver(as_of), engine::JobRules{});
}

std::vector<std::string> View::check() const { return compute({})->missing_fields(); }

std::shared_ptr<const engine::Table> View::open(const AsOf& as_of) const {
  const std::unique_ptr<engine::BatchQuery> original = compute(as_of);
  const size_t columns = original->fields().size();
  const bool has_state = kind_ != Kind::computed && find_field(tables_->table(state_)->fields(), "changed_at");

  const auto make = [view = *this, as_of, has_state, names = original->fields(), columns] {
    std::string aliases;
    for (const Field& field : names) aliases += sql::quote_name(field.name) + ", ";
    const std::string rows =
        !has_state ? std::format("SELECT *, {}, {} FROM view.rows", timestamp_sql(Timestamp::min()), kForever)
        : view.kind_ == Kind::partials ? view.combine_partials(as_of)
                                       : view.pick_versions(as_of, columns);
    const auto resolve = [&](const sql::Path& name) {
      if (name.back() == "nothing") return clock_table(std::make_shared<Timestamp>());
      if (has_state) return view.tables_->table(view.state_);
      // A stored view that has not been refreshed yet has columns, but no rows.
      const AsOf when{.end = view.kind_ == Kind::computed ? as_of.end : Timestamp::min};
      Fields positional = names;
      for (auto&& [index, field] : std::views::enumerate(positional)) field.name = std::format("c{}", index + 1);
      return result_table(std::move(positional), [view, when] { return view.compute(when); });
    };
    const QueryText text({std::format(R"(FROM ({}) AS v({}"$valid_from", "$valid_to"))", rows, aliases)});
    return std::make_unique<engine::BatchQuery>(view.tables_->home().engine, text, resolve, engine::JobRules{});
  };

  Fields fields = make()->fields();
  if (!as_of.is_for_job) fields.resize(columns);
  if (as_of.is_for_job) {
    const std::vector<bool> is_untyped = untyped_columns(*original, has_state);
    for (size_t i = columns; i-- > 0;) {
      if (is_untyped[i]) fields.erase(fields.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  return result_table(std::move(fields), make);
}

// Only columns that hold nothing but nulls.
std::vector<bool> View::untyped_columns(const engine::BatchQuery& original, bool has_state) const {
  const std::vector<std::string>& warnings = original.missing_fields();
  std::vector<bool> is_untyped(original.fields().size(), kind_ != Kind::computed && !has_state && !warnings.empty());
  for (size_t i = 0; i < is_untyped.size(); ++i) {
    if (has_state && kind_ == Kind::versions) {
      is_untyped[i] = stored(std::format("value{}", i + 1), "").empty();
    } else if (has_state) {
      const std::string& result = parts_->results[i];
      if (result.starts_with('k')) is_untyped[i] = stored("key" + result.substr(1), "").empty();
      for (size_t n = 1; n <= parts_->partials.size(); ++n) {
        if (result == std::format("(c{})", n)) is_untyped[i] = stored(std::format("partial{}", n), "").empty();
      }
    } else if (kind_ == Kind::computed && original.fields()[i].type == Type::int32 && selects_.size() == 1 &&
               select().items.size() == is_untyped.size()) {
      // DuckDB gives that type to a missing field, and to an aggregate that picks one of its values.
      Span value = select().items[i].value;
      if (engine::has_aggregate(text_, value) && text_.skip(value.begin + 1) == value.end)
        value = {value.begin + 2, value.end - 1};
      if (text_.token(value.begin).is(select().tables.empty() ? "" : select().tables.front().alias)) value.begin += 2;
      const std::string lack = std::format(" has no field {},", to_lower(spelling(text_, value)));
      is_untyped[i] = std::ranges::any_of(warnings, [&](const std::string& warning) { return warning.contains(lack); });
    }
  }
  return is_untyped;
}

// A column that has only been null does not exist, and one whose type has changed has siblings.
std::string View::stored(const std::string& column, const std::string& if_absent) const {
  std::vector<std::string> names;
  for (const Field& field : tables_->table(state_)->fields()) {
    if (field.name == column || field.name.starts_with(column + "_")) names.push_back(field.name);
  }
  return names.empty() ? if_absent : std::format("coalesce({})", join(names, ", "));
}

std::string View::combine_partials(const AsOf& as_of) const {
  const std::string keys = numbered("k", parts_->keys.size());
  std::string read;
  std::string in_window;
  std::string so_far;
  for (size_t i = 1; i <= parts_->keys.size(); ++i)
    read += std::format("{} AS k{}, ", stored(std::format("key{}", i)), i);
  const engine::BatchQuery written(tables_->home().engine, partials_query("true"), resolver({}), engine::JobRules{});
  for (size_t i = 1; i <= parts_->partials.size(); ++i) {
    const Partial& partial = parts_->partials[i - 1];
    const std::string column = stored(std::format("partial{}", i), partial.is_list ? "[]" : "");
    // It is then a missing field, which gets whatever type its use needs.
    if (column.empty()) continue;
    read +=
        std::format("{}{} AS s{}, ", column, written.is_interval(select().items.size() + i - 1) ? "::INTERVAL" : "", i);
    in_window += std::format("{} AS w{}, ", combination_sql(partial, 's', i, ""), i);
    so_far +=
        std::format("{} AS c{}, ",
                    as_of.first_window ? combination_sql(partial, 'w', i, "OVER history") : std::format("w{}", i), i);
  }
  return std::format(
      "SELECT {}, since, coalesce(until, {}) FROM ("
      "SELECT {}{}since, {} AS until FROM ("
      "SELECT {}{}since FROM (SELECT {}{} AS since FROM view.state WHERE changed_at < {}) GROUP BY {}since"
      ") WINDOW history AS (PARTITION BY {}0 ORDER BY since)), view.nothing WHERE {}",
      join(parts_->results, ", "), kForever, keys, so_far, as_of.first_window ? "lead(since) OVER history" : kForever,
      keys, in_window, read, first_window_sql(as_of), timestamp_sql(as_of.end()), keys, keys,
      parts_->having.empty() ? "true" : parts_->having);
}

std::string View::pick_versions(const AsOf& as_of, size_t columns) const {
  std::string read;
  for (size_t i = 1; i <= columns; ++i) read += std::format("{} AS c{}, ", stored(std::format("value{}", i)), i);
  return std::format(
      "SELECT {}since, lead(since, 1, {}) OVER (PARTITION BY group_key ORDER BY since) FROM ("
      "SELECT {}group_key, digest, {} AS since FROM view.state WHERE changed_at < {} "
      "QUALIFY row_number() OVER (PARTITION BY group_key, since ORDER BY $sequence DESC) = 1) QUALIFY digest <> ''",
      numbered("c", columns), kForever, read, first_window_sql(as_of), timestamp_sql(as_of.end()));
}

QueryText View::refresh_query(bool starts_over) const {
  return kind_ == Kind::partials ? partials_query(std::format("time_filter({})", kCommitTime))
                                 : changes_query(starts_over);
}

// The items that aggregate keep their places, so that GROUP BY's numbers still hold.
QueryText View::partials_query(const std::string& new_rows) const {
  std::vector<engine::Edit> edits;
  for (const auto [index, item] : std::views::enumerate(select().items)) {
    if (!std::ranges::contains(parts_->keys, static_cast<size_t>(index)))
      edits.push_back(replace_span(text_, item.span, "NULL"));
  }
  std::string second = "date_trunc('second', $event_time)";
  // When the rows of the first snapshot came is not known, so they count in every window.
  if (tables_->is_external(source())) {
    second = std::format("CASE WHEN $sequence < {} THEN TIMESTAMP 'epoch' ELSE {} END",
                         connectors::SnapshotRows::kSequences, second);
  }
  std::string added;
  for (const Partial& partial : parts_->partials) added += ", " + partial.expression;
  edits.push_back(insert_after(text_, select().items.back().span.end, std::format("{}, {}", added, second)));

  if (select().where) edits.push_back(insert_after(text_, select().where->begin, " ("));
  edits.push_back(insert_after(text_, select().group_place, (select().where ? ") AND " : " WHERE ") + new_rows));
  edits.push_back(select().group_by ? insert_after(text_, select().group_by->end, ", " + second)
                                    : insert_after(text_, select().group_place, " GROUP BY " + second));
  if (select().having) edits.push_back(replace_span(text_, {select().having->begin - 1, select().having->end}, ""));
  return {text_, std::move(edits)};
}

// A group that has lost a row changed at no known time, so it takes that of the table's last change.
QueryText View::changes_query(bool starts_over) const {
  std::vector<std::string> groups;
  for (Span group : engine::split_at(text_, *select().group_by, ",")) {
    const sql::Token& first = text_.token(group.begin);
    if (group.size() == 1 && first.kind == sql::Token::Kind::number) {
      group = select().items.at(std::stoul(first.value) - 1).value;
    }
    groups.push_back(spelling(text_, group));
  }
  const std::string values = numbered("c", compute({})->fields().size());
  const std::string last_versions =
      starts_over || stored("digest", "").empty()
          ? "SELECT '' AS group_key, '' AS digest, TIMESTAMP 'epoch' AS changed_at WHERE false"
          : std::format(
                "SELECT group_key, arg_max(digest, $sequence) AS digest, max(changed_at) AS "
                "changed_at FROM {} GROUP BY 1",
                sql::to_sql(state_));
  std::vector<engine::Edit> edits{
      engine::insert(0, std::format("WITH fresh({}group_key, latest) AS (", values)),
      insert_after(text_, select().items.back().span.end,
                   std::format(", to_json(row({})), max($event_time)", join(groups, ", ")))};
  rewrite_picks(text_, selects_, select(), select().tables.front().alias, edits);
  edits.push_back(insert_after(
      text_, select().all.end,
      std::format(
          ") SELECT {0}group_key, CASE WHEN latest IS NULL THEN '' ELSE md5(to_json(row({0}0))) END AS now_digest, "
          "CASE WHEN changed_at IS NULL OR latest > changed_at THEN latest "
          "ELSE greatest(changed_at, (SELECT max(latest) FROM fresh)) END "
          "FROM fresh FULL JOIN ({1}) USING (group_key) WHERE now_digest IS DISTINCT FROM digest",
          values, last_versions)));
  return {text_, std::move(edits)};
}

std::vector<MappedColumn> View::refresh_columns() const {
  std::vector<MappedColumn> columns;
  int next = 0;
  if (kind_ == Kind::partials) {
    for (const size_t key : parts_->keys)
      columns.push_back({static_cast<int>(key), std::format("key{}", columns.size() + 1)});
    next = static_cast<int>(select().items.size());
    for (size_t i = 1; i <= parts_->partials.size(); ++i) columns.push_back({next++, std::format("partial{}", i)});
  } else {
    for (const size_t count = compute({})->fields().size(); columns.size() < count; ++next) {
      columns.push_back({next, std::format("value{}", next + 1)});
    }
    columns.push_back({next++, "group_key"});
    columns.push_back({next++, "digest"});
  }
  columns.push_back({next, "changed_at"});
  return columns;
}

std::shared_ptr<const engine::Table> open_latest(Home& home, const sql::Path& name) {
  return open_table_or_view(*std::make_shared<Tables>(home), name, {});
}

std::shared_ptr<const engine::Table> open_table_or_view(Tables& tables, const sql::Path& name, const AsOf& as_of) {
  const std::optional<sql::JobDefinition> view = find_view(tables.home(), name);
  return view ? View(tables, *view).open(as_of) : tables.table(name);
}

}  // namespace freshet::jobs
