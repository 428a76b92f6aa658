#include "jobs/cluster/crew.h"

#include "base/log.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/cluster/spark_application.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/cluster/wire.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Below these, starting a task costs more than it saves.
constexpr int64_t kLeastTaskBytes = 8 << 20;
constexpr int64_t kLeastTaskRows = 250'000;
constexpr std::chrono::seconds kProgressInterval{1};

std::string new_stage_id() { return std::format("{:012x}", random_bits() >> 16); }

int64_t total_of(std::span<const int64_t> sizes) { return std::ranges::fold_left(sizes, int64_t{0}, std::plus()); }

}  // namespace

Crew::Crew(Home& home, std::string owner) : home_(home), owner_(std::move(owner)), next_stage_(new_stage_id()) {
  briefing_.memory_limit = memory_limit_of(home.spark->options());
}

Crew::Crew(Home& home, const ledger::JobRecord& job) : Crew(home, job.name) {
  job_ = job;
  briefing_.cover(home, job.sql);
}

Crew::~Crew() {
  if (folder_ && !folder_->url.empty()) clean_up_quietly([&] { folder_->remove(home_.connections); });
}

connectors::LentTable Crew::lend(const iceberg::Table& table) {
  connectors::LentTable lent = home_.lake.lend(table);
  briefing_.cover_table(home_, table.name);
  if (!lent.storage_connection.empty()) briefing_.cover(home_, sql::quote_name(lent.storage_connection));
  return lent;
}

void Crew::record_in(const RunId& run) {
  run_ = run;
  store_attempts();
}

const SharedFolder& Crew::folder() { return folder_ ? *folder_ : folder_.emplace(home_.spark->new_folder()); }

size_t Crew::slots() {
  if (!application_ || application_->last_slots() == 0) {
    application_.reset();
    application_ = home_.spark->application();
  }
  return std::max<size_t>(application_->last_slots(), 1);
}

int64_t Crew::rows_per_task() const { return home_.spark->options().integer("ROWS_PER_TASK"); }
int64_t Crew::bytes_per_task() const { return home_.spark->options().integer("BYTES_PER_TASK"); }

size_t Crew::tasks_for(int64_t total, int64_t most, int64_t least) {
  const auto parts = [&](int64_t size) { return static_cast<size_t>((std::max<int64_t>(total, 1) - 1) / size) + 1; };
  // In whole waves.
  if (parts(most) > slots()) return (parts(most) + slots() - 1) / slots() * slots();
  return std::min(slots(), parts(std::min(least, most)));
}

size_t Crew::tasks_for_rows(int64_t rows) { return tasks_for(rows, rows_per_task(), kLeastTaskRows); }

std::vector<Bundle> Crew::bundle_rows(std::span<const int64_t> rows) {
  return bundle(rows, tasks_for_rows(total_of(rows)));
}

std::vector<Bundle> Crew::bundle_bytes(std::span<const int64_t> bytes) {
  return bundle(bytes, tasks_for(total_of(bytes), bytes_per_task(), kLeastTaskBytes));
}

void Crew::run(Work work, std::string name, std::string terms, std::vector<std::string> orders,
               const OnReport& on_report) {
  if (orders.empty()) return;
  slots();
  const std::string connection = home_.spark->shared_location().connection;
  if (!connection.empty()) briefing_.cover(home_, sql::quote_name(connection));
  Stage stage{.id = std::exchange(next_stage_, new_stage_id()),
              .owner = owner_,
              .name = std::move(name),
              .briefing = to_wire(std::pair(to_wire(briefing_), job_)),
              .orders = std::move(orders)};
  stage.terms = to_wire(StageTerms{work, stage.id, folder(), std::move(terms)});
  for (size_t i = 0; i < stage.orders.size(); ++i) stage.orders[i] = to_wire(TaskOrder{i, std::move(stage.orders[i])});

  std::map<size_t, std::string> early;
  size_t next = 0;
  bool has_lost_attempts = false;
  const auto take = [&](ledger::TaskAttempt attempt, std::string_view bytes) {
    has_lost_attempts |= bytes.empty() || attempt.attempt > 1;
    if (bytes.empty()) return note(std::move(attempt));
    auto report = from_wire<TaskReport>(bytes);
    attempt.log = std::move(report.log);
    if (report.failure) attempt.error = report.text;
    const auto task = static_cast<size_t>(attempt.task - 1);
    note(std::move(attempt));
    if (report.failure) throw Error(*report.failure, report.text);
    if (task >= next) early.try_emplace(task, std::move(report.text));
    while (auto due = early.extract(next)) on_report(next++, std::move(due.mapped()));
  };
  has_stragglers_ = true;
  try {
    application_->run(stage, take, [this] { show_progress(); });
  } catch (...) {
    store_attempts();
    throw;
  }
  has_stragglers_ = has_lost_attempts;
  store_attempts();
  if (next != stage.orders.size())
    fail(ErrorKind::transient, "Spark ended the stage `{}` without the result of its task {}.", stage.name, next + 1);
}

void Crew::note(ledger::TaskAttempt attempt) {
  const auto about = [&](std::string_view text) {
    return std::format("{}: task {} of `{}`, attempt {} on {}: {}", owner_, attempt.task, attempt.stage,
                       attempt.attempt, attempt.host, text);
  };
  for (const auto line : attempt.log | std::views::split('\n')) log_info(about(std::string_view(line)));
  if (!attempt.error.empty()) log_warning(about(attempt.error));
  attempts_.push_back(std::move(attempt));
  show_progress();
}

void Crew::show_progress() {
  if (std::chrono::steady_clock::now() >= stored_at_ + kProgressInterval) store_attempts();
}

void Crew::store_attempts() {
  if (run_.text.empty() || attempts_.empty()) return;
  ledger::AuditStore(home_.ledger).add_attempts(run_, std::exchange(attempts_, {}));
  stored_at_ = std::chrono::steady_clock::now();
}

// An item goes to the task in which its middle lies.
std::vector<Bundle> bundle(std::span<const int64_t> sizes, size_t tasks) {
  const Int128 total = std::max<int64_t>(total_of(sizes), 1);
  std::vector<Bundle> bundles;
  Int128 start = 0;
  Int128 last_task = -1;
  for (size_t i = 0; i < sizes.size(); start += sizes[i++]) {
    const Int128 task = std::min<Int128>(((2 * start) + sizes[i]) * tasks / (2 * total), tasks - 1);
    if (std::exchange(last_task, task) != task) bundles.push_back({i});
    ++bundles.back().count;
  }
  return bundles;
}

}  // namespace freshet::jobs
