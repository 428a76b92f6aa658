// Takes back Freshet's own unfinished writes. Those of other writers are theirs to roll back.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "hudi/commit_metadata.h"

namespace freshet::hudi {

// Every write of Freshet's has this key in its extra metadata, from its inflight file on.
constexpr std::string_view kWriterKey = "freshet.run-id";

// What a write leaves beside the timeline, once it has completed or its files are gone.
void remove_markers_and_heartbeat(const Table& table, std::string_view instant);

// Deletes the files that its markers name, and then the instant. If the metadata table cannot be put back, it only
// loses its heartbeat, and waits for Hudi. The caller holds the lock, and has loaded `table` under it.
void roll_back(const Table& table, const std::string& instant);

// The same for each pending write of Freshet's that `is_doomed` picks, by its instant and extra metadata.
void roll_back_where(const Table& table, const std::function<bool(const std::string&, const Properties&)>& is_doomed);

}  // namespace freshet::hudi
