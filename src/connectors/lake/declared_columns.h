// Brings a table's columns and key in line with a job's declaration.
#pragma once

#include "connectors/target.h"
#include "iceberg/table.h"

namespace freshet::connectors {

// By Iceberg's rules of promotion. True for equal types.
bool can_widen(const Field& from, const Field& to);

// Edits `schema`, which began as the table's, and adds the properties that change with it.
void declare_columns(const iceberg::Table& table, const Declaration& declaration, Fields& schema, FieldId& last_id,
                     iceberg::Properties& properties);

}  // namespace freshet::connectors
