// What CREATE COMPUTE CLUSTER takes, and the option by which jobs and tables name a cluster.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "sql/options.h"
#include "sql/statement.h"

namespace freshet::jobs {

const sql::OptionTable& cluster_options();
// Checks each option, and those that go together. Reads no reference and contacts nothing.
sql::Options check_options(const sql::ClusterDefinition& cluster, const sql::Location& location = {});
// The same, and gives the form to compare and store, in which paths no longer depend on `folder`.
sql::ClusterDefinition resolve(sql::ClusterDefinition cluster, const std::filesystem::path& folder,
                               const sql::Location& location = {});

// 0 if the cluster has no MEMORY_LIMIT.
int64_t memory_limit_of(const sql::Options& cluster);
// Whether spark-submit itself needs this setting, which must therefore be on its command line.
bool is_launch_setting(std::string_view key);

sql::OptionSpec compute_cluster_option();
// The COMPUTE_CLUSTER among checked options. Empty if there is none.
std::string cluster_named_in(const sql::OptionList& options);

}  // namespace freshet::jobs
