// What the home has, as rows of the tables on which catalog.sql builds.
#pragma once

#include <map>
#include <string>

#include "jobs/home.h"

namespace freshet::server::postgres {

// Only the last loads tables.
enum class Depth : uint8_t { settings, names, columns };

// Statements that make temporary tables, which hide the empty ones of the same names.
std::string catalog_rows(jobs::Home& home, const std::map<std::string, std::string>& settings, Depth depth);

}  // namespace freshet::server::postgres
