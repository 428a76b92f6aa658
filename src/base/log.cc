#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/callback_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <nlohmann/json.hpp>

#include "base/json_values.h"

namespace freshet {
namespace {

constexpr size_t kBytesPerFile = 32 << 20;
constexpr size_t kOldFilesKept = 4;

spdlog::logger& logger() {
  static spdlog::logger instance("freshet");
  return instance;
}

class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& line, const std::tm& /*time*/, spdlog::memory_buf_t& out) override {
    const nlohmann::json text = std::string_view(line.payload.data(), line.payload.size());
    out.append(dump_leniently(text));
  }

  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<JsonMessage>(); }
};

}  // namespace

void open_log(const std::filesystem::path& file) {
  logger().sinks() = {std::make_shared<spdlog::sinks::rotating_file_sink_mt>(file, kBytesPerFile, kOldFilesKept)};
  logger().set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %P %l %v", spdlog::pattern_time_type::utc);
  logger().flush_on(spdlog::level::info);
  // A full disk is reported by the write that matters, not by the log.
  logger().set_error_handler([](const std::string&) {});
}

void echo_log(LogFormat format) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('j').set_pattern(
      format == LogFormat::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%j})"
                                : "%Y-%m-%dT%H:%M:%S.%eZ %l %v");
  logger().sinks().emplace_back(std::make_shared<spdlog::sinks::stderr_sink_mt>())->set_formatter(std::move(formatter));
}

void divert_log(std::function<void(std::string_view line)> take) {
  logger().sinks() = {
      std::make_shared<spdlog::sinks::callback_sink_mt>([take = std::move(take)](const spdlog::details::log_msg& line) {
        take({line.payload.data(), line.payload.size()});
      })};
}

void log_info(std::string_view message) { logger().info(message); }
void log_warning(std::string_view message) { logger().warn(message); }

}  // namespace freshet
