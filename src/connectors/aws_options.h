// The options that every connection to AWS has, and the secrets that any option may take from AWS.
#pragma once

#include <map>
#include <string>

#include "aws/settings.h"
#include "connectors/option_values.h"
#include "sql/options.h"

namespace freshet::connectors {

// Credentials, REGION, ENDPOINT and COMMENT.
sql::OptionTable aws_options();
// Checks those that go together.
void check_aws_options(const sql::Options& options);

aws::Settings aws_settings(const std::string& connection, const sql::Options& options);

// The same options, able to read `secret('id')`. Secrets are fetched with the default credentials, since a
// connection's own may be among them.
sql::Options with_secrets(const sql::Options& options);

// From now on, these values serve for the secrets with these ids. Call it while no other thread reads one.
void hold_secrets(std::map<std::string, std::string> by_id);
std::string secret_value(const std::string& id);

}  // namespace freshet::connectors
