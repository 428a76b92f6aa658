#include "connectors/buses/sinks.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/http.h"
#include "connectors/aws_options.h"
#include "connectors/buses/aws_buses.h"
#include "connectors/buses/event_file.h"
#include "connectors/buses/kafka_bus.h"
#include "connectors/buses/webhook.h"
#include "connectors/kinds.h"
#include "connectors/locations.h"
#include "connectors/option_values.h"

namespace freshet::connectors {
namespace {

// `wanted` completes "NAME takes ...".
std::function<void(const sql::Options&)> requires_form(const char* name, const char* pattern, const char* wanted) {
  return [=](const sql::Options& options) {
    const std::string* text = written_text(options, name);
    if (text && !RE2::FullMatch(*text, pattern)) sql::refuse_at(options.location(name), "{} takes {}.", name, wanted);
  };
}

void check_webhook(const sql::Options& options) {
  if (const std::string* url = written_text(options, "URL"); url && http::origin_of(*url).empty())
    sql::refuse_at(options.location("URL"), "URL takes an http:// or https:// address, with no user or password.");
}

void check_event_file(const sql::Options& options) {
  const std::string* path = written_text(options, "LOCATION");
  if (path && (path->empty() || (path->contains("://") && !path->starts_with("file:"))))
    sql::refuse_at(options.location("LOCATION"), "LOCATION takes the path of a local file.");
}

}  // namespace

BusConnection bus_connection(const Connections& connections, const std::string& name, BusAccess access) {
  if (name.empty()) return {};
  const sql::ConnectionDefinition connection =
      access == BusAccess::kafka ? connections.definition(name, "KAFKA") : connections.definition(name);
  if (access == BusAccess::aws && !std::ranges::contains(kAwsConnectionKinds, connection.kind))
    refuse("The connection {} is of the kind {}. Name one of the kind SQS, SNS or S3.", name, connection.kind);
  return {name, with_secrets(check_options(connection))};
}

std::span<const SinkKind> sink_kinds() {
  static const std::vector<SinkKind> kinds = {
      {"SQS",
       BusAccess::aws,
       {{.name = "QUEUE", .required = true, .description = "The queue's name or URL."}},
       requires_form("QUEUE", R"((https?://[^@\s]+/)?[\w-]{1,80}(\.fifo)?)", "a queue's name or URL"),
       open_sqs_sender},
      {"SNS",
       BusAccess::aws,
       {{.name = "TOPIC", .required = true, .description = "The topic's ARN."}},
       requires_form("TOPIC", R"(arn:[\w-]+:sns:[\w-]+:\d+:[\w-]+(\.fifo)?)",
                     "an ARN, as in arn:aws:sns:us-east-1:123456789012:runs"),
       open_sns_sender},
      {"KAFKA",
       BusAccess::kafka,
       {{.name = "TOPIC", .required = true, .description = "The topic, which must exist."}},
       requires_form("TOPIC", R"([\w.-]{1,249})", "a name of letters, digits, '.', '_' and '-'"),
       open_kafka_sender},
      {"WEBHOOK",
       BusAccess::none,
       {{.name = "URL", .required = true, .secret = true, .description = "Each event is posted to it."},
        {.name = "TOKEN", .secret = true, .description = "Sent as a bearer token."},
        {.name = "HEADERS", .type = sql::OptionType::map, .secret = true, .description = "Sent with each request."}},
       check_webhook,
       [](const BusConnection&, const sql::Options& options) { return open_webhook(options); }},
      {"FILE",
       BusAccess::none,
       {{.name = "LOCATION",
         .required = true,
         .description = "A local file that gets a line for each event. In a folder, that is `events.jsonl`."}},
       check_event_file,
       [](const BusConnection&, const sql::Options& options) { return open_event_file(options.string("LOCATION")); }},
  };
  return kinds;
}

const SinkKind& sink_kind(const std::string& name) { return find_kind(sink_kinds(), name, "event sink"); }

const sql::OptionTable& common_sink_options() {
  static const sql::OptionTable table{
      {.name = "NAMESPACE",
       .default_value = "'freshet'",
       .description = "The OpenLineage namespace of the jobs. Give each home that shares a bus its own."},
      {.name = "HEARTBEAT_INTERVAL",
       .type = sql::OptionType::duration,
       .minimum = 1,
       .maximum = 86'400,
       .default_value = "1 MINUTE",
       .description = "How often each job says that it is alive."},
      {.name = "MAX_PENDING_EVENTS",
       .type = sql::OptionType::integer,
       .minimum = 1,
       .default_value = "1000000",
       .description = "Beyond this backlog, the oldest events are given up and counted."},
      {.name = "COMMENT", .description = "Free text."},
  };
  return table;
}

sql::Options check_options(const sql::EventSinkDefinition& sink, const sql::Location& location) {
  const SinkKind& kind = *sql::at(location, [&] { return &sink_kind(sink.kind); });
  if (kind.access == BusAccess::none && !sink.connection.empty()) refuse("A {} sink takes no connection.", kind.name);
  if (kind.access == BusAccess::kafka && sink.connection.empty())
    refuse("Name a connection, as in INTO KAFKA my_kafka TOPIC = 'runs'.");
  sql::Options options =
      (kind.options + common_sink_options()).check(sink.options, std::format("{} sinks", kind.name), location);
  kind.check(options);
  if (options.is_written("NAMESPACE")) requires_form("NAMESPACE", ".{1,200}", "1 to 200 characters")(options);
  return options;
}

sql::EventSinkDefinition resolve(sql::EventSinkDefinition sink, const std::filesystem::path& folder,
                                 const sql::Location& location) {
  sink.options = check_options(sink, location).list();
  for (sql::Option& option : sink.options) {
    auto* path = option.name == "LOCATION" ? std::get_if<std::string>(&option.value.data) : nullptr;
    if (path) *path = absolute_location(*path, folder) + (path->ends_with('/') ? "/" : "");
  }
  return sink;
}

}  // namespace freshet::connectors
