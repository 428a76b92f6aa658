#include "server/postgres/settings.h"

#include <re2/re2.h>

#include <array>

#include "base/text.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kMostSettings = 200;
constexpr size_t kMostSettingBytes = 4096;

struct KnownSetting {
  std::string_view name;
  std::string_view value;
  bool is_announced = false;
  const char* synonyms = nullptr;  // If it is fixed: the values that mean the same.
};

constexpr auto kKnownSettings = std::to_array<KnownSetting>({
    {"server_version", "16.0", true, ""},
    {"server_version_num", "160000", false, ""},
    {"server_encoding", "UTF8", true, ""},
    {"client_encoding", "UTF8", true, "utf-?8|unicode|sql_ascii"},
    {"DateStyle", "ISO, MDY", true, "iso.*"},
    {"IntervalStyle", "postgres", true, "postgres"},
    {"TimeZone", "UTC", true, "(etc/)?(utc|gmt)|[-+]?0+(:00)?"},
    {"integer_datetimes", "on", true, ""},
    {"standard_conforming_strings", "on", true, "on"},
    {"bytea_output", "hex", false, "hex"},
    {"statement_timeout", "0", false, "0"},
    {"session_authorization", "", true, ""},
    {"max_identifier_length", "255", false, ""},
    {"max_index_keys", "32", false, ""},
    {"application_name", "", true},
    {"search_path", "public"},
    {"extra_float_digits", "1"},
    {"transaction_isolation", "read committed"},
    {"default_transaction_isolation", "read committed"},
    {"transaction_read_only", "off"},
    {"default_transaction_read_only", "off"},
});

const KnownSetting* find_known(std::string_view name) {
  const auto* known =
      std::ranges::find_if(kKnownSettings, [&](const auto& each) { return equals_ignoring_case(each.name, name); });
  return known == kKnownSettings.end() ? nullptr : known;
}

}  // namespace

ClientSettings::ClientSettings(const std::string& user) {
  for (const KnownSetting& known : kKnownSettings) defaults_[to_lower(known.name)] = known.value;
  defaults_["session_authorization"] = user;
  values_ = defaults_;
}

bool ClientSettings::knows(const std::string& name) { return find_known(name) != nullptr; }

void ClientSettings::set(const std::string& name, const std::optional<std::string>& value) {
  const KnownSetting* known = find_known(name);
  if (name.empty()) {
    values_ = defaults_;
  } else if (!value) {
    known ? void(values_[name] = defaults_[name]) : void(values_.erase(name));
  } else if (known && known->synonyms) {
    if (!RE2::FullMatch(to_lower(*value), known->synonyms))
      refuse_as(kNotSupported, "{} is always {} here.", known->name, values_[name]);
  } else if (values_.size() >= kMostSettings || name.size() + value->size() > kMostSettingBytes) {
    refuse_as(kLimitExceeded, "A session may have {} settings, of {} bytes each.", kMostSettings, kMostSettingBytes);
  } else {
    values_[name] = *value;
  }
}

void ClientSettings::announce(Messenger& client) const {
  for (const KnownSetting& known : kKnownSettings) {
    if (known.is_announced) client.send('S', terminated(known.name) + terminated(values_.at(to_lower(known.name))));
  }
}

}  // namespace freshet::server::postgres
