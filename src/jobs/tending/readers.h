// What upkeep must leave for the jobs and views that read a table.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobs/transform/transformation.h"

namespace freshet::jobs {

std::vector<Need> needs_of_readers(Home& home, const iceberg::TableName& table);

// By job: the snapshots of an external table that those which follow it have yet to read, or to read again.
std::map<std::string, std::vector<iceberg::SnapshotId>> snapshots_needed_by_readers(Home& home,
                                                                                    const iceberg::TableName& table);

}  // namespace freshet::jobs
