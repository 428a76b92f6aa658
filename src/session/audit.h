// The tables of `system.audit`. docs/audit.md describes each.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/table.h"
#include "jobs/home.h"
#include "session/listing.h"

namespace freshet::session {

// These read the ledger and the archive a page at a time, and only as far as predicates allow.
std::shared_ptr<const engine::Table> audit_runs(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_run_params(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_tasks(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_attempts(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_triggers(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_rejects(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_errors(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_balances(jobs::Home& home);
std::shared_ptr<const engine::Table> audit_quality(jobs::Home& home);

Listing audit_schema_changes(jobs::Home& home);
// What had to be left out is added to `notices`.
Listing audit_lineage(jobs::Home& home, std::vector<std::string>& notices);
Listing audit_dictionary(jobs::Home& home, std::vector<std::string>& notices);

// The time that a SEEK asks for, or BEGINNING or PAST GAP.
std::string describe_seek(Timestamp time);

}  // namespace freshet::session
