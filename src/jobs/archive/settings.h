// When audit records roll out of the ledger, and where to.
#pragma once

#include "jobs/home.h"
#include "sql/options.h"

namespace freshet::jobs {

// The table by which statements name all that rolls.
inline const sql::Path kRolledTable = {"system", "audit", "runs"};

const sql::OptionTable& archive_options();

sql::Options archive_settings(Home& home);
// Gives a line for each option that changed.
std::vector<std::string> alter_archive_settings(Home& home, const sql::OptionList& changes);

// ROLL_INTO, as `catalog.database`.
std::string archive_place(const sql::Options& settings);
inline std::string catalog_in(const std::string& place) { return place.substr(0, place.find('.')); }
// Empty if records can roll into this place.
std::string obstacle_to_rolling(const Home& home, const std::string& place);

}  // namespace freshet::jobs
