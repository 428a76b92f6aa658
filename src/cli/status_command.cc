#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/display_text.h"
#include "cli/remote.h"
#include "cli/row_printer.h"
#include "session/monitoring.h"

namespace freshet::cli {
namespace {

// The main columns of `system.monitoring.jobs`, worded for people.
session::Listing overview(engine::Result& jobs) {
  session::Listing listing{
      {"job"}, {"state"}, {"last commit"}, {"lag"}, {"rows", Type::int64}, {"rejects", Type::int64}, {"last error"}};
  for (engine::Row row; jobs.next(row);) {
    std::map<std::string, std::string> job;
    for (const auto& [column, cell] : std::views::zip(jobs.columns(), row)) job[column.name] = cell.text;
    const std::string& commit = job["last_commit_at"];
    listing.add({job["job_name"],
                 job["progress"].empty() ? job["state"]
                                         : std::format("{} on {} ({})", job["state"], job["cluster"], job["progress"]),
                 commit.empty() ? "never" : commit.substr(0, commit.find('.')),
                 job["lag_seconds"].empty() ? "unknown" : format_duration(std::stod(job["lag_seconds"])),
                 format_count(std::stoll(job["rows_written"])), format_count(std::stoll(job["rows_rejected"])),
                 job["last_error"]});
  }
  return listing;
}

void print_jobs(engine::Result& jobs, Format format) {
  if (format != Format::table) return print_rows(jobs, format);
  print_table(*overview(jobs).to_result());
}

}  // namespace

Exit status_command(const Arguments& arguments) {
  if (!arguments.server_url.empty()) {
    const std::unique_ptr<engine::Result> jobs = Remote(arguments).jobs();
    jobs ? print_jobs(*jobs, arguments.format)
         : print_message(std::format("There are no jobs at {}.", arguments.server_url));
    return Exit::success;
  }
  jobs::HomeSettings settings = arguments.home;
  settings.dry_run = !std::filesystem::exists(settings.folder / "state.db");
  jobs::Home home(settings);
  if (home.ledger.jobs().empty()) {
    print_message(settings.dry_run ? missing_home_message(arguments)
                                   : std::format("There are no jobs in {}.", home.settings.folder.string()));
  } else {
    print_jobs(*session::monitoring_jobs(home).to_result(), arguments.format);
  }
  return Exit::success;
}

}  // namespace freshet::cli
