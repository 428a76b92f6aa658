// Divides a database's table among the executors of a Spark cluster.
#pragma once

#include <string>
#include <vector>

#include "jobs/home.h"
#include "jobs/replication/chosen_table.h"

namespace freshet::jobs::replication {

// Conditions that divide a table by its key, for readers that share no snapshot: a row that keeps its key is read once,
// whenever each reads. Only a key that starts with an integer divides.
std::vector<std::string> key_ranges(Home& home, connectors::Snapshot& snapshot, const ChosenTable& table, size_t most);

}  // namespace freshet::jobs::replication
