#include "connectors/aws_options.h"

#include "aws/secrets.h"

namespace freshet::connectors {
namespace {

std::map<std::string, std::string>& held_secrets() {
  static std::map<std::string, std::string> by_id;
  return by_id;
}

}  // namespace

sql::OptionTable aws_options() {
  return {
      {.name = "AWS_ACCESS_KEY_ID",
       .is_mutable = true,
       .secret = true,
       .description = "Without keys, the AWS default chain is used."},
      {.name = "AWS_SECRET_ACCESS_KEY",
       .is_mutable = true,
       .secret = true,
       .description = "Goes with AWS_ACCESS_KEY_ID."},
      {.name = "AWS_SESSION_TOKEN", .is_mutable = true, .secret = true, .description = "For temporary keys."},
      {.name = "AWS_ROLE", .is_mutable = true, .description = "The ARN of a role to assume."},
      {.name = "EXTERNAL_ID", .is_mutable = true, .secret = true, .description = "Goes with AWS_ROLE."},
      {.name = "REGION", .is_mutable = true, .description = "Else that of the environment or profile, else us-east-1."},
      {.name = "ENDPOINT", .is_mutable = true, .description = "The URL of a server to use instead of AWS."},
      {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
  };
}

void check_aws_options(const sql::Options& options) {
  constexpr std::pair<std::string_view, std::string_view> kNeeds[] = {{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"},
                                                                      {"AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"},
                                                                      {"AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"},
                                                                      {"EXTERNAL_ID", "AWS_ROLE"}};
  for (const auto& [option, needed] : kNeeds) {
    if (options.has(option) && !options.has(needed))
      sql::refuse_at(options.location(option), "{} needs {} too.", option, needed);
  }
  if (const std::string* url = written_text(options, "ENDPOINT"); url && url->contains('@')) {
    sql::refuse_at(options.location("ENDPOINT"),
                   "ENDPOINT takes no user or password. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
  }
}

aws::Settings aws_settings(const std::string& connection, const sql::Options& options) {
  return {.region = text_option(options, "REGION"),
          .endpoint = text_option(options, "ENDPOINT"),
          .access_key_id = text_option(options, "AWS_ACCESS_KEY_ID"),
          .secret_access_key = text_option(options, "AWS_SECRET_ACCESS_KEY"),
          .session_token = text_option(options, "AWS_SESSION_TOKEN"),
          .role_arn = text_option(options, "AWS_ROLE"),
          .external_id = text_option(options, "EXTERNAL_ID"),
          .connection = connection};
}

void hold_secrets(std::map<std::string, std::string> by_id) { held_secrets() = std::move(by_id); }

std::string secret_value(const std::string& id) {
  const auto held = held_secrets().find(id);
  return held == held_secrets().end() ? aws::read_secret({}, id) : held->second;
}

sql::Options with_secrets(const sql::Options& options) { return options.with_secrets(secret_value); }

}  // namespace freshet::connectors
