// What a client with a read-only token may do. It changes nothing, reaches no source and no file of the server, and
// sees no record that was rejected.
#pragma once

#include "engine/table.h"
#include "jobs/home.h"
#include "sql/statement.h"

namespace freshet::session {

// The refusal of something that only an administrator may do.
constexpr std::string_view kNeedsAdministrator = "A read-only token cannot";

void require_unrestricted_statement(const sql::Statement& statement);
// The table without what is withheld. Refuses one that is withheld whole.
std::shared_ptr<const engine::Table> restricted(jobs::Home& home, const sql::Path& name,
                                                std::shared_ptr<const engine::Table> table);

}  // namespace freshet::session
