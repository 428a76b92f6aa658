// SET, for the settings of Spark's that scripts for Hudi tables use.
#include "base/text.h"
#include "session/statements.h"

namespace freshet::session {
namespace {

constexpr std::string_view kReadOptimized = "hoodie.query.as.ro.table";
constexpr std::string_view kCacheSize = "spark.sql.filesourceTableRelationCacheSize";
constexpr std::string_view kSparkOverwriteMode = "spark.sql.sources.partitionOverwriteMode";
constexpr std::string_view kHudiOverwriteMode = "hoodie.datasource.overwrite.mode";

bool is_first_choice(const sql::SetSetting& setting, std::string_view first, std::string_view second) {
  if (!equals_ignoring_case(setting.value, first) && !equals_ignoring_case(setting.value, second))
    refuse("{} is {} or {}.", setting.name, first, second);
  return equals_ignoring_case(setting.value, first);
}

// Gives a notice, or nothing.
std::string apply_setting(const sql::SetSetting& statement, Settings& settings) {
  const auto is = [&](std::string_view name) { return equals_ignoring_case(statement.name, name); };
  if (is(kReadOptimized)) {
    settings.is_read_optimized = is_first_choice(statement, "true", "false");
  } else if (is(kSparkOverwriteMode) || is(kHudiOverwriteMode)) {
    settings.overwrites_dynamically = is_first_choice(statement, "dynamic", "static");
  } else if (!is(kCacheSize)) {
    constexpr std::array kNames{kReadOptimized, kCacheSize, kSparkOverwriteMode, kHudiOverwriteMode};
    const std::vector<std::string> names(kNames.begin(), kNames.end());
    const std::string suggestion = did_you_mean(statement.name, names);
    refuse("There is no setting named {}.{}", statement.name,
           suggestion.empty() ? std::format(" Freshet has: {}.", join(names, ", ")) : suggestion);
  } else if (statement.value.empty() || !std::ranges::all_of(statement.value, is_digit)) {
    refuse("{} is a number, such as 0.", kCacheSize);
  } else if (statement.value != "0") {
    return "Freshet keeps no such cache: every statement sees each table as it is.";
  }
  return "";
}

}  // namespace

void check_setting(const sql::SetSetting& statement) {
  Settings unused;
  apply_setting(statement, unused);
}

Outcome carry_out(Call& call, const sql::SetSetting& statement) {
  if (std::string notice = apply_setting(statement, call.settings); !notice.empty())
    call.notices.push_back(std::move(notice));
  return {.message = std::format("Set {} to {}.", statement.name, statement.value)};
}

}  // namespace freshet::session
