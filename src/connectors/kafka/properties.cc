#include "connectors/kafka/properties.h"

#include <librdkafka/rdkafka.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <ranges>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace freshet::connectors::kafka {
namespace {

struct Entry {
  std::string name;
  std::string value;
  size_t line = 0;
};

// They concern Java alone, membership of a group, or the sizes of fetches, which follow from the memory limit.
constexpr std::string_view kIgnored =
    R"((key|value)\.(de)?serializer|(schema\.registry|basic\.auth|specific\.avro|metrics?|queued|fetch|max\.poll)\..*|)"
    R"(sasl\.(login\.(refresh|retry|connect|read)|kerberos)\..*|group\.(instance\.id|protocol|remote\.assignor)|)"
    R"(ssl\.(protocol|enabled\.protocols|provider|(key|trust)manager\.algorithm|secure\.random\.implementation)|)"
    R"(ssl\.(key|trust)store\.type|(session|request|default\.api)\.timeout\.ms|(heartbeat|auto\.commit)\.interval\.ms|)"
    R"((send|receive)\.buffer\.bytes|socket\.connection\.setup\.timeout\.max\.ms|partition\.assignment\.strategy|)"
    R"(exclude\.internal\.topics|client\.dns\.lookup|allow\.auto\.create\.topics|auto\.include\.jmx\.reporter|)"
    R"(enable\.(partition\.eof|auto\.offset\.store)|statistics\.interval\.ms|debug|log[._].*)";
constexpr std::string_view kPlugIns = R"(.*\.class(es)?|plugin\.library\.paths|(security|config)\.providers)";
constexpr std::string_view kStores =
    R"(ssl\.truststore\.(location|password|certificates)|ssl\.keystore\.(key|certificate\.chain))";

// Freshet sets these itself.
struct FixedProperty {
  std::string_view name;
  std::string_view allowed;  // A pattern.
  std::string_view reason;
};
constexpr std::array<FixedProperty, 3> kFixed = {{
    {"isolation.level", "read_committed", "Freshet loads committed messages only"},
    {"enable.auto.commit", "false", "Freshet moves the group's offsets itself, once the rows are in the table"},
    {"auto.offset.reset", "none|error", "Freshet never jumps over lost messages, and START_FROM says where to begin"},
}};

bool matches(std::string_view text, std::string_view pattern) { return RE2::FullMatch(text, RE2(pattern)); }

std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      plain += text[i];
      continue;
    }
    // They are taken together, since two of them may be the halves of one character.
    static const RE2 code_units(R"(((?:\\u[[:xdigit:]]{4})+))");
    std::string_view rest = text.substr(i);
    const char escaped = text[++i];
    if (std::string units; RE2::Consume(&rest, code_units, &units)) {
      const auto decoded = nlohmann::json::parse('"' + units + '"', nullptr, /*allow_exceptions=*/false);
      if (!decoded.is_string()) refuse("A \\u escape in the properties is only half of a character.");
      plain += decoded.get<std::string>();
      i += units.size() - 2;
    } else {
      const size_t control = std::string_view("ntrf").find(escaped);
      plain += control == std::string_view::npos ? escaped : "\n\t\r\f"[control];
    }
  }
  return plain;
}

bool ends_in_backslash(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

// Scripts break these over lines without the backslash that Java wants.
bool is_unfinished(std::string_view entry) {
  if (entry.starts_with("sasl.jaas.config")) return !entry.ends_with(';');
  return entry.contains("-----BEGIN") && !matches(entry, "(?s).*-----END [A-Z ]+-----(\\\\n)?");
}

std::vector<Entry> split_entries(std::string_view text) {
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(text, '\n')) lines.push_back(trim(std::string_view(line)));
  std::vector<Entry> entries;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty() || lines[i].starts_with('#') || lines[i].starts_with('!')) continue;
    Entry entry{.line = i + 1};
    std::string whole(lines[i]);
    while (i + 1 < lines.size()) {
      if (ends_in_backslash(whole)) {
        whole.pop_back();
      } else if (is_unfinished(whole) && !matches(lines[i + 1], R"([a-z]+(\.[a-z]+)+\s*[=:].*)")) {
        whole += '\n';
      } else {
        break;
      }
      whole += lines[++i];
    }
    RE2::FullMatch(whole, RE2(R"((?s)([^=:\s]*)\s*[=:]?\s*(.*))", RE2::Latin1), &entry.name, &entry.value);
    entry.value = unescape(entry.value);
    entries.push_back(std::move(entry));
  }
  return entries;
}

