#include "sql/printer.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "sql/lexer.h"
#include "sql/wording.h"

namespace freshet::sql {
namespace {

// Words that the grammar could take for something other than a name.
constexpr auto kAmbiguousWords = std::to_array<std::string_view>(
    {"true", "false", "if", "as", "into", "files", "primary", "env", "secret", "timestamp", "date", "interval"});

std::string doubling(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char c : text) out.append(c == quote ? 2 : 1, c);
  return out + quote;
}

std::string name_sql(const std::string& name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; };
  const std::string_view bare = std::string_view(name).substr(name.starts_with('$') ? 1 : 0);
  const bool plain = !bare.empty() && is_letter(bare.front()) && to_upper(name) != name &&
                     std::ranges::all_of(bare, [&](char c) { return is_letter(c) || is_digit(c); });
  return plain && !std::ranges::contains(kAmbiguousWords, name) ? name : quote_name(name);
}

template <class Items, class Print>
std::string joined(const Items& items, std::string_view separator, Print print) {
  return join(items | std::views::transform(print) | std::ranges::to<std::vector>(), separator);
}

// Keeps text that looks like a variable from being filled in when the statement is read back.
std::string without_variables(std::string sql) {
  for (size_t at = sql.find("${"); at != std::string::npos; at = sql.find("${", at + 3)) sql.insert(at, "$");
  return sql;
}

std::string option_sql(const Option& option) { return option.name + " = " + to_sql(option.value); }

std::string option_lines(const OptionList& options, bool in_source_clause = false) {
  std::string lines;
  for (const Option& option : options) {
    if (option.in_source_clause == in_source_clause) lines += "\n  " + option_sql(option);
  }
  return lines;
}

struct ValuePrinter {
  std::string operator()(const std::string& text) const { return quote_string(text); }
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(bool truth) const { return truth ? "TRUE" : "FALSE"; }
  std::string operator()(const Keyword& keyword) const { return keyword.word; }
  std::string operator()(const Path& path) const { return to_sql(path); }
  std::string operator()(Timestamp time) const { return "TIMESTAMP " + quote_string(format_timestamp(time)); }
  std::string operator()(Duration duration) const {
    const DurationUnit& unit = *std::ranges::find_if(
        kDurationUnits, [&](const DurationUnit& candidate) { return duration % candidate.length == Duration(0); });
    const int64_t count = duration / unit.length;
    return std::format("{} {}{}", count, unit.name, count == 1 ? "" : "S");
  }
  std::string operator()(const Reference& reference) const {
    return std::format("{}({})", reference.store == Reference::Store::env ? "env" : "secret",
                       quote_string(reference.key));
  }
  std::string operator()(const List& list) const {
    return "(" + joined(list, ", ", [](const Value& item) { return to_sql(item); }) + ")";
  }
  std::string operator()(const OptionList& group) const { return "(" + to_sql(group) + ")"; }
  std::string operator()(const Map& map) const {
    const auto entry_sql = [](const auto& entry) { return quote_string(entry.key) + " = " + to_sql(entry.value); };
    return "(" + joined(map, ", ", entry_sql) + ")";
  }
  std::string operator()(const Assignments& assignments) const {
    if (assignments.size() == 1 && assignments[0].column.empty()) return assignments[0].expression;
    const auto assignment_sql = [](const Assignment& one) { return to_sql(one.column) + " = " + one.expression; };
    return "(" + joined(assignments, ", ", assignment_sql) + ")";
  }
};

std::string column_sql(const Field& column);

std::string type_sql(const Field& field) {
  if (field.type == Type::record) return "struct<" + joined(field.children, ", ", column_sql) + ">";
  if (!field.is_nested()) return type_name(field);
  return (field.type == Type::list ? "array<" : "map<") + joined(field.children, ", ", type_sql) + ">";
}

std::string column_sql(const Field& column) {
  return std::format("{} {}{}{}", name_sql(column.name), type_sql(column), column.required ? " NOT NULL" : "",
                     column.doc.empty() ? "" : " COMMENT " + quote_string(column.doc));
}

std::string partitioning_sql(const TableDefinition& table) {
  return joined(table.partitioning, ", ", [](const PartitionTerm& term) { return to_sql(term); });
}

std::string source_sql(const JobDefinition& job) {
  if (job.is_metadata_sync()) return to_sql(job.synced_table);
  return std::string(trim(job.source_kind + " " + (job.connection.empty() ? "" : name_sql(job.connection))));
}

