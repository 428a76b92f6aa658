// Executors write an Iceberg table's data files.
//
// A task that meets new fields numbers them itself. Where the table then gives them other ids, the file gets another
// footer before it is committed: in place on a disk, and as a copy in S3.
#pragma once

#include "connectors/lake/lake_sink.h"
#include "jobs/shares/share.h"

namespace freshet::jobs {

std::unique_ptr<Outlet> lake_outlet(connectors::TakesLakeFiles& delivery, Crew& crew);

std::unique_ptr<ParcelWriter> lake_writer(const Post& post, std::string_view terms);
std::string reseal_files(const Post& post);

}  // namespace freshet::jobs
