#include "connectors/kafka/kafka_kinds.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/kafka/topic_stream.h"
#include "connectors/option_values.h"
#include "connectors/streams/stream_options.h"

namespace freshet::connectors {
namespace {

sql::OptionTable kafka_connection_options() {
  return {
      {.name = "HOSTS",
       .aliases = {"HOST"},
       .type = sql::OptionType::strings,
       .required = true,
       .is_mutable = true,
       .description = "One or more brokers, as `host:port`."},
      {.name = "SSL",
       .type = sql::OptionType::boolean,
       .default_value = "FALSE",
       .is_mutable = true,
       .description = "Connects with TLS."},
      {.name = "CONSUMER_PROPERTIES",
       .is_mutable = true,
       .secret = true,
       .description = "Settings for TLS and SASL, as in the properties file of a Java consumer."},
      {.name = "VERSION",
       .type = sql::OptionType::keyword,
       .keywords = {"CURRENT", "LEGACY"},
       .treatment = sql::Treatment::ignored,
       .description = "The brokers are asked for their version."},
      {.name = "REQUIRE_STATIC_IP",
       .type = sql::OptionType::boolean,
       .is_mutable = true,
       .treatment = sql::Treatment::ignored,
       .description = "Chooses the addresses of Upsolver's servers."},
      {.name = "TOPIC_DISPLAY_FILTERS",
       .aliases = {"TOPIC_DISPLAY_FILTER"},
       .type = sql::OptionType::strings,
       .is_mutable = true,
       .treatment = sql::Treatment::ignored,
       .description = "Limits what Upsolver's web interface shows."},
      {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
  };
}

sql::OptionTable kafka_source_options() {
  return sql::OptionTable{
             {.name = "TOPIC", .required = true, .in_source_clause = true, .description = "The topic to load."},
             {.name = "CONSUMER_PROPERTIES",
              .is_mutable = true,
              .secret = true,
              .description = "Each overrides the connection's property of its name."},
             {.name = "CONSUMER_GROUP",
              .is_mutable = true,
              .description = "The group that shows the job's position to lag tools. By default `freshet-<job>`."},
         } +
         stream_options();
}

void check_consumer_properties(const sql::Options& options) {
  if (const std::string* text = written_text(options, "CONSUMER_PROPERTIES"))
    sql::at(options.location("CONSUMER_PROPERTIES"), [&] { kafka::parse_properties(*text); });
}

void check_kafka_connection(const sql::Options& options) {
  check_consumer_properties(options);
  const sql::Value& hosts = std::ranges::find(options.list(), "HOSTS", &sql::Option::name)->value;
  if (const auto* list = std::get_if<sql::List>(&hosts.data); list && list->empty())
    sql::refuse_at(options.location("HOSTS"), "HOSTS needs a broker, as 'host:port'.");
}

sql::OptionList resolve_kafka_source(const sql::Options& options, const std::filesystem::path& /*folder*/) {
  check_consumer_properties(options);
  if (const std::string* topic = written_text(options, "TOPIC"); topic && !RE2::FullMatch(*topic, "[\\w.-]{1,249}"))
    sql::refuse_at(options.location("TOPIC"), "TOPIC must name one topic, in letters, digits, '.', '_' and '-'.");
  if (const std::string* group = written_text(options, "CONSUMER_GROUP"); group && group->empty())
    sql::refuse_at(options.location("CONSUMER_GROUP"), "CONSUMER_GROUP cannot be empty.");
  return options.list();
}

kafka::Properties consumer_properties(const sql::Options& connection, const sql::Options& job,
                                      const std::string& job_name) {
  kafka::Properties properties =
      kafka_properties(connection, kafka::parse_properties(text_option(job, "CONSUMER_PROPERTIES")));
  if (job.has("CONSUMER_GROUP")) properties["group.id"] = job.string("CONSUMER_GROUP");
  properties.try_emplace("group.id", "freshet-" + job_name);
  return properties;
}

std::unique_ptr<Stream> open_kafka_source(const SourceSetup& setup, Connections& connections) {
  const sql::Options connection = connections.options_of(setup.connection, "KAFKA");
  const std::string hosts = connection.strings("HOSTS").front();
  return kafka::open_topic({
      .topic = setup.options.string("TOPIC"),
      .job_name = setup.job_name,
      .host = hosts.substr(0, hosts.find(',')),
      .properties = [connection, job = with_secrets(setup.options),
                     name = setup.job_name] { return consumer_properties(connection, job, name); },
  });
}

}  // namespace

kafka::Properties kafka_properties(const sql::Options& connection, kafka::Properties own) {
  own.merge(kafka::parse_properties(text_option(connection, "CONSUMER_PROPERTIES")));
  own.insert({{"bootstrap.servers", join(connection.strings("HOSTS"), ",")}, {"security.protocol", "plaintext"}});
  // SSL = TRUE is never weakened by a property.
  std::string& protocol = own["security.protocol"];
  if (connection.boolean("SSL")) protocol = to_lower(protocol).starts_with("sasl") ? "sasl_ssl" : "ssl";
  return own;
}

ConnectionKind kafka_connection_kind() {
  return {.name = "KAFKA", .options = kafka_connection_options(), .check = check_kafka_connection};
}

SourceKind kafka_source_kind() {
  return {.name = "KAFKA",
          .connection_kind = "KAFKA",
          .options = kafka_source_options(),
          .resolve = resolve_kafka_source,
          .open_stream = open_kafka_source};
}

}  // namespace freshet::connectors
