// Keeps the lake's tables fast and small. docs/upkeep.md says what happens when.
#pragma once

#include <string>
#include <vector>

#include "jobs/home.h"

namespace freshet::jobs {

// Does what is due on the tables that Freshet created, and costs little when nothing is. Only the process that holds
// the runner's lock may call it. A failure harms no table, and comes back as a warning.
std::vector<std::string> keep_up(Home& home, const std::vector<iceberg::TableName>& only = {});

// In sentences, each of which is also logged.
struct UpkeepReport {
  std::vector<std::string> done;     // Or, in a dry run, what would be.
  std::vector<std::string> files;    // In a dry run, the URLs of those that would be deleted.
  std::vector<std::string> notices;  // What was left, and why.
};

// These work on any table, and wait for the runner's lock. In a dry-run home they change nothing. Their options have
// been checked against `optimize_options` and `vacuum_options`.
UpkeepReport optimize(Home& home, const iceberg::TableName& name, const sql::Options& options);
UpkeepReport vacuum(Home& home, const iceberg::TableName& name, const sql::Options& options, bool dry_run);

}  // namespace freshet::jobs
