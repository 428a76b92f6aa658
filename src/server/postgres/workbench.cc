#include "server/postgres/workbench.h"

#include "base/text.h"
#include "server/postgres/gated_result.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kMostStatements = 1000;
constexpr size_t kMostStatementBytes = 64 << 20;
constexpr size_t kMostPortals = 8;

class OneValue final : public engine::Result {
 public:
  OneValue(std::string name, std::string value) : columns_{{std::move(name), "string"}}, value_(std::move(value)) {}

  const std::vector<engine::Column>& columns() const override { return columns_; }
  bool next(engine::Row& row) override {
    row = {{engine::Cell::Kind::text, value_}};
    return !std::exchange(is_given_, true);
  }

 private:
  std::vector<engine::Column> columns_;
  std::string value_;
  bool is_given_ = false;
};

// Whatever fails after a request to cancel has failed of that.
template <class Work>
auto cancellable(const std::stop_source& stop, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    if (stop.stop_requested()) refuse_as(kCancelled, "The statement was cancelled.");
    throw;
  }
}

session::Outcome at_gate(Backend& backend, const std::stop_token& stop,
                         const std::function<session::Outcome()>& start) {
  session::Outcome outcome;
  backend.queries.run(stop, [&] {
    outcome = start();
    if (outcome.rows) outcome.rows = std::make_unique<GatedResult>(std::move(outcome.rows), backend, stop);
  });
  return outcome;
}

bool is_query(const Command& command) {
  const auto* statement = std::get_if<sql::Statement>(&command.body);
  return statement ? std::holds_alternative<sql::Query>(statement->body)
                   : std::holds_alternative<CatalogQuery>(command.body);
}

bool starts_as_select(const sql::Query& query) {
  const sql::Token first = sql::tokenize(query.text, [](size_t) { return sql::Location(); })[0];
  return std::ranges::any_of(std::array{"SELECT", "WITH", "FROM", "VALUES", "("},
                             [&](const char* word) { return first.is(word); });
}

std::string tag_of(const Portal& portal, int64_t rows) {
  const std::string& tag = portal.command.tag;
  if (tag == "SELECT" || tag == "FETCH" || tag == "MOVE") return std::format("{} {}", tag, rows);
  if (tag == "INSERT") return std::format("INSERT 0 {}", portal.outcome.rows_affected);
  return tag == "UPDATE" || tag == "DELETE" || tag == "MERGE" ? std::format("{} {}", tag, portal.outcome.rows_affected)
                                                              : tag;
}

}  // namespace

Workbench::Workbench(Shared& shared, Messenger& client, Canceller& canceller, Credential credential)
    : shared_(shared),
      client_(client),
      canceller_(canceller),
      credential_(std::move(credential)),
      settings_(credential_.name),
      session_(shared.backend.home) {}

void Workbench::add(const std::string& name, Prepared statement) {
  if (name.empty()) statements_.erase(name);
  if (statements_.contains(name)) refuse_as(kNameTaken, "There is a prepared statement named {} already.", name);
  size_t bytes = statement.text.size();
  for (const auto& [other, prepared] : statements_) bytes += other.size() + prepared.text.size();
  if (statements_.size() >= kMostStatements || bytes > kMostStatementBytes)
    refuse_as(kLimitExceeded, "A session may have {} prepared statements, of 64 MiB together.", kMostStatements);
  statements_[name] = std::move(statement);
}

Portal& Workbench::add(const std::string& name, Portal portal) {
  if (name.empty()) portals_.erase(name);
  if (portals_.contains(name)) refuse_as("42P03", "There is a cursor named {} already.", name);
  // The unnamed one is needed to close the others.
  if (!name.empty() && portals_.size() - portals_.count("") >= kMostPortals)
    refuse_as(kLimitExceeded, "A session may have {} cursors open. Close one.", kMostPortals);
  return portals_[name] = std::move(portal);
}

Prepared& Workbench::statement(const std::string& name) {
  const auto found = statements_.find(name);
  if (found == statements_.end()) refuse_as(kNoSuchStatement, "There is no prepared statement named \"{}\".", name);
  return found->second;
}

Portal& Workbench::portal(const std::string& name) {
  const auto found = portals_.find(name);
  if (found == portals_.end()) refuse_as(kNoSuchPortal, "There is no cursor named \"{}\".", name);
  return found->second;
}

