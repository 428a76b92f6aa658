#include "connectors/kinesis/kinesis_source.h"

#include <algorithm>
#include <cctype>

#include "connectors/aws_options.h"
#include "connectors/kinesis/kinesis_stream.h"
#include "connectors/option_values.h"
#include "connectors/streams/stream_options.h"
#include "sql/ignored_option.h"
#include "sql/printer.h"

namespace freshet::connectors {
namespace {

std::string kinesis_stream_name(const sql::Options& options) {
  constexpr size_t kLongestName = 128;
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.' || c == '-'; };
  std::string name = options.string("STREAM");
  if (name.starts_with("arn:")) {
    sql::refuse_at(
        options.location("STREAM"),
        "STREAM takes the stream's name, not its ARN. The connection's REGION and AWS_ROLE choose the region "
        "and the account.");
  }
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, is_allowed)) {
    sql::refuse_at(options.location("STREAM"), "A Kinesis stream's name has 1 to {} letters, digits, '_', '.' and '-'.",
                   kLongestName);
  }
  return name;
}

sql::OptionList resolve_kinesis(const sql::Options& options, const std::filesystem::path& /*folder*/) {
  if (written_text(options, "STREAM")) kinesis_stream_name(options);
  return options.list();
}

std::unique_ptr<Stream> open_kinesis(const SourceSetup& setup, Connections& connections) {
  const sql::Options connection = connections.options_of(setup.connection, "KINESIS");
  return kinesis::open_stream(aws_settings(setup.connection, connection),
                              kinesis_stream_name(with_secrets(setup.options)), sql::to_sql(sql::Path{setup.job_name}));
}

}  // namespace

ConnectionKind kinesis_connection_kind() {
  const sql::OptionTable own{
      {.name = "READ_ONLY",
       .type = sql::OptionType::boolean,
       .default_value = "FALSE",
       .is_mutable = true,
       .description = "Either value will do, since Freshet only reads streams."},
      sql::ignored_option("MAX_WRITERS", sql::OptionType::integer, "Limits Upsolver's writers."),
      {.name = "STREAM_DISPLAY_FILTERS",
       .aliases = {"STREAM_DISPLAY_FILTER"},
       .type = sql::OptionType::strings,
       .is_mutable = true,
       .treatment = sql::Treatment::ignored,
       .description = "Limits what Upsolver's web interface shows."},
  };
  return {.name = "KINESIS", .options = aws_options() + own, .check = check_aws_options};
}

SourceKind kinesis_source_kind() {
  const sql::OptionTable own{
      {.name = "STREAM", .required = true, .in_source_clause = true, .description = "The stream's name."}};
  return {.name = "KINESIS",
          .connection_kind = "KINESIS",
          .options = own + stream_options(),
          .resolve = resolve_kinesis,
          .open_stream = open_kinesis};
}

}  // namespace freshet::connectors
