#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "jobs/backup/backup.h"

namespace freshet::cli {
namespace {

std::string size_of(const jobs::BackupReport& report) {
  return std::format("{}, {}", count_of(report.files, "file"), format_bytes(report.bytes));
}

void warn_of_outside_tables(const jobs::BackupReport& report) {
  if (report.outside_tables.empty()) return;
  print_warning(
      std::format("The backup has no files of {}, which lie outside the warehouse. It names them as they were, "
                  "and upkeep deletes old files.",
                  join(report.outside_tables, ", ")));
}

}  // namespace

Exit backup_command(const Arguments& arguments) {
  const jobs::BackupReport report =
      jobs::back_up(arguments.home, arguments.backup_folder, [] { print_message("Waiting for the work under way."); });
  warn_of_outside_tables(report);
  print_message(
      std::format("Backed up {} to {}: {}.", report.home.string(), arguments.backup_folder.string(), size_of(report)));
  return Exit::success;
}

Exit restore_command(const Arguments& arguments) {
  const jobs::BackupReport report = jobs::restore_backup(arguments.backup_folder, arguments.home.folder);
  warn_of_outside_tables(report);
  print_message(std::format("Restored {} as it was at {} UTC: {}.", report.home.string(),
                            format_timestamp(std::chrono::floor<std::chrono::seconds>(report.taken_at)),
                            size_of(report)));
  return Exit::success;
}

}  // namespace freshet::cli