void Workbench::end_exchange() {
  canceller_.begin();
  if (!is_in_transaction_) std::erase_if(portals_, [](const auto& named) { return !named.second.is_held; });
}

std::vector<WireColumn> Workbench::describe(const Prepared& statement) {
  const std::vector samples(std::from_range, statement.parameters | std::views::transform(sample_of));
  FilledStatement filled = with_parameters(statement.text, samples);
  Portal trial{parse_command(filled)};
  const auto* own = std::get_if<sql::Statement>(&trial.command.body);
  const auto* query = own ? std::get_if<sql::Query>(&own->body) : nullptr;
  if (query && starts_as_select(*query)) {
    filled.text.insert(0, "DESCRIBE ");
    Portal description{parse_command(filled)};
    start(description);
    std::vector<engine::Column> columns;
    for (engine::Row row; description.outcome.rows->next(row);) columns.push_back({row[0].text, row[1].text});
    std::vector<WireColumn> described = wire_columns(columns);
    // A decimal's digits may depend on the values.
    for (WireColumn& column : described) column.type.modifier = samples.empty() ? column.type.modifier : -1;
    return described;
  }
  const bool is_harmless =
      own ? session::only_reads(*own) && trial.command.tag != "SET"
          : std::ranges::contains(std::array<std::string, 3>{"SELECT", "SHOW", "FETCH"}, trial.command.tag);
  if (is_harmless) start(trial);
  return trial.columns;
}

void Workbench::start(Portal& portal) {
  if (portal.has_failed) refuse_as("55000", "The statement has failed, and cannot go on.");
  if (std::exchange(portal.has_started, true)) return;
  portal.has_failed = true;
  if (!shared_.backend.tokens.still_holds(credential_))
    refuse_as(kNotAuthorized, "The token {} has been revoked.", credential_.name);
  portal.stop = canceller_.begin();
  portal.outcome = cancellable(portal.stop, [&] {
    return std::visit([&](const auto& body) { return this->carry_out(portal, body); }, portal.command.body);
  });
  session::Outcome& outcome = portal.outcome;
  has_changed_ |= outcome.changed;
  for (const std::string& notice : outcome.notices) client_.notice(notice);
  outcome.differences.insert(outcome.differences.begin(), outcome.message);
  if (!outcome.message.empty()) client_.notice(join(outcome.differences, "\n  "));

  if (outcome.rows) portal.columns = wire_columns(outcome.rows->columns());
  if (portal.described && portal.described->empty() && outcome.rows) {
    // The client expects none.
    const engine::JsonRowWriter writer(outcome.rows->columns());
    for (engine::Row row; outcome.rows->next(row);) {
      std::string text;
      writer.append(text, row);
      client_.notice(text);
    }
    outcome.rows.reset();
    portal.columns.clear();
  } else if (portal.described) {
    if (portal.described->size() != portal.columns.size())
      refuse_as(kNotSupported, "cached plan must not change result type. The table has other columns now.");
    portal.columns = *portal.described;
  }
  if (portal.binary.size() > 1 && portal.binary.size() != portal.columns.size())
    refuse_as(kProtocolViolation, "There are {} formats for {} columns.", portal.binary.size(), portal.columns.size());
  for (size_t i = 0; i < portal.columns.size() && !portal.binary.empty(); ++i)
    portal.columns[i].is_binary = portal.binary[i % portal.binary.size()];
  portal.has_failed = false;
}

int64_t Workbench::pour(Portal& portal, std::span<const WireColumn> columns, int64_t most, bool skips) {
  canceller_.resume(portal.stop);
  // It is not left to go on after a failure.
  std::unique_ptr<engine::Result> rows = std::move(portal.outcome.rows);
  portal.has_failed = true;
  int64_t count = 0;
  cancellable(portal.stop, [&] {
    std::string body;
    for (engine::Row row; rows && count < most; ++count) {
      if (!rows->next(row)) return rows.reset();
      if (skips) continue;
      write_row(body, columns, row);
      client_.send('D', body);
    }
  });
  portal.has_failed = false;
  portal.outcome.rows = std::move(rows);
  return count;
}

