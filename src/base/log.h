// The log file of a home. It is for looking back; what a user must see now is returned to the caller instead.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

namespace freshet {

// Until this is called, log lines go nowhere. Call it before starting threads.
void open_log(const std::filesystem::path& file);

enum class LogFormat : uint8_t { text, json };
// Also writes each line to standard error. Call it after `open_log`, before other threads log.
void echo_log(LogFormat format);

// Gives each line to `take`, one at a time. Call it before starting threads, in place of `open_log`.
void divert_log(std::function<void(std::string_view line)> take);

void log_info(std::string_view message);
void log_warning(std::string_view message);

}  // namespace freshet
