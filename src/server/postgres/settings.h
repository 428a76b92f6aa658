// The settings that PostgreSQL's clients read and set.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "server/postgres/messages.h"

namespace freshet::server::postgres {

// Names are in lower case. Those that say how values are written cannot be changed. Others are kept, and have no
// effect.
class ClientSettings {
 public:
  explicit ClientSettings(const std::string& user);

  static bool knows(const std::string& name);

  // With no value, or no name, it restores the default. Refuses a value that would not be honoured.
  void set(const std::string& name, const std::optional<std::string>& value);
  const std::map<std::string, std::string>& all() const { return values_; }
  // Those that the protocol has a server announce.
  void announce(Messenger& client) const;

 private:
  std::map<std::string, std::string> defaults_;
  std::map<std::string, std::string> values_;
};

}  // namespace freshet::server::postgres