std::string target_sql(const JobDefinition& job) {
  if (job.target.empty()) return job.target_kind + (job.connection.empty() ? "" : " " + name_sql(job.connection));
  return (job.target_kind.empty() ? "" : job.target_kind + " ") + to_sql(job.target);
}

std::string expectation_sql(const Expectation& expectation) {
  return std::format("{} EXPECT {} ON VIOLATION {}", name_sql(expectation.name), expectation.predicate,
                     kViolationActions[std::to_underlying(expectation.on_violation)]);
}

std::string expectation_lines(const JobDefinition& job) {
  std::string lines;
  for (const Expectation& expectation : job.expectations) lines += "\nWITH EXPECTATION " + expectation_sql(expectation);
  return lines;
}

std::string rule_sql(const CheckDefinition& check) {
  using enum CheckDefinition::Kind;
  const auto list = [](const std::vector<Path>& paths) {
    return "(" + joined(paths, ", ", [](const Path& path) { return to_sql(path); }) + ")";
  };
  const std::string bounds = check.most_rows ? std::format("BETWEEN {} AND {}", check.least_rows, *check.most_rows)
                                             : std::format("AT LEAST {}", check.least_rows);
  switch (check.kind) {
    case expect:
      return "EXPECT " + check.condition.text;
    case unique:
      return "UNIQUE " + list(check.columns);
    case references:
      return std::format("FOREIGN KEY {} REFERENCES {} {}", list(check.columns), to_sql(check.other_table),
                         list(check.other_columns));
    case rows:
      return "ROWS " + bounds;
    case rows_per_run:
      return "ROWS PER RUN " + bounds;
    case fresh:
      return "FRESH WITHIN " + to_sql(Value{check.age});
    case total:
      return "TOTAL " + list(check.columns);
  }
  std::unreachable();
}

std::string mapping_sql(const Mapping& mapping) {
  if (!mapping.columns.empty()) return " (" + joined(mapping.columns, ", ", name_sql) + ")";
  if (!mapping.by_name) return "";
  return " MAP_COLUMNS_BY_NAME" +
         (mapping.excepted.empty() ? "" : " EXCEPT " + joined(mapping.excepted, ", ", name_sql));
}

std::string merge_sql(const Transformation& merge) {
  const auto alias = [](const std::string& name) { return name.empty() ? "" : " AS " + name_sql(name); };
  const auto equality = [](const auto& sides) { return to_sql(sides.first) + " = " + to_sql(sides.second); };
  std::string sql =
      std::format("{}\nUSING ({}){}", alias(merge.target_alias), merge.query.text, alias(merge.source_alias));
  if (!merge.on.empty()) sql += "\nON " + joined(merge.on, " AND ", equality);
  if (!merge.delete_when.text.empty()) sql += std::format("\nWHEN MATCHED AND {} THEN DELETE", merge.delete_when.text);
  sql += "\nWHEN MATCHED THEN REPLACE\nWHEN NOT MATCHED THEN INSERT" + mapping_sql(merge.mapping);
  return merge.values.text.empty() ? sql : std::format("{} VALUES ({})", sql, merge.values.text);
}

// What follows the target.
std::string body_sql(const Transformation& transformation) {
  if (transformation.verb == Transformation::Verb::merge) return merge_sql(transformation);
  return mapping_sql(transformation.mapping) + "\n" + transformation.query.text;
}

std::string transformation_sql(const JobDefinition& job) {
  const std::string_view sync = job.sync ? "SYNC " : "";
  if (job.is_view()) {
    return std::format("CREATE {}MATERIALIZED VIEW {}{}\nAS{}", sync, target_sql(job), option_lines(job.options),
                       body_sql(*job.transformation));
  }
  return std::format("CREATE {}JOB {}{}\nAS {} INTO {}{}{}", sync, name_sql(job.name), option_lines(job.options),
                     job.transformation->verb == Transformation::Verb::merge ? "MERGE" : "INSERT", target_sql(job),
                     option_lines(job.options, true), body_sql(*job.transformation));
}

std::string group_sql(const ReplicationGroup& group) {
  return std::format("WITH REPLICATION GROUP {}{}", name_sql(group.name), option_lines(group.options));
}

