#include "jobs/serve/requests.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/io_error.h"
#include "jobs/serve/serve.h"

namespace freshet::jobs {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::chrono::milliseconds kReplyPoll{20};

fs::path request_folder(const Home& home) { return home.settings.folder / "tmp" / "requests"; }
fs::path reply_file(fs::path request) { return request.replace_extension(".reply"); }

// In CBOR, because messages can quote bytes that are not UTF-8. The file appears whole.
void post(const fs::path& file, const json& content) {
  const fs::path draft = fs::path(file).replace_extension(".draft");
  std::ofstream stream(draft, std::ios::binary);
  json::to_cbor(content, stream);
  if (!stream.flush()) refuse_io("write", draft);
  fs::rename(draft, file);
}

json collect(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  fs::remove(file);
  return json::from_cbor(stream, /*strict=*/true, /*allow_exceptions=*/false);
}

// The members that travel as they are.
void for_each_plain(auto& report, const auto& visit) {
  visit("job", report.job);
  visit("source", report.source);
  visit("target", report.target);
  visit("is_transformation", report.is_transformation);
  visit("is_stream", report.is_stream);
  visit("paused", report.paused);
  visit("ended", report.ended);
  visit("listed", report.listing.listed);
  visit("matched", report.listing.matched);
  visit("already_loaded", report.listing.already_loaded);
  visit("files_loaded", report.files_loaded);
  visit("files_failed", report.files_failed);
  visit("waiting", report.waiting);
  visit("warnings", report.warnings);
  visit("errors", report.errors);
  for (const ledger::CountColumn& column : ledger::count_columns()) visit(column.name, report.counts.*column.member);
}

json packed(const JobReport& report) {
  json fields{{"seconds", report.elapsed.count()}, {"runs", json::array()}};
  for_each_plain(report, [&](const char* name, const auto& value) { fields[name] = value; });
  for (const RunId& run : report.runs) fields["runs"].push_back(run.text);
  if (report.due) fields["due"] = to_micros(*report.due);
  return fields;
}

JobReport unpacked(const json& fields, const ledger::Ledger& ledger) {
  JobReport report{.elapsed = std::chrono::duration<double>(fields.at("seconds").get<double>())};
  for_each_plain(report, [&](const char* name, auto& value) { fields.at(name).get_to(value); });
  if (fields.contains("due")) report.due = from_micros(fields.at("due").get<int64_t>());
  for (const json& id : fields.at("runs")) {
    const RunId& run = report.runs.emplace_back(id.get<std::string>());
    if (report.first_reject || report.counts.rows_rejected == 0) continue;
    if (const auto rejects = ledger.rejects(run); !rejects.empty()) report.first_reject = rejects.front();
  }
  return report;
}

}  // namespace

std::optional<std::vector<JobReport>> submit(const Home& home, const CatchUpOptions& options) {
  const std::optional<std::string> server = server_of(home);
  if (!server) return std::nullopt;
  const fs::path file = request_folder(home) / (random_uuid() + ".request");
  fs::create_directories(file.parent_path());
  post(file, {{"job", options.only_job}, {"flush", options.flushes}});
  while (!fs::exists(reply_file(file))) {
    if (server_of(home) != server) {
      fs::remove(file);
      return submit(home, options);
    }
    std::this_thread::sleep_for(kReplyPoll);
  }
  const json answer = collect(reply_file(file));
  if (!answer.is_array())
    refuse("The server of {} could not write its reply. Its disk may be full.", home.settings.folder.string());
  std::vector<JobReport> reports;
  for (const json& fields : answer) reports.push_back(unpacked(fields, home.ledger));
  return reports;
}

std::vector<Request> take_requests(const Home& home) {
  std::vector<Request> requests;
  std::error_code none_yet;
  for (const fs::directory_entry& entry : fs::directory_iterator(request_folder(home), none_yet)) {
    if (entry.path().extension() != ".request") continue;
    if (const json fields = collect(entry.path()); fields.is_object())
      requests.push_back({entry.path(), fields.value("job", ""), fields.value("flush", false)});
  }
  return requests;
}

void reply(const Request& request, const std::vector<JobReport>& reports) {
  const fs::path file = reply_file(request.file);
  try {
    post(file, json::array_t(std::from_range, reports | std::views::transform(packed)));
  } catch (const Error&) {
    // An empty reply needs no room, and ends the other process's wait.
    if (!std::ofstream(file)) throw;
  }
}

}  // namespace freshet::jobs
