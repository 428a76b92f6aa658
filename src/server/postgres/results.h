// A result's columns and rows, as messages.
#pragma once

#include <span>

#include "engine/result.h"
#include "server/postgres/types.h"

namespace freshet::server::postgres {

struct WireColumn {
  std::string name;
  WireType type;
  bool is_binary = false;
};

std::vector<WireColumn> wire_columns(std::span<const engine::Column> columns);

// The bodies of a RowDescription and a DataRow. The second refuses a value that has no binary form.
std::string row_description(std::span<const WireColumn> columns);
void write_row(std::string& body, std::span<const WireColumn> columns, const engine::Row& row);

}  // namespace freshet::server::postgres
