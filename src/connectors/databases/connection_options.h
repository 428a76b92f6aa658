// What the connections to all databases have in common.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/options.h"

namespace freshet::connectors {

// CONNECTION_STRING, described by `example`; USER_NAME, PASSWORD and COMMENT.
sql::OptionTable database_connection_options(std::string_view example);

// A connection's `check`: gives the CONNECTION_STRING to `parse`, unless it is a reference, and places its refusals.
std::function<void(const sql::Options&)> connection_string_check(std::function<void(const std::string&)> parse);

// `[jdbc:]scheme://[user[:password]@]host[:port][,host[:port]...][/database][?name=value&...]`
struct DatabaseUrl {
  struct Server {
    std::string host;
    std::string port;  // May be empty.
  };
  std::string scheme;  // In lower case, as are the names of properties.
  std::vector<Server> servers;
  std::string database;
  std::map<std::string, std::string> properties;  // With `user` and `password`, wherever they stood.

  // Nothing if the text has another form.
  static std::optional<DatabaseUrl> parse(std::string_view text);
};

}  // namespace freshet::connectors
