#include "jobs/cluster/spark_application.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/io_error.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "connectors/aws_options.h"
#include "jobs/cluster/cluster_options.h"

namespace freshet::jobs {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr char kDriverScript[] = {
#embed "../../../spark/driver.py" suffix(, 0)
};
constexpr char kExecutorScript[] = {
#embed "../../../spark/freshet_executor.py" suffix(, 0)
};

constexpr std::chrono::milliseconds kLaunchPoll{50};
constexpr std::chrono::seconds kStopPatience{20};
// For Java and Spark to start, beside the wait for executors.
constexpr std::chrono::minutes kStartPatience{5};

void write_script(const fs::path& path, const char* text) {
  if (!(std::ofstream(path) << text << std::flush)) refuse_io("write", path);
}

std::string spark_submit(const sql::Options& options) {
  if (options.has("SPARK_SUBMIT")) return options.string("SPARK_SUBMIT");
  const char* home = std::getenv("SPARK_HOME");
  return home && *home ? (fs::path(home) / "bin" / "spark-submit").string() : "spark-submit";
}

// The keys of the settings that Spark is to hide wherever it shows them.
std::vector<std::string> secret_settings(const sql::Options& options) {
  std::vector<std::string> keys;
  for (const sql::Option& option : options.table().redact(options.list())) {
    const auto* entries = std::get_if<sql::Map>(&option.value.data);
    for (const sql::MapEntry& entry : entries ? *entries : sql::Map()) {
      const auto* text = std::get_if<std::string>(&entry.value.data);
      if (!text || *text == "***") keys.push_back(entry.key);
    }
  }
  return keys;
}

std::string dump_leniently(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

}  // namespace

SparkApplication::SparkApplication(std::string cluster, const sql::Options& options, fs::path log)
    : cluster_(std::move(cluster)),
      folder_(fs::temp_directory_path() / std::format("freshet-{:016x}", random_bits())),
      log_(log.empty() ? folder_.path / "spark.log" : std::move(log)) {
  launch(options);
  settle_in(options);
  log_info(std::format("The cluster {} has the Spark application {}, with room for {}.", cluster_, id_,
                       count_of(static_cast<int64_t>(slots_), "task")));
}

SparkApplication::~SparkApplication() {
  lifeline_.reset();
  if (process_) process_->ending(kStopPatience);
}

void SparkApplication::launch(const sql::Options& options) {
  write_script(folder_.path / "driver.py", kDriverScript);
  write_script(folder_.path / "freshet_executor.py", kExecutorScript);
  Launch launch{.arguments = {spark_submit(options), "--master", options.string("MASTER"), "--deploy-mode", "client"},
                .output = log_};
  for (const auto& [key, value] : options.map("SPARK_SETTINGS")) {
    if (is_launch_setting(key))
      launch.arguments.append_range(std::array<std::string, 2>{"--conf", std::format("{}={}", key, value)});
  }
  launch.arguments.append_range(std::array<std::string, 2>{folder_.path / "driver.py", folder_.path});
  log_start_ = fs::exists(log_) ? static_cast<int64_t>(fs::file_size(log_)) : 0;
  try {
    process_.emplace(launch);
  } catch (const Error& error) {
    refuse("The cluster {} needs Spark's spark-submit. {} Set SPARK_HOME, or the cluster's SPARK_SUBMIT.", cluster_,
           error.what());
  }
}

void SparkApplication::settle_in(const sql::Options& options) {
  const auto deadline = std::chrono::steady_clock::now() + kStartPatience + options.duration("EXECUTOR_TIMEOUT");
  const auto require_time_left = [&] {
    if (std::chrono::steady_clock::now() > deadline)
      fail(ErrorKind::transient, "The Spark application of the cluster {} has not started in time.", cluster_);
  };
  for (; !lifeline_; require_time_left()) {
    if (process_.value().ending(kLaunchPoll)) refuse_early_end();
    if (std::optional<Channel> channel = Channel::connect(folder_.path / "socket"))
      lifeline_.emplace(*std::move(channel));
  }

  std::string program = connectors::text_option(options, "EXECUTOR_PROGRAM");
  const std::string master = options.string("MASTER");
  // By its link, which leads to the running program even after an upgrade.
  if (program.empty() && master.starts_with("local")) program = program_files().at("bin/freshet");
  lifeline_->send(dump_leniently({{"name", "Freshet " + cluster_},
                                  {"settings", options.map("SPARK_SETTINGS")},
                                  {"hidden", secret_settings(options)},
                                  {"patience", options.duration("EXECUTOR_TIMEOUT").count()},
                                  {"version", program_version()},
                                  {"program", program},
                                  {"files", program.empty() ? json(program_files()) : json::object()}}));
  // The driver closes the channel as it ends, so its last words are not missed here.
  while (!lifeline_->wait_for_message(kLaunchPoll)) require_time_left();
  const std::optional<std::string> message = lifeline_->receive();
  if (!message) refuse_early_end();
  const json answer = json::parse(*message);
  if (answer.contains("error")) {
    lifeline_.reset();
    process_.value().ending(kStopPatience);
    fail(ErrorKind::transient, "The cluster {} cannot start its application on {}. {}", cluster_, master,
         answer.value("error", ""));
  }
  id_ = answer.at("application");
  slots_ = answer.at("slots").get<size_t>();
}

void SparkApplication::refuse_early_end() const {
  const std::string ending = process_.value().ending(kStopPatience).value_or("does not answer");
  std::ifstream log(log_);
  log.seekg(log_start_);
  std::string cause;
  for (std::string line; std::getline(log, line);) {
    // Stack traces are indented, and Spark's last words are about its own cleaning up.
    if (!line.empty() && !is_space(line[0]) && !line.contains(" INFO ")) cause = line;
  }
  refuse("The spark-submit of the cluster {} {}. {}", cluster_, ending, escape_invalid_utf8(cause));
}

size_t SparkApplication::ask_slots() {
  try {
    run({}, {}, {});
  } catch (const Error&) {
    slots_ = 0;
  }
  return slots_;
}

void SparkApplication::run(const Stage& stage, const OnAttempt& on_attempt, const std::function<void()>& on_lull) {
  const std::optional<Channel> channel = Channel::connect(folder_.path / "socket");
  const auto receive = [&] {
    std::optional<std::string> message = channel ? channel->receive() : std::nullopt;
    if (message) return *std::move(message);
    slots_ = 0;
    fail(ErrorKind::transient, "The Spark driver of the cluster {} has ended. {} has its log.", cluster_,
         log_.string());
  };
  const json request = {{"id", stage.id},
                        {"pool", stage.owner},
                        {"label", stage.owner + ": " + stage.name},
                        {"tasks", stage.orders.size()}};
  if (channel && channel->send(dump_leniently(request)) && !stage.orders.empty()) {
    channel->send(stage.briefing);
    channel->send(stage.terms);
    for (const std::string& order : stage.orders) channel->send(order);
  }

  json event;
  while (event = json::parse(receive()), event.at("event") != "end") {
    if (event.at("event") == "lull") {
      on_lull();
      continue;
    }
    ledger::TaskAttempt attempt{.stage = stage.name,
                                .stage_id = stage.id,
                                .task = event.at("task").get<int64_t>() + 1,
                                .tasks = std::ssize(stage.orders),
                                .attempt = event.at("attempt").get<int64_t>() + 1,
                                .application = id_,
                                .host = event.at("host"),
                                .ended_at = now(),
                                .milliseconds = event.at("milliseconds"),
                                .error = event.value("error", "")};
    if (event.contains("refusal"))
      refuse("The executor of the cluster {} on {} {}", cluster_, attempt.host, event.value("refusal", ""));
    on_attempt(std::move(attempt), event.at("event") == "result" ? receive() : "");
  }
  slots_ = event.at("slots").get<size_t>();
  if (!event.contains("error")) return;
  if (slots_ == 0)
    fail(ErrorKind::transient, "The Spark driver of the cluster {} has ended. {}", cluster_, event.value("error", ""));
  fail(ErrorKind::transient, "Spark gave up on the cluster {}, in the stage `{}`. {}", cluster_, stage.name,
       event.value("error", ""));
}

}  // namespace freshet::jobs