// On one line, so that comments, spacing and the case of words make no difference.
std::string comparable_body(const JobDefinition& job) {
  if (!job.transformation) return "";
  const std::string sql = body_sql(*job.transformation);
  std::string line;
  for (const Token& token : tokenize(sql, [](size_t) { return Location{}; })) {
    const bool is_tight = line.empty() || line.ends_with('.') || line.ends_with('(') || token.is(".") ||
                          token.is(",") || token.is(")") || token.kind == Token::Kind::end;
    line += is_tight ? "" : " ";
    line += token.kind == Token::Kind::word ? to_lower(token.value) : sql.substr(token.begin, token.end - token.begin);
  }
  return line;
}

class Differences {
 public:
  void compare(std::string_view what, const std::string& existing, const std::string& wanted) {
    if (existing != wanted) lines_.push_back(difference_line(what, existing, wanted));
  }

  std::vector<std::string> with_options(const OptionList& existing, const OptionList& wanted,
                                        const OptionTable& table) {
    std::ranges::move(table.check(existing, "this object").differences(table.check(wanted, "this object")),
                      std::back_inserter(lines_));
    return lines_;
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  std::vector<std::string> lines_;
};

}  // namespace

std::string quote_string(std::string_view text) { return doubling(text, '\''); }
std::string quote_name(std::string_view name) { return doubling(name, '"'); }

std::string to_sql(const Path& path) { return joined(path, ".", name_sql); }
std::string to_sql(const Value& value) { return std::visit(ValuePrinter(), value.data); }
std::string to_sql(const OptionList& options) { return joined(options, " ", option_sql); }

std::string to_sql(const PartitionTerm& term) {
  if (term.transform == PartitionTerm::Transform::identity) return to_sql(term.column);
  return std::format("{}({}{})", kTransformNames[std::to_underlying(term.transform)],
                     term.argument > 0 ? std::format("{}, ", term.argument) : "", to_sql(term.column));
}

std::string to_sql(const ClusterDefinition& cluster) {
  return without_variables(
      std::format("CREATE COMPUTE CLUSTER {}{}", name_sql(cluster.name), option_lines(cluster.options)));
}

std::string to_sql(const ConnectionDefinition& connection) {
  const std::string kind = connection.kind == kObservedLake ? "OBSERVED LAKE" : connection.kind + " CONNECTION";
  return without_variables(
      std::format("CREATE {} {}{}", kind, name_sql(connection.name), option_lines(connection.options)));
}

std::string to_sql(const TableDefinition& table) {
  std::string sql = "CREATE TABLE " + to_sql(table.name);
  sql += table.columns.empty() ? "()" : " (\n  " + joined(table.columns, ",\n  ", column_sql) + "\n)";
  if (!table.partitioning.empty()) sql += "\n  PARTITIONED BY " + partitioning_sql(table);
  if (!table.primary_key.empty()) sql += "\n  PRIMARY KEY " + joined(table.primary_key, ", ", name_sql);
  return without_variables(sql + option_lines(table.options));
}

std::string to_sql(const JobDefinition& job) {
  if (job.transformation) return without_variables(transformation_sql(job) + expectation_lines(job));
  if (job.is_metadata_sync()) {
    return without_variables(std::format("CREATE METADATA SYNC {}{}\nFROM {}\nINTO {}", name_sql(job.name),
                                         option_lines(job.options), source_sql(job), target_sql(job)));
  }
  if (!job.groups.empty()) {
    return without_variables(std::format("CREATE {}REPLICATION JOB {}{}\nFROM {}{}\n{}", job.sync ? "SYNC " : "",
                                         name_sql(job.name), option_lines(job.options), source_sql(job),
                                         option_lines(job.options, true), joined(job.groups, "\n", group_sql)) +
                             expectation_lines(job));
  }
  std::string sql =
      std::format("CREATE {}JOB {}{}\nAS COPY FROM {}{}\nINTO {}", job.sync ? "SYNC " : "", name_sql(job.name),
                  option_lines(job.options), source_sql(job), option_lines(job.options, true), target_sql(job));
  return without_variables(sql + expectation_lines(job));
}

std::string to_sql(const Expectation& expectation) { return expectation_sql(expectation); }

std::string to_sql(const CheckDefinition& check) {
  return without_variables(
      std::format("CREATE CHECK {} ON {}\n  {}\n  {}{}", name_sql(check.name), to_sql(check.table), rule_sql(check),
                  check.every ? "EVERY " + to_sql(Value{*check.every}) : "BEFORE COMMIT", option_lines(check.options)));
}

