// One client's session, with its prepared statements and portals. It carries out commands, and sends their notices and
// rows.
#pragma once

#include <map>

#include "server/postgres/canceller.h"
#include "server/postgres/commands.h"
#include "server/postgres/results.h"
#include "server/postgres/settings.h"
#include "server/postgres/shared.h"
#include "session/session.h"

namespace freshet::server::postgres {

struct Prepared {
  std::string text;
  std::vector<Oid> parameters;
  // What the client was told, if it has asked. It then expects just these. Empty for no rows.
  std::optional<std::vector<WireColumn>> described;
};

// A command with its parameters, and once it has started, the rest of its rows.
struct Portal {
  Command command;
  std::vector<bool> binary;  // For no column, for all, or for each.
  std::optional<std::vector<WireColumn>> described;
  std::span<const sql::Statement> later;
  bool is_held = false;  // It outlasts a transaction.

  bool has_started = false;
  bool has_failed = false;
  std::stop_source stop;
  std::vector<WireColumn> columns;
  session::Outcome outcome;
};

class Workbench {
 public:
  Workbench(Shared& shared, Messenger& client, Canceller& canceller, Credential credential);

  ClientSettings& settings() { return settings_; }
  bool is_in_transaction() const { return is_in_transaction_; }

  // An empty name replaces the last such. All refuse a name that is taken, or unknown.
  void add(const std::string& name, Prepared statement);
  Portal& add(const std::string& name, Portal portal);
  Prepared& statement(const std::string& name);
  Portal& portal(const std::string& name);
  void close_statement(const std::string& name) { statements_.erase(name); }
  void close_portal(const std::string& name) { portals_.erase(name); }
  // Outside a transaction, portals end with it.
  void end_exchange();

  // Changes nothing. Empty if there are no rows, or only carrying it out would tell.
  std::vector<WireColumn> describe(const Prepared& statement);
  // Carries the command out, unless that has been done, and so gives the portal its columns.
  void start(Portal& portal);
  // Sends up to so many rows, and then that the portal is complete or suspended.
  void send_rows(Portal& portal, int64_t most);

 private:
  session::Outcome carry_out(Portal& portal, const sql::Statement& statement);
  session::Outcome carry_out(Portal& portal, const CatalogQuery& query);
  session::Outcome carry_out(Portal& portal, const Declare& declare);
  session::Outcome carry_out(Portal& portal, const Fetch& fetch);
  session::Outcome carry_out(Portal& portal, const ShowSetting& show);
  session::Outcome carry_out(Portal& portal, const Set& set);
  session::Outcome carry_out(Portal& portal, const Begin& begin);
  session::Outcome carry_out(Portal& portal, const End& end);
  session::Outcome carry_out(Portal& portal, const Forget& forget);
  static session::Outcome carry_out(Portal& /*portal*/, const Formality& /*formality*/) { return {}; }
  static session::Outcome carry_out(Portal& /*portal*/, const Nothing& /*nothing*/) { return {}; }

  // Gives how many rows it took. The portal has none left once its outcome has none.
  int64_t pour(Portal& portal, std::span<const WireColumn> columns, int64_t most, bool skips);

  Shared& shared_;
  Messenger& client_;
  Canceller& canceller_;
  Credential credential_;
  ClientSettings settings_;
  session::Session session_;
  std::map<std::string, Prepared> statements_;
  std::map<std::string, Portal> portals_;
  bool is_in_transaction_ = false;
  bool has_changed_ = false;  // Within the transaction.
};

}  // namespace freshet::server::postgres