void Workbench::send_rows(Portal& portal, int64_t most) {
  start(portal);
  if (std::holds_alternative<Nothing>(portal.command.body)) return client_.send('I');
  const auto* fetch = std::get_if<Fetch>(&portal.command.body);
  const int64_t rows = fetch ? pour(this->portal(fetch->portal), portal.columns, fetch->rows, fetch->skips)
                             : pour(portal, portal.columns, most, false);
  if (portal.outcome.rows) return client_.send('s');
  if (!portal.outcome.failure.empty()) refuse_as("23000", "{}", portal.outcome.failure);
  client_.send('C', terminated(tag_of(portal, rows)));
}

session::Outcome Workbench::carry_out(Portal& portal, const sql::Statement& statement) {
  for (const char* setting : {"transaction_read_only", "default_transaction_read_only"}) {
    const bool is_on =
        std::ranges::contains(std::array<std::string, 3>{"on", "true", "1"}, to_lower(settings_.all().at(setting)));
    if (is_on && !session::only_reads(statement)) refuse_as("25006", "A read-only transaction takes only queries.");
  }
  const auto execute = [&] {
    return session_.execute(statement, {.folder = std::filesystem::current_path(),
                                        .later = portal.later,
                                        .stop = portal.stop.get_token(),
                                        .is_restricted = credential_.is_read_only,
                                        .user = credential_.user()});
  };
  // Other statements may wait long for the jobs, and take turns anyway.
  return session::only_reads(statement) ? at_gate(shared_.backend, portal.stop.get_token(), execute) : execute();
}

session::Outcome Workbench::carry_out(Portal& portal, const CatalogQuery& query) {
  const std::stop_token stop = portal.stop.get_token();
  return at_gate(shared_.backend, stop,
                 [&] { return session::Outcome{.rows = shared_.catalog.query(query.text, settings_.all(), stop)}; });
}

session::Outcome Workbench::carry_out(Portal& /*portal*/, const Declare& declare) {
  Portal cursor{.command = parse_command(declare.query), .binary = {declare.is_binary}, .is_held = declare.is_held};
  if (!is_query(cursor.command)) refuse_as(kSyntaxError, "A cursor is declared for a query.");
  start(cursor);
  add(declare.portal, std::move(cursor));
  return {};
}

session::Outcome Workbench::carry_out(Portal& portal, const Fetch& fetch) {
  Portal& cursor = this->portal(fetch.portal);
  if (!is_query(cursor.command)) refuse_as(kNoSuchPortal, "{} is not the cursor of a query.", fetch.portal);
  start(cursor);
  if (!fetch.skips) portal.columns = cursor.columns;
  return {};
}

session::Outcome Workbench::carry_out(Portal& /*portal*/, const ShowSetting& show) {
  return {.rows = std::make_unique<OneValue>(show.name, settings_.all().at(show.name))};
}

session::Outcome Workbench::carry_out(Portal& /*portal*/, const Set& set) {
  settings_.set(set.name, set.value);
  return {};
}

session::Outcome Workbench::carry_out(Portal& /*portal*/, const Begin& begin) {
  if (begin.is_read_only) settings_.set("transaction_read_only", "on");
  if (!std::exchange(is_in_transaction_, true)) has_changed_ = false;
  return {};
}

session::Outcome Workbench::carry_out(Portal& /*portal*/, const End& end) {
  if (end.is_rollback && is_in_transaction_ && has_changed_)
    client_.report("WARNING", {"01000", "Nothing was rolled back: each statement took effect as it was carried out."});
  is_in_transaction_ &= end.is_partial;
  if (!is_in_transaction_) settings_.set("transaction_read_only", std::nullopt);
  return {};
}

session::Outcome Workbench::carry_out(Portal& portal, const Forget& forget) {
  const auto is_meant = [](const std::optional<std::string>& wanted, const std::string& name) {
    return wanted && !name.empty() && (wanted->empty() || wanted == name);
  };
  std::erase_if(statements_, [&](const auto& named) { return is_meant(forget.statement, named.first); });
  std::erase_if(portals_,
                [&](const auto& named) { return &named.second != &portal && is_meant(forget.portal, named.first); });
  if (forget.resets_settings) settings_.set("", std::nullopt);
  return {};
}

}  // namespace freshet::server::postgres
