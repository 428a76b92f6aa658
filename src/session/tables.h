// The tables that a query can name: the lake's tables and views, and the system tables.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/table.h"
#include "jobs/home.h"

namespace freshet::session {

constexpr std::string_view kSystemCatalog = "system";

// Whether the name lies where system tables do. There need not be such a table.
bool is_system_name(const sql::Path& name);
void require_writable_name(const sql::Path& name);

// Those of the catalog `system`, sorted.
std::vector<sql::Path> system_table_names();

// A table of the lake. Refuses one that does not exist, and suggests a near name.
iceberg::Table load_table(jobs::Home& home, const sql::Path& written);

// The same for any table. What a system table had to leave out is added to `notices`.
std::shared_ptr<const engine::Table> open_table(jobs::Home& home, const sql::Path& name,
                                                std::vector<std::string>& notices, bool is_read_optimized = false);

}  // namespace freshet::session
