// Takes single rows out of a table, by Iceberg's position delete files.
#pragma once

#include "connectors/keys/row_set.h"
#include "connectors/lake/data_writer.h"
#include "iceberg/commit.h"

namespace freshet::connectors {

// The sequence number of a data file that comes in the same commit as its deletes.
constexpr int64_t kUncommitted = -1;

// The positions that a file's deletes name, without any that a faulty writer has put outside the file.
std::vector<int64_t> dead_positions(const iceberg::Table& table, const iceberg::PlannedFile& planned);

// Writes a delete file for each data file that loses rows, and adds them to `change`. A data file that loses its last
// row is removed instead, and where one has several delete files already, the new one replaces them.
void delete_rows(FileFamily& family, const TableRows& rows, size_t threads, iceberg::Change& change);

}  // namespace freshet::connectors
