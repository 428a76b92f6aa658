// Looks up the jobs and tables of a home, and says what they are.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "iceberg/table.h"
#include "jobs/home.h"
#include "sql/statement.h"

namespace freshet::session {

// Refuses an unknown name, and suggests a near one.
ledger::JobRecord require_job(const jobs::Home& home, const std::string& name);
sql::ClusterDefinition require_cluster(const jobs::Home& home, const std::string& name);
ledger::JobRecord require_view(const jobs::Home& home, const sql::Path& name);
sql::CheckDefinition require_check(const jobs::Home& home, const std::string& name);
// The jobs, views and checks that need a table or view, given by its full name.
std::vector<std::string> users_of(const jobs::Home& home, const sql::Path& table);

sql::JobDefinition definition_of(const ledger::JobRecord& job);
// `FILES`, `S3 my_s3`, or the tables that it reads.
std::string source_of(const sql::JobDefinition& job);
std::string target_of(const sql::JobDefinition& job);

// Sorted, and without those that hold the state of a view. Loads none of them.
std::vector<iceberg::TableName> table_names(jobs::Home& home, const std::string& catalog,
                                            const std::string& only_database = "");
using connectors::full_name;

// A table's own columns, and then the `$` columns.
Fields in_listing_order(Fields fields);
std::vector<sql::PartitionTerm> partitioning_of(const iceberg::TableMetadata& metadata);
// For a table that has no stored definition: its own columns and its partitioning.
sql::TableDefinition observed_definition(const iceberg::Table& table);

// As they were written, so that a reference is shown and not read. Secrets are hidden.
std::string redacted_sql(const sql::JobDefinition& job);
std::string redacted_sql(const sql::TableDefinition& table);
std::string redacted_sql(const sql::ConnectionDefinition& connection);
// Where Iceberg tables have their comment.
constexpr std::string_view kCommentProperty = "comment";
std::string comment_in(const sql::OptionList& options);

// The Iceberg table's own, unless it was written as a reference.
std::string comment_of(jobs::Home& home, const iceberg::Table& table);

}  // namespace freshet::session
