// Tries from a Spark cluster's executors what their tasks will need, and changes nothing.
#pragma once

#include "jobs/cluster/post.h"

namespace freshet::jobs {

// Each gives a sentence for whatever is missing. The home is that of the cluster.
std::vector<std::string> probe_cluster(Home& home);
std::vector<std::string> probe_job(const Job& job);
std::vector<std::string> probe_table(Home& home, const iceberg::TableName& table);

std::string probe(const Post& post);

}  // namespace freshet::jobs
