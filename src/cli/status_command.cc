#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/display_text.h"
#include "cli/row_printer.h"
#include "session/monitoring.h"

namespace freshet::cli {
namespace {

// The main columns of `system.monitoring.jobs`, worded for people.
session::Listing overview(const std::vector<session::JobStatus>& statuses) {
  session::Listing listing{
      {"job"}, {"state"}, {"last commit"}, {"lag"}, {"rows", Type::int64}, {"rejects", Type::int64}, {"last error"}};
  for (const auto& [job, state, totals, lag, cluster, progress] : statuses) {
    listing.add(
        {job.name, progress.empty() ? state : std::format("{} on {} ({})", state, cluster, progress),
         totals.last_commit ? format_timestamp(std::chrono::floor<std::chrono::seconds>(*totals.last_commit)) : "never",
         lag ? format_duration(static_cast<double>(lag->count())) : "unknown", format_count(totals.counts.rows_written),
         format_count(totals.counts.rows_rejected), job.last_error});
  }
  return listing;
}

}  // namespace

Exit status_command(const Arguments& arguments) {
  jobs::HomeSettings settings = arguments.home;
  settings.dry_run = !std::filesystem::exists(settings.folder / "state.db");
  jobs::Home home(settings);
  if (home.ledger.jobs().empty()) {
    print_message(settings.dry_run ? missing_home_message(arguments)
                                   : std::format("There are no jobs in {}.", home.settings.folder.string()));
  } else if (arguments.format == Format::table) {
    print_table(*overview(session::job_statuses(home)).to_result());
  } else {
    print_rows(*session::monitoring_jobs(home).to_result(), arguments.format);
  }
  return Exit::success;
}

}  // namespace freshet::cli
