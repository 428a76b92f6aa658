// The ways from executors into a delivery.
#pragma once

#include "jobs/shares/share.h"

namespace freshet::jobs {

// Executors write an Iceberg table's data files, and stage files for Snowflake. Any other target takes all its rows
// from one process, so they are left for it in the shared folder. Both arguments must outlive the outlet.
std::unique_ptr<Outlet> outlet_into(connectors::Delivery& delivery, Crew& crew);

std::unique_ptr<ParcelWriter> staged_writer(const Post& post, std::string_view terms);
std::unique_ptr<ParcelWriter> spool_writer(const Post& post);

}  // namespace freshet::jobs
