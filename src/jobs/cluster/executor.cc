#include "jobs/cluster/executor.h"

#include <thread>

#include "base/failpoint.h"
#include "base/log.h"
#include "base/program.h"
#include "jobs/cluster/briefing.h"
#include "jobs/cluster/probe.h"
#include "jobs/cluster/wire.h"
#include "jobs/shares/cluster_file_work.h"
#include "jobs/shares/group_shuffle.h"
#include "jobs/shares/key_shuffle.h"
#include "jobs/shares/lake_outlet.h"
#include "jobs/shares/message_shares.h"
#include "jobs/shares/table_shares.h"
#include "jobs/verify/cluster_comparison.h"

namespace freshet::jobs {
namespace {

constexpr size_t kMostLogBytes = 16 << 10;

std::string carry_out(Work work, const Post& post) {
  switch (work) {
    case Work::probe:
      return probe(post);
    case Work::execute_share:
      return execute_share(post);
    case Work::reseal_files:
      return reseal_files(post);
    case Work::copy_files:
      return copy_files(post);
    case Work::fetch_messages:
      return fetch_messages(post);
    case Work::digest_rows:
      return digest_rows(post);
    case Work::shuffle_rows:
      return shuffle_rows(post);
    case Work::aggregate_rows:
      return aggregate_rows(post);
    case Work::shuffle_keys:
      return shuffle_keys(post);
    case Work::match_keys:
      return match_keys(post);
    case Work::print_table:
      return print_table(post);
    case Work::judge_prints:
      return judge_prints(post);
  }
  std::unreachable();
}

class Executor {
 public:
  explicit Executor(HomeSettings settings) : settings_(std::move(settings)) {
    settings_.is_executor = true;
    divert_log([this](std::string_view line) {
      const std::scoped_lock lock(log_mutex_);
      if (log_.size() < kMostLogBytes) log_.append(log_.empty() ? "" : "\n").append(line);
    });
  }

  // Throws what another attempt may not meet.
  TaskReport execute(std::string_view briefing, std::string_view terms, std::string_view order) {
    TaskReport report;
    try {
      report.text = execute_task(briefing, from_wire<StageTerms>(terms), from_wire<TaskOrder>(order));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::transient || error.kind() == ErrorKind::outcome_unknown) throw;
      report = {error.kind(), error.what()};
    }
    const std::scoped_lock lock(log_mutex_);
    report.log = std::exchange(log_, {});
    return report;
  }

 private:
  std::string execute_task(std::string_view briefing, const StageTerms& stage, const TaskOrder& task) {
    const auto [definitions, job] = from_wire<std::pair<std::string, ledger::JobRecord>>(briefing);
    Home& home = home_for(definitions);
    home.lake.return_borrowed();
    std::filesystem::remove_all(home.scratch());
    std::filesystem::create_directories(home.scratch());
    const std::string attempt = std::format("{}-{:06}-{:012x}", stage.stage, task.number, random_bits() >> 16);
    failpoint("task.before_execute");
    std::string result = carry_out(stage.work, {home, job, stage.folder, attempt, stage.terms, task.order});
    failpoint("task.after_execute");
    return result;
  }

  // It is kept, with its connections and credentials, for as long as tasks come with the same definitions.
  Home& home_for(const std::string& definitions) {
    if (home_ && definitions == definitions_) return *home_;
    home_.reset();
    const auto briefing = from_wire<Briefing>(definitions);
    briefing.apply_to_process();
    settings_.memory_limit = briefing.memory_limit;
    auto home = std::make_unique<Home>(settings_);
    briefing.apply_to(*home);
    definitions_ = definitions;
    return *(home_ = std::move(home));
  }

  HomeSettings settings_;
  std::string definitions_;
  std::unique_ptr<Home> home_;
  std::mutex log_mutex_;
  std::string log_;
};

}  // namespace

void serve_tasks(const Channel& channel, HomeSettings settings) {
  std::jthread watcher([&channel, folder = settings.folder] {
    channel.wait_until_closed();
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    std::_Exit(0);
  });
  Executor executor(std::move(settings));
  channel.send(program_version());
  while (true) {
    const std::optional<std::string> briefing = channel.receive();
    const std::optional<std::string> terms = channel.receive();
    const std::optional<std::string> order = channel.receive();
    if (!briefing || !terms || !order) break;
    std::string failure;
    std::string report;
    try {
      report = to_wire(executor.execute(*briefing, *terms, *order));
    } catch (const std::exception& error) {
      failure = error.what();
    }
    channel.send(failure);
    channel.send(report);
  }
  watcher.join();
  std::unreachable();
}

}  // namespace freshet::jobs
