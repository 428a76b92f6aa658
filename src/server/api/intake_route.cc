// Takes in OpenLineage events, as `freshet audit` does from a bus.
#include "base/log.h"
#include "jobs/events/intake.h"
#include "server/api/routes.h"

namespace freshet::server::api {

void post_lineage(const Call& call) {
  const std::array event = {call.wire.read_body()};
  const jobs::Intake intake = jobs::take_in(call.home(), event, "the " + call.credential.user());
  for (const ledger::Alert& alert : intake.alerts) {
    if (!alert.resolved_at) log_warning(alert.message);
  }
  if (!intake.bad_messages.empty())
    refuse_with(400, "The event is set aside in system.audit.bad_events. {}", intake.bad_messages[0].reason);
  call.answer({{"status", "stored"}});
}

}  // namespace freshet::server::api
