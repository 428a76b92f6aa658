#include "cli/job_summary.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "cli/console.h"
#include "cli/display_text.h"
#include "sql/printer.h"

namespace freshet::cli {
namespace {

using Json = nlohmann::ordered_json;

void print_item(std::string_view label, const std::string& text) {
  print_message(std::format("  {:<8} {}", label, printable(text)));
}

std::string describe_rows(const ledger::Counts& counts) {
  std::string text = std::format("{} read, {} written, {} rejected, {} filtered", format_count(counts.rows_read),
                                 format_count(counts.rows_written), format_count(counts.rows_rejected),
                                 format_count(counts.rows_filtered));
  if (counts.rows_superseded > 0) text += std::format(", {} superseded", format_count(counts.rows_superseded));
  if (counts.rows_deduplicated > 0) text += ", " + count_of(counts.rows_deduplicated, "duplicate");
  if (counts.deletes_applied > 0) text += ", " + count_of(counts.deletes_applied, "delete");
  if (counts.rows_unmatched > 0) text += std::format(", {} unmatched", format_count(counts.rows_unmatched));
  if (counts.rows_late > 0) text += std::format(", {} late", format_count(counts.rows_late));
  if (counts.values_substituted > 0)
    text += std::format(", {} substituted", count_of(counts.values_substituted, "value"));
  if (counts.failed_casts > 0) text += std::format("; {} gave null", count_of(counts.failed_casts, "failed cast"));
  return text;
}

std::string describe_speed(const jobs::JobReport& report) {
  const double seconds = std::max(report.elapsed.count(), 0.001);
  const auto per_second = [&](int64_t amount) { return static_cast<int64_t>(static_cast<double>(amount) / seconds); };
  if (report.is_transformation) {
    return std::format("{} ({} rows/s)", format_duration(seconds), format_count(per_second(report.counts.rows_read)));
  }
  return std::format("{} in {} ({}/s, {} rows/s)", format_bytes(report.counts.bytes_read), format_duration(seconds),
                     format_bytes(per_second(report.counts.bytes_read)),
                     format_count(per_second(report.counts.rows_read)));
}

std::string rejects_query(const jobs::JobReport& report) {
  const std::string condition = report.runs.size() == 1 ? "run_id = " + sql::quote_string(report.runs[0].text)
                                                        : "job_name = " + sql::quote_string(report.job);
  return std::format("SELECT position, reason, raw FROM system.audit.rejects WHERE {};", condition);
}

Json job_json(const jobs::JobReport& report) {
  const connectors::Listing& listing = report.listing;
  Json run_ids = Json::array();
  for (const RunId& run : report.runs) run_ids.push_back(run.text);
  const std::optional<ledger::Reject>& reject = report.first_reject;
  Json json = {{"job_name", report.job},
               {"status", !report.errors.empty()   ? "failed"
                          : report.paused          ? "paused"
                          : report.ended           ? "ended"
                          : report.waiting.empty() ? "caught_up"
                                                   : "waiting"},
               {"source", report.source},
               {"target", report.target},
               {"files_listed", listing.listed},
               {"files_matched", listing.matched},
               {"files_skipped", listing.skipped()},
               {"files_already_loaded", listing.already_loaded},
               {"files_loaded", report.files_loaded},
               {"files_failed", report.files_failed},
               {"seconds", report.elapsed.count()},
               {"run_ids", run_ids},
               {"first_reject", reject ? Json{{"position", reject->position()}, {"reason", reject->reason}} : Json()},
               {"warnings", report.warnings},
               {"waiting", report.waiting.empty() ? Json() : Json(report.waiting)},
               {"errors", report.errors}};
  for (const ledger::CountColumn& column : ledger::count_columns()) json[column.name] = report.counts.*column.member;
  return json;
}

}  // namespace

std::string describe(const connectors::Listing& listing) {
  return std::format("{} listed, {} matched, {} skipped, {} already loaded", format_count(listing.listed),
                     format_count(listing.matched), format_count(listing.skipped()),
                     format_count(listing.already_loaded));
}

void print_summary(const jobs::JobReport& report) {
  if (report.paused) return print_heading(report.job + ": paused");
  // The job failed before it could open its source.
  if (report.source.empty()) return;
  print_heading(std::format("{}: {} → {}{}", report.job, report.source, report.target, report.ended ? " (ended)" : ""));
  if (report.listing.listed == 0 && !report.errors.empty() && (!report.is_stream || report.runs.empty())) return;
  if (report.is_stream) {
    if (report.counts.rows_read == 0) return print_item("rows", "none new");
  } else if (!report.is_transformation) {
    print_item("files",
               std::format("{}, {} loaded{}", describe(report.listing), format_count(report.files_loaded),
                           report.files_failed > 0 ? ", " + format_count(report.files_failed) + " failed" : ""));
  } else if (report.runs.empty()) {
    print_item("rows", "none taken");
  }
  if (report.runs.empty()) return;
  print_item("rows", describe_rows(report.counts));
  print_item("speed", describe_speed(report));
  if (report.first_reject) {
    print_item("rejects", std::format("first at {}: {}", report.first_reject->position(), report.first_reject->reason));
    print_item("", rejects_query(report));
  }
}

std::string to_json(const RunSummary& summary) {
  Json jobs = Json::array();
  for (const jobs::JobReport& report : summary.jobs) jobs.push_back(job_json(report));
  const Json document = {{"status", summary.status == Exit::success ? "succeeded" : "failed"},
                         {"exit_status", std::to_underlying(summary.status)},
                         {"started_at", std::format("{:%FT%TZ}", summary.started_at)},
                         {"ended_at", std::format("{:%FT%TZ}", now())},
                         {"error", summary.error.empty() ? Json() : Json(summary.error)},
                         {"jobs", jobs}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace freshet::cli