void add_login(Properties& properties, std::string_view jaas) {
  if (!matches(jaas, R"((?s)\S*\.(Plain|Scram)LoginModule\s.*)")) {
    refuse("CONSUMER_PROPERTIES: sasl.jaas.config must name PlainLoginModule or ScramLoginModule.");
  }
  const RE2 option(R"re((\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+)))re");
  std::string name, double_quoted, single_quoted, bare;
  while (RE2::FindAndConsume(&jaas, option, &name, &double_quoted, &single_quoted, &bare)) {
    if (name == "tokenauth") refuse("CONSUMER_PROPERTIES: sasl.jaas.config cannot use tokenauth. Log in as a user.");
    if (name == "username" || name == "password")
      properties["sasl." + name] = unescape(double_quoted + single_quoted + bare);
  }
  if (!properties.contains("sasl.username") || !properties.contains("sasl.password")) {
    refuse(R"(CONSUMER_PROPERTIES: sasl.jaas.config must end in: required username="..." password="...";)");
  }
}

void add_native(Properties& properties, const Entry& entry) {
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> trial(rd_kafka_conf_new(),
                                                                                 rd_kafka_conf_destroy);
  std::array<char, 256> unused{};  // The library's message would repeat the value.
  const auto result = rd_kafka_conf_set(trial.get(), entry.name.c_str(), entry.value.c_str(), unused.data(), 256);
  if (result == RD_KAFKA_CONF_INVALID) refuse("CONSUMER_PROPERTIES: the value of {} is not valid.", entry.name);
  if (result == RD_KAFKA_CONF_OK) {
    properties[entry.name] = entry.value;
  } else if (matches(entry.name, R"([a-z]+(\.[a-z]+)+)")) {
    refuse("CONSUMER_PROPERTIES: {} is not a property that Freshet knows. Correct or remove it.", entry.name);
  } else {
    // It may be a stray piece of a secret.
    refuse("CONSUMER_PROPERTIES: line {} is not a property. End the line before it with \\ to join them.", entry.line);
  }
}

void add_entry(Properties& properties, Entry entry) {
  if (entry.name == "ssl.endpoint.identification.algorithm") {
    entry.value = entry.value.empty() ? "none" : to_lower(entry.value);
  }
  if (entry.value.empty() || matches(entry.name, kIgnored)) return;
  if (entry.name == "sasl.mechanisms") entry.name = "sasl.mechanism";
  if (entry.name == "metadata.broker.list") entry.name = "bootstrap.servers";

  if (const auto* fixed = std::ranges::find(kFixed, entry.name, &FixedProperty::name); fixed != kFixed.end()) {
    if (!matches(to_lower(entry.value), fixed->allowed))
      refuse("CONSUMER_PROPERTIES: remove {}. {}.", entry.name, fixed->reason);
  } else if (matches(entry.name, kPlugIns)) {
    refuse("CONSUMER_PROPERTIES: remove {}. Freshet loads no plug-ins.", entry.name);
  } else if (entry.name == "sasl.mechanism" && !matches(entry.value, "PLAIN|SCRAM-SHA-(256|512)")) {
    refuse("CONSUMER_PROPERTIES: sasl.mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.");
  } else if (entry.name == "sasl.jaas.config") {
    add_login(properties, entry.value);
  } else if (matches(entry.name, kStores)) {
    properties[entry.name] = entry.value;
  } else {
    add_native(properties, entry);
  }
}

}  // namespace

Properties parse_properties(std::string_view text) {
  Properties properties;
  for (Entry& entry : split_entries(text)) add_entry(properties, std::move(entry));
  return properties;
}

}  // namespace freshet::connectors::kafka