std::string to_sql(const EventSinkDefinition& sink) {
  return without_variables(std::format("CREATE EVENT SINK {} INTO {}{}{}", name_sql(sink.name), sink.kind,
                                       sink.connection.empty() ? "" : " " + name_sql(sink.connection),
                                       option_lines(sink.options)));
}

std::string to_sql(const Repair& repair) {
  constexpr std::array kVerbs = {"REPLAY RUN", "REPLAY JOB", "REPLAY REJECTS OF JOB", "REPLAY STALE RUNS OF JOB",
                                 "UNDO RUN"};
  constexpr std::array kDefinitions = {"", " USING RECORDED DEFINITION", " USING CURRENT DEFINITION"};
  const bool names_run = repair.verb == Repair::Verb::replay_run || repair.verb == Repair::Verb::undo_run;
  std::string sql = std::format("{} {}", kVerbs[std::to_underlying(repair.verb)],
                                names_run ? quote_string(repair.subject) : name_sql(repair.subject));
  if (repair.from) sql += " FROM " + to_sql(Value{*repair.from});
  if (repair.to) sql += " TO " + to_sql(Value{*repair.to});
  sql += kDefinitions[std::to_underlying(repair.definition)];
  if (!repair.changes.empty()) sql += " SET " + to_sql(repair.changes);
  return without_variables(sql + (repair.rebuilds ? " REBUILD" : "") + (repair.cascades ? " CASCADE" : ""));
}

std::vector<std::string> differences(const ConnectionDefinition& existing, const ConnectionDefinition& wanted,
                                     const OptionTable& table) {
  Differences found;
  found.compare("kind", existing.kind, wanted.kind);
  return existing.kind == wanted.kind ? found.with_options(existing.options, wanted.options, table) : found.lines();
}

std::vector<std::string> differences(const ClusterDefinition& existing, const ClusterDefinition& wanted,
                                     const OptionTable& table) {
  return Differences().with_options(existing.options, wanted.options, table);
}

std::vector<std::string> differences(const TableDefinition& existing, const TableDefinition& wanted,
                                     const OptionTable& table) {
  Differences found;
  std::map<std::string, std::pair<std::string, std::string>> columns;
  for (const Field& column : existing.columns) columns[column.name].first = column_sql(column);
  for (const Field& column : wanted.columns) columns[column.name].second = column_sql(column);
  for (const auto& [name, both] : columns) found.compare("column " + name, both.first, both.second);
  if (found.lines().empty()) {
    const auto name_of = [](const Field& column) { return name_sql(column.name); };
    found.compare("column order", joined(existing.columns, ", ", name_of), joined(wanted.columns, ", ", name_of));
  }
  found.compare("PARTITIONED BY", partitioning_sql(existing), partitioning_sql(wanted));
  found.compare("PRIMARY KEY", join(existing.primary_key, ", "), join(wanted.primary_key, ", "));
  return found.with_options(existing.options, wanted.options, table);
}

std::vector<std::string> differences(const JobDefinition& existing, const JobDefinition& wanted,
                                     const OptionTable& table) {
  Differences found;
  found.compare("kind", existing.sync ? "SYNC JOB" : "JOB", wanted.sync ? "SYNC JOB" : "JOB");
  found.compare("source", source_sql(existing), source_sql(wanted));
  found.compare("target", target_sql(existing), target_sql(wanted));
  found.compare("query", comparable_body(existing), comparable_body(wanted));
  found.compare("expectations", joined(existing.expectations, "; ", expectation_sql),
                joined(wanted.expectations, "; ", expectation_sql));
  std::map<std::string, std::pair<std::string, std::string>> groups;
  for (const ReplicationGroup& group : existing.groups) groups[group.name].first = to_sql(group.options);
  for (const ReplicationGroup& group : wanted.groups) groups[group.name].second = to_sql(group.options);
  for (const auto& [name, both] : groups) found.compare("group " + name, both.first, both.second);
  const bool same_options = existing.source_kind == wanted.source_kind && existing.target_kind == wanted.target_kind &&
                            existing.groups.empty() == wanted.groups.empty();
  return same_options ? found.with_options(existing.options, wanted.options, table) : found.lines();
}

}  // namespace freshet::sql
