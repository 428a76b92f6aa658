// Reads the values of the command line's options. Each gives nothing for a wrong one.
#pragma once

#include <optional>
#include <string>

#include "cli/arguments.h"

namespace freshet::cli {

std::optional<std::string> read_name(const std::string& text);
// `freshet run --summary orders.sql` must not overwrite the script.
std::optional<std::string> read_summary_file(const std::string& text);
std::optional<Format> read_format(const std::string& text);
std::optional<LogFormat> read_log_format(const std::string& text);
std::optional<Listening> read_listening(const std::string& text);
std::optional<size_t> read_threads(const std::string& text);

// With one final slash.
std::optional<std::string> read_state_url(const std::string& text);
constexpr const char* kStateUrls = "a folder in S3, such as s3://my-bucket/freshet";

// With no final slash.
std::optional<std::string> read_server_url(const std::string& text);
constexpr const char* kServerUrls = "an address such as http://127.0.0.1:8740, with no user or query";

// `[PATTERN=]LIMIT`. This one refuses a wrong value.
jobs::SilenceRule read_silence_rule(const std::string& text);

}  // namespace freshet::cli
