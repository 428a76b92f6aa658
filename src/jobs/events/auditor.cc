#include "jobs/events/auditor.h"

#include <fnmatch.h>

#include <algorithm>
#include <condition_variable>

#include "base/failpoint.h"
#include "base/log.h"
#include "connectors/buses/aws_buses.h"
#include "connectors/buses/kafka_bus.h"
#include "jobs/balance/checks.h"
#include "jobs/events/event_reader.h"
#include "jobs/events/intake.h"
#include "jobs/recovery.h"
#include "jobs/runner_lock.h"
#include "jobs/upkeep.h"

namespace freshet::jobs {
namespace {

constexpr std::chrono::minutes kSilenceOfHeartbeats{10};
// Other tools send no heartbeats, and many of their jobs are daily.
constexpr std::chrono::hours kSilenceOfRuns{25};
constexpr std::chrono::seconds kReviewInterval{1};
constexpr std::chrono::hours kAuditorUpkeepInterval{1};
constexpr std::chrono::seconds kPauseAfterBusError{2};

class Auditor {
 public:
  Auditor(Home& home, const AuditSettings& settings, const std::function<void(const ledger::Alert&)>& on_alert)
      : home_(home),
        settings_(settings),
        on_alert_(on_alert),
        origin_(is_on_sqs() ? "the queue " + settings.queue : "the topic " + settings.topic) {
    connection();  // Refuses a wrong one now, since waiting would not cure that.
  }

  void run(const std::stop_token& stop) {
    log_info(std::format("Auditing {}.", origin_));
    while (!stop.stop_requested()) {
      const Timestamp asked = now();
      const bool is_drained = try_to_listen();
      const bool is_over = settings_.stops_when_drained && (is_drained || !problem_.empty());
      if (is_over || now() >= next_review_) review(asked, is_drained);
      if (now() >= next_upkeep_) tend_home();
      if (is_over && !problem_.empty()) refuse("{}", problem_);
      if (is_over) return;
      if (!problem_.empty()) pause(stop);
    }
  }

 private:
  bool is_on_sqs() const { return !settings_.queue.empty(); }

  connectors::BusConnection connection() const {
    using enum connectors::BusAccess;
    return connectors::bus_connection(home_.connections, settings_.connection, is_on_sqs() ? aws : kafka);
  }

  static void pause(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, kPauseAfterBusError, [] { return false; });
  }

  // Both give whether the bus is drained.
  bool try_to_listen() {
    try {
      const bool is_drained = listen();
      if (!std::exchange(problem_, "").empty()) log_info(std::format("Auditing {} again.", origin_));
      return is_drained;
    } catch (const std::exception& error) {
      receiver_.reset();
      if (problem_.empty() && !settings_.stops_when_drained) log_warning(error.what());
      problem_ = error.what();
      return false;
    }
  }

  bool listen() {
    if (!receiver_) {
      receiver_ = is_on_sqs() ? open_sqs_receiver(connection(), settings_.queue)
                              : open_kafka_receiver(connection(), settings_.topic, settings_.group);
    }
    const connectors::Receiver::Delivery delivery = receiver_->receive();
    if (delivery.bodies.empty()) return delivery.is_drained;
    const Intake intake = take_in(home_, delivery.bodies, origin_);
    std::ranges::for_each(intake.alerts, on_alert_);
    for (const ledger::BadMessage& bad : intake.bad_messages)
      log_warning(std::format("A message is set aside in system.audit.bad_events. {}", bad.reason));
    failpoint("audit.before_acknowledge");
    receiver_->acknowledge();
    failpoint("audit.after_acknowledge");
    // A busy pipeline never lets a queue run empty.
    return delivery.is_drained || (settings_.stops_when_drained && is_on_sqs() && intake.oldest_event > started_at_);
  }

  std::optional<std::chrono::seconds> silence_limit(const ledger::HeardJob& heard) const {
    if (heard.is_paused) return std::nullopt;
    for (const SilenceRule& rule : settings_.silence_rules | std::views::reverse) {
      if (fnmatch(rule.pattern.c_str(), heard.job.text().c_str(), 0) == 0) return rule.limit;
    }
    return heard.expects_heartbeats ? std::chrono::seconds(kSilenceOfHeartbeats) : kSilenceOfRuns;
  }

  // Behind a backlog, or with the bus away, a job may have spoken since the last event that has come. It is then silent
  // only if nothing of it has arrived for the whole limit.
  std::vector<ledger::Finding> look_for_silence(Timestamp time, bool is_drained) const {
    std::vector<ledger::Finding> findings;
    for (const ledger::HeardJob& heard : ledger::Inbox(home_.ledger).jobs()) {
      const std::optional<std::chrono::seconds> limit = silence_limit(heard);
      const auto is_too_old = [&](Timestamp sign) { return limit && sign + *limit < time; };
      const ledger::Concern concern{heard.job, ledger::Concern::Kind::silent};
      if (heard.is_silent) {
        if (!is_too_old(heard.last_event_at)) findings.push_back({concern, now()});
      } else if (is_too_old(is_drained ? heard.last_event_at : std::max(heard.last_heard_at, started_at_))) {
        findings.push_back({concern, now(),
                            std::format("Nothing has been heard of {} since {}.{}{}", heard.job.text(),
                                        format_timestamp(std::chrono::floor<std::chrono::seconds>(heard.last_event_at)),
                                        problem_.empty() ? "" : " The fault may be the bus's. ", problem_)});
      }
    }
    return findings;
  }

  void review(Timestamp time, bool is_drained) {
    next_review_ = now() + kReviewInterval;
    std::vector<ledger::Finding> findings = look_for_silence(time, is_drained);
    for (const auto& [table, balance] : run_due_checks(home_))
      findings.push_back(finding_of("", {.target = table, .time = now()}, balance).value());
    if (!findings.empty()) std::ranges::for_each(ledger::Inbox(home_.ledger).note(findings), on_alert_);
  }

  // No other process need ever run in this home.
  void tend_home() {
    next_upkeep_ = now() + kAuditorUpkeepInterval;
    if (RunnerLock::is_held(home_)) return;
    const RunnerLock lock(home_);
    recover(home_);
    std::filesystem::create_directories(home_.scratch());
    std::ranges::for_each(keep_up(home_), log_warning);
    home_.clear_scratch();
  }

  Home& home_;
  const AuditSettings& settings_;
  const std::function<void(const ledger::Alert&)>& on_alert_;
  const std::string origin_;
  const Timestamp started_at_ = now();
  Timestamp next_review_ = started_at_ + kReviewInterval;
  Timestamp next_upkeep_ = started_at_;
  std::unique_ptr<connectors::Receiver> receiver_;
  std::string problem_;  // Why the last attempt to listen failed, if it did.
};

}  // namespace

void audit(Home& home, const AuditSettings& settings, const std::stop_token& stop,
           const std::function<void(const ledger::Alert&)>& on_alert) {
  Auditor(home, settings, on_alert).run(stop);
}

}  // namespace freshet::jobs
