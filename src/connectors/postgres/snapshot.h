// Reads PostgreSQL's tables as of one moment, with COPY, over several sessions.
#pragma once

#include <memory>
#include <string>

#include "connectors/databases/database.h"
#include "connectors/postgres/settings.h"

namespace freshet::connectors::postgres {

// `exported` names a snapshot that another session holds until this returns. If it is empty, the moment is now.
std::unique_ptr<Snapshot> open_snapshot(const Settings& settings, size_t readers, const std::string& exported = "");
// As `Database::join_snapshot`.
std::unique_ptr<Snapshot> join_snapshot(const Settings& settings, const std::string& token);

}  // namespace freshet::connectors::postgres
