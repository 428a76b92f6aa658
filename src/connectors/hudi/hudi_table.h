// A Hudi table as a catalog gives it.
#pragma once

#include "connectors/hudi/table_lock.h"
#include "hudi/schema.h"
#include "hudi/slice_scan.h"
#include "iceberg/table.h"

namespace freshet::connectors {

struct HudiTable final : iceberg::ForeignTable {
  HudiTable(hudi::Table loaded, LockSetup lock_setup)
      : table(std::move(loaded)), schema(hudi::read_schema(table)), locks(std::move(lock_setup)) {}

  std::string_view format() const override { return "Hudi"; }

  // Hudi gives a table no id, so one that is made again in the same place is told only by the loss of its marks.
  std::string identity() const { return "hudi:" + table.base; }

  hudi::Table table;
  hudi::Schema schema;
  LockSetup locks;
  std::optional<hudi::View> named_view;  // What queries get whatever the session asks for.
};

// Null for an Iceberg table.
std::shared_ptr<const HudiTable> as_hudi(const iceberg::Table& table);

// With the columns, and a snapshot for each completed write of the active timeline, whose id is its instant.
iceberg::Table describe_hudi(const iceberg::TableName& name, hudi::Table table, LockSetup locks,
                             std::optional<hudi::View> named_view = {});

}  // namespace freshet::connectors
