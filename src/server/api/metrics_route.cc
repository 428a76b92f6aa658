// Prometheus's text format, from the ledger alone. docs/monitoring.md lists the metrics.
#include <unistd.h>

#include <fstream>

#include "base/text.h"
#include "server/api/routes.h"
#include "session/monitoring.h"

namespace freshet::server::api {
namespace {

using session::JobStatus;

constexpr std::chrono::hours kBalanceWindow{1};
constexpr std::array kJobStates = {"new", "running", "idle", "paused", "failing", "waiting", "interrupted"};

// All are gauges: a total falls when a run is undone, which Prometheus would take for the restart of a counter.
class Gauge {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  Gauge(std::string& out, std::string name, std::string_view help) : out_(out), name_(std::move(name)) {
    out_ += std::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
  }

  void add(Labels labels, auto value) const {
    std::vector<std::string> pairs;
    for (const auto& [label, text] : labels) pairs.push_back(std::format(R"({}="{}")", label, escaped(text)));
    out_ += pairs.empty() ? std::format("{} {}\n", name_, value)
                          : std::format("{}{{{}}} {}\n", name_, join(pairs, ","), value);
  }

 private:
  static std::string escaped(std::string_view text) {
    std::string out;
    for (const char c : escape_invalid_utf8(text)) {
      if (c == '\\' || c == '"' || c == '\n') out += '\\';
      out += c == '\n' ? 'n' : c;
    }
    return out;
  }

  std::string& out_;
  std::string name_;
};

int64_t seconds_since(Timestamp time) {
  return std::max<int64_t>(0, std::chrono::floor<std::chrono::seconds>(now() - time).count());
}

void write_jobs(std::string& out, std::span<const JobStatus> jobs) {
  const auto per_job = [&](std::string_view name, std::string_view help,
                           const std::function<std::optional<int64_t>(const JobStatus&)>& value_of) {
    const Gauge gauge(out, std::format("freshet_job_{}", name), help);
    for (const JobStatus& status : jobs) {
      if (const auto value = value_of(status)) gauge.add({{"job_name", status.job.name}}, *value);
    }
  };
  const auto total = [&](std::string_view name, std::string_view what, int64_t ledger::Counts::* count) {
    per_job(name, std::format("{}, in the job's committed runs.", what),
            [&](const JobStatus& status) { return status.totals.counts.*count; });
  };
  total("rows_read", "Records read", &ledger::Counts::rows_read);
  total("rows_written", "Rows written", &ledger::Counts::rows_written);
  total("rows_filtered", "Records left out on purpose", &ledger::Counts::rows_filtered);
  total("rows_rejected", "Records rejected", &ledger::Counts::rows_rejected);
  total("read_bytes", "Bytes read", &ledger::Counts::bytes_read);
  per_job("runs", "Committed runs.", [](const JobStatus& status) { return status.totals.runs; });
  per_job("failing", "1 if the job's last turn failed, and it is not paused.",
          [](const JobStatus& status) { return !status.job.last_error.empty() && !status.job.paused; });
  per_job("lag_seconds", "Age of the oldest input that is known and not loaded.",
          [](const JobStatus& status) { return status.lag.transform(&std::chrono::seconds::count); });
  per_job("lag_records", "Messages left in the stream.",
          [](const JobStatus& status) { return status.job.lag_records; });
  per_job(
      "since_commit_seconds", "Time since the last commit, or since the job was created.",
      [](const JobStatus& status) { return seconds_since(status.totals.last_commit.value_or(status.job.created_at)); });
  per_job(
      "since_poll_seconds", "Time since the last look at the source, or since the job was created.",
      [](const JobStatus& status) { return seconds_since(status.job.last_polled_at.value_or(status.job.created_at)); });
  per_job("retained_wal_bytes", "Log that PostgreSQL keeps for the job.",
          [](const JobStatus& status) { return status.job.retained_log_bytes; });

  const Gauge states(out, "freshet_job_state", "1 for the state that the job is in.");
  for (const JobStatus& status : jobs) {
    for (const char* state : kJobStates)
      states.add({{"job_name", status.job.name}, {"state", state}}, int{status.state == state});
  }
}

void write_balances(std::string& out, const ledger::Ledger& ledger) {
  const Gauge failures(out, "freshet_balance_failures", "Balances of the last hour that did not pass.");
  for (const ledger::Measure& balances : ledger.failed_balances(now() - kBalanceWindow))
    failures.add({{"job_name", balances.job_name}, {"table", balances.target}, {"kind", balances.kind}},
                 balances.failed);

  const Gauge checks(out, "freshet_check_failing", "1 if the check failed when it was last taken.");
  for (const ledger::Measure& measure : ledger.measures()) {
    if (measure.kind == to_string(ledger::Balance::Kind::check))
      checks.add({{"check", measure.name}, {"table", measure.target}}, int{measure.failed > 0});
  }

  const Gauge scores(out, "freshet_table_quality_ratio", "The table's overall score, from 0 to 1.");
  for (const ledger::Quality& quality : ledger.quality()) {
    if (const auto millionths = quality.overall())
      scores.add({{"table", quality.occasion.target}}, static_cast<double>(*millionths) / 1e6);
  }
}

void write_process(std::string& out) {
  Gauge(out, "freshet_build_info", "The version.").add({{"version", FRESHET_VERSION}}, 1);
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages)
    Gauge(out, "process_resident_memory_bytes", "Memory in use.").add({}, resident_pages * sysconf(_SC_PAGESIZE));
}

}  // namespace

void get_metrics(const Call& call) {
  Reply& reply = call.wire.reply;
  reply.headers["content-type"] = "text/plain; version=0.0.4; charset=utf-8";
  write_jobs(reply.body, session::job_statuses(call.home()));
  write_balances(reply.body, call.home().ledger);
  write_process(reply.body);
}

}  // namespace freshet::server::api
