// Finds the rows that jobs of one name loaded into a table, by their system columns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/keys/row_set.h"
#include "connectors/lake/data_writer.h"
#include "iceberg/commit.h"
#include "ledger/records.h"

namespace freshet::connectors {

// All but `count_by_run` refuse a table that lacks the system columns.

// The latest version of each file that has rows in the table.
std::vector<ledger::InputRecord> files_with_rows(const iceberg::Table& table, const std::string& job_name);

// Adds the job's rows to `rows`: those of the named files, or else all.
void find_job_rows(const iceberg::Table& table, const std::string& job_name,
                   const std::optional<std::vector<std::string>>& file_names, TableRows& rows);
// The same for the rows of these runs.
void find_run_rows(const iceberg::Table& table, std::span<const RunId> runs, TableRows& rows);

// How many of the rows each run wrote. Empty if the table has no `$run_id`.
std::map<std::string, int64_t> count_by_run(const iceberg::Table& table, const TableRows& rows);

// Adds to `change` what deletes the job's rows: those of the named files, or else all.
void delete_job_rows(FileFamily& family, const std::string& job_name,
                     const std::optional<std::vector<std::string>>& file_names, iceberg::Change& change);

}  // namespace freshet::connectors
