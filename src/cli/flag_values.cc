#include "cli/flag_values.h"

#include <charconv>
#include <map>

#include "base/http.h"
#include "base/text.h"
#include "base/whole_number.h"

namespace freshet::cli {

std::optional<std::string> read_name(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

std::optional<std::string> read_summary_file(const std::string& text) {
  return to_lower(text).ends_with(".sql") ? std::nullopt : read_name(text);
}

std::optional<std::string> read_state_url(const std::string& text) {
  constexpr std::string_view kScheme = "s3://";
  if (!text.starts_with(kScheme) || text.size() == kScheme.size() || text[kScheme.size()] == '/') return std::nullopt;
  return text.substr(0, text.find_last_not_of('/') + 1) + '/';
}

std::optional<std::string> read_server_url(const std::string& text) {
  if (http::origin_of(text).empty() || text.find_first_of("?# ") != std::string::npos) return std::nullopt;
  return text.substr(0, text.find_last_not_of('/') + 1);
}

std::optional<Format> read_format(const std::string& text) {
  for (const auto& [name, format] : {std::pair("table", Format::table), {"csv", Format::csv}, {"json", Format::json}}) {
    if (equals_ignoring_case(text, name)) return format;
  }
  return std::nullopt;
}

std::optional<LogFormat> read_log_format(const std::string& text) {
  if (equals_ignoring_case(text, "json")) return LogFormat::json;
  return equals_ignoring_case(text, "text") ? std::optional(LogFormat::text) : std::nullopt;
}

std::optional<Listening> read_listening(const std::string& text) {
  const std::optional<server::Address> address = server::parse_address(text);
  if (!address && !equals_ignoring_case(text, "off")) return std::nullopt;
  return Listening{address, /*is_default=*/false};
}

std::optional<size_t> read_threads(const std::string& text) {
  const std::optional<size_t> threads = parse_whole_number<size_t>(text);
  return threads && *threads >= 1 && *threads <= 1024 ? threads : std::nullopt;
}

jobs::SilenceRule read_silence_rule(const std::string& text) {
  static const std::map<std::string_view, int> kSeconds = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86'400}};
  const size_t equals = text.rfind('=');
  jobs::SilenceRule rule{equals == std::string::npos ? "*" : text.substr(0, equals)};
  const std::string_view limit = std::string_view(text).substr(equals + 1);
  if (limit == "never") return rule;
  uint16_t number = 0;
  const auto unit = kSeconds.find(std::from_chars(limit.begin(), limit.end(), number).ptr);
  if (number == 0 || unit == kSeconds.end())
    refuse("--silence takes a time such as 90s, 10m, 25h or 7d, or `never`. 'NAMESPACE/JOB=' may come before it.");
  rule.limit = std::chrono::seconds(int64_t{number} * unit->second);
  return rule;
}

}  // namespace freshet::cli
