// CREATE and DROP EVENT SINK.
#include <algorithm>

#include "base/text.h"
#include "connectors/buses/sinks.h"
#include "ledger/event_queue.h"
#include "session/existing.h"
#include "session/statements.h"
#include "sql/parser.h"
#include "sql/printer.h"
#include "sql/wording.h"

namespace freshet::session {
namespace {

std::vector<std::string> sink_differences(const sql::EventSinkDefinition& existing,
                                          const sql::EventSinkDefinition& wanted) {
  const auto destination = [](const sql::EventSinkDefinition& sink) {
    return sink.connection.empty() ? sink.kind : sink.kind + " " + sink.connection;
  };
  std::vector<std::string> lines;
  if (destination(existing) != destination(wanted))
    lines.push_back(sql::difference_line("INTO", destination(existing), destination(wanted)));
  if (existing.kind == wanted.kind)
    lines.append_range(connectors::check_options(existing).differences(connectors::check_options(wanted)));
  return lines;
}

}  // namespace

Outcome carry_out(Call& call, const sql::CreateEventSink& statement) {
  const sql::EventSinkDefinition wanted = connectors::resolve(statement.definition, call.context.folder, call.location);
  connectors::bus_connection(call.home.connections, wanted.connection, connectors::sink_kind(wanted.kind).access);
  const std::string subject = "event sink " + wanted.name;
  const std::optional<ledger::Definition> existing = call.home.ledger.find(ledger::ObjectKind::event_sink, wanted.name);

  std::vector<std::string> differences;
  if (existing) {
    differences = sink_differences(sql::parse_definition<sql::EventSinkDefinition>(existing->sql), wanted);
    const bool compares = statement.if_exists == sql::IfExists::compare;
    if (differences.empty() || statement.if_exists == sql::IfExists::keep ||
        (compares && is_replaced_later(call, wanted)))
      return unchanged(subject, "exists already");
    if (compares) refuse_change(subject, differences, kReplaceOrKeep);
  }
  ledger::EventQueue(call.home.ledger)
      .define_sink(wanted.name, sql::to_sql(wanted), connectors::check_options(wanted).integer("MAX_PENDING_EVENTS"));
  return call.did(existing ? Verb::replace : Verb::create, subject, std::move(differences));
}

Outcome carry_out(Call& call, const sql::DropEventSink& statement) {
  const std::string subject = "event sink " + statement.name;
  ledger::EventQueue queue(call.home.ledger);
  std::vector<std::string> names;
  for (const ledger::SinkState& sink : queue.sinks()) {
    names.push_back(sink.name);
    if (sink.name != statement.name) continue;
    if (sink.pending > 0)
      call.notices.push_back(std::format("The sink goes without {}.", count_of(sink.pending, "pending event")));
    queue.drop_sink(sink.name);
    return call.did(Verb::drop, subject);
  }
  if (statement.if_exists) return unchanged(subject, "does not exist");
  refuse("There is no event sink named {}.{}", statement.name, did_you_mean(statement.name, names));
}

}  // namespace freshet::session
