// A job's files, which executors read.
#pragma once

#include "jobs/shares/share.h"

namespace freshet::jobs {

// Null unless the job's home is that of a Spark cluster.
std::unique_ptr<SharedSource> file_shares(const Job& job);

std::string read_files(const ShareReading& reading);

}  // namespace freshet::jobs
