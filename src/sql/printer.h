// Definitions as canonical SQL, which is how they are stored: parsing the text gives an equal definition.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/options.h"
#include "sql/statement.h"

namespace freshet::sql {

// A CREATE statement with no final `;`. It holds secrets as they were written.
std::string to_sql(const ConnectionDefinition& connection);
std::string to_sql(const ClusterDefinition& cluster);
std::string to_sql(const TableDefinition& table);
std::string to_sql(const JobDefinition& job);
std::string to_sql(const CheckDefinition& check);
std::string to_sql(const EventSinkDefinition& sink);

// The same, fit to be shown.
template <class Definition>
std::string to_redacted_sql(Definition definition, const OptionTable& table) {
  definition.options = table.redact(std::move(definition.options));
  return to_sql(definition);
}

std::string to_sql(const Value& value);
std::string to_sql(const OptionList& options);
std::string to_sql(const PartitionTerm& term);
// From its name on.
std::string to_sql(const Expectation& expectation);
// A whole statement. Its changes may hold secrets.
std::string to_sql(const Repair& repair);
// Quotes only the parts that need it.
std::string to_sql(const Path& path);

std::string quote_string(std::string_view text);
std::string quote_name(std::string_view name);

// A line for each way in which `wanted` differs, with secrets hidden; none when the two mean the same. `table` is
// that of `existing`. Names of the objects themselves are not compared; resolve a job's target and kind beforehand.
std::vector<std::string> differences(const ConnectionDefinition& existing, const ConnectionDefinition& wanted,
                                     const OptionTable& table);
std::vector<std::string> differences(const ClusterDefinition& existing, const ClusterDefinition& wanted,
                                     const OptionTable& table);
std::vector<std::string> differences(const TableDefinition& existing, const TableDefinition& wanted,
                                     const OptionTable& table);
std::vector<std::string> differences(const JobDefinition& existing, const JobDefinition& wanted,
                                     const OptionTable& table);

}  // namespace freshet::sql
