#include "connectors/databases/connection_options.h"

#include <arrow/util/uri.h>
#include <re2/re2.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "connectors/option_values.h"

namespace freshet::connectors {

sql::OptionTable database_connection_options(std::string_view example) {
  return {
      {.name = "CONNECTION_STRING",
       .required = true,
       .is_mutable = true,
       .secret = true,
       .description = std::format("As in `{}`.", example)},
      {.name = "USER_NAME", .is_mutable = true, .description = "Else the user in the connection string."},
      {.name = "PASSWORD", .is_mutable = true, .secret = true, .description = "Else the one in the connection string."},
      {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
  };
}

std::function<void(const sql::Options&)> connection_string_check(std::function<void(const std::string&)> parse) {
  return [parse = std::move(parse)](const sql::Options& options) {
    if (const std::string* text = written_text(options, "CONNECTION_STRING"))
      sql::at(options.location("CONNECTION_STRING"), [&] { parse(*text); });
  };
}

std::optional<DatabaseUrl> DatabaseUrl::parse(std::string_view text) {
  static const RE2 whole(R"((?i:jdbc:)?([\w:+]+)://(?:([^:@/?]*)(?::([^/?]*))?@)?([^@/?]*)(?:/([^?]*))?(?:\?(.*))?)");
  static const RE2 server(R"((?:\[([^\]]+)\]|([^:\[\]]+))(?::(\d{1,5}))?)");
  using arrow::util::UriUnescape;
  DatabaseUrl url;
  std::string user;
  std::string password;
  std::string servers;
  std::string query;
  if (!RE2::FullMatch(trim(text), whole, &url.scheme, &user, &password, &servers, &url.database, &query)) return {};
  url.scheme = to_lower(url.scheme);
  url.database = UriUnescape(url.database);
  if (!user.empty()) url.properties["user"] = UriUnescape(user);
  if (!password.empty()) url.properties["password"] = UriUnescape(password);
  for (const auto part : servers | std::views::split(',')) {
    std::string address;
    Server& one = url.servers.emplace_back();
    if (!RE2::FullMatch(std::string_view(part), server, &address, &one.host, &one.port)) return {};
    one.host = UriUnescape(address + one.host);
  }
  for (const auto part : query | std::views::split('&')) {
    const std::string_view property(part);
    const size_t equals = std::min(property.find('='), property.size());
    if (equals > 0)
      url.properties[to_lower(property.substr(0, equals))] =
          UriUnescape(property.substr(std::min(equals + 1, property.size())));
  }
  return url;
}

}  // namespace freshet::connectors
