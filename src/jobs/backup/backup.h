// A copy of a home as it was between two runs, and the way back. docs/stored-formats.md describes the copy.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "jobs/home.h"

namespace freshet::jobs {

struct BackupReport {
  std::filesystem::path home;
  Timestamp taken_at;
  int64_t files = 0;
  int64_t bytes = 0;
  std::vector<std::string> outside_tables;  // Of `lake`, with their files elsewhere.
};

// Jobs rest only while the two databases are copied and the other files are linked. The folder must be new or empty.
BackupReport back_up(HomeSettings settings, const std::filesystem::path& folder, const std::function<void()>& on_wait);

// Frees the files that a backup held when it was killed. Never fails.
void sweep_dead_backup(const Home& home);

// The home must be new, empty or half restored. Every file is checked.
BackupReport restore_backup(const std::filesystem::path& folder, const std::filesystem::path& home);

// While this file is there, the home is not opened.
inline std::filesystem::path restoring_marker(const std::filesystem::path& home) { return home / "restoring"; }

}  // namespace freshet::jobs
