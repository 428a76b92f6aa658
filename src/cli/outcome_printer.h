// Shows what a statement did, or the rows that it gave.
#pragma once

#include <string>

#include "cli/arguments.h"
#include "session/session.h"

namespace freshet::cli {

// Prints its notices, and then its rows or its message.
void print_outcome(const sql::Statement& statement, const session::Outcome& outcome, Format format);

// The message, and under it the differences.
std::string describe(const session::Outcome& outcome);

}  // namespace freshet::cli
